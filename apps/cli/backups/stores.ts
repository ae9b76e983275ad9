import { routes, type StoreView } from '#libs/contract';
import { noun, verb } from '../core';
import { argument, flag, option, type Parse, requireAChange, required } from '../core/input';
import { orNone, parsePath, parseRatio, parseText } from '../core/input/values';
import { at, listAt, markPast } from '../events/at';
import { agreedId, yes } from '../trash/consent';
import { readLoginFile } from './secret-files';
import { parseUrl, readAccess, S3_INPUTS } from './store-access';
import { check, copy, prune, ref, repair, scan } from './store-work';
import { counted, storeSheet, storeTableAt } from './views';

const orNever =
  <T>(parse: Parse<T>): Parse<T | null> =>
  (text) =>
    /^(none|never)$/i.test(text) ? null : orNone(parse)(text);

const OPTIONS = {
  ...S3_INPUTS,
  maxMiBPerSecond: option(
    '--bandwidth <MiB/s>',
    'Limit what each backup-worker sends to it or reads from it. Use none to lift the limit',
    orNever(parseRatio),
  ),
  controlPlaneSchedule: option(
    '--control-plane-schedule <cron>',
    "When to back up the control plane to it, or none (default: '0 1 * * *')",
    orNever(parseText),
  ),
  zone: option('--zone <zone>', 'Time zone of that schedule (default: UTC)', parseText),
};

const create = verb({
  name: 'create',
  summary: 'Define a store, and make or open its repository',
  details:
    'For S3, what no flag gives is taken from AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_ENDPOINT_URL and AWS_REGION.',
  route: routes.createStore,
  inputs: {
    name: argument('<name>', 'Name for the store', parseText),
    url: required('--url <url>', 'A folder that every backup-worker has, or s3://BUCKET/PATH', parseUrl),
    key: option('--key-file <file>', "Read the repository's password here (default: a random one)", parsePath),
    ...OPTIONS,
  },
  examples: [
    'store create vault --url /srv/backups',
    'store create offsite --url s3://backups/drover --endpoint https://s3.example.com --login-file s3.env',
    'store create old --url /mnt/old-backups --key-file vault.key',
  ],
  async run(session, { key, login, ...given }) {
    const body = { ...given, ...(await readAccess({ ...given, key, login })) };
    session.terminal.progress(`opening ${given.url}`);
    const created = await session.waitFor('The store is still being opened. Look with `drover job list`.', () =>
      session.call(routes.createStore, { body }),
    );
    session.show(created, storeSheet);
    if (key) session.remark(`If it holds backups already, list them with \`drover store scan ${created.name}\`.`);
  },
});

const list = verb({
  name: 'list',
  route: routes.listStores,
  inputs: { at },
  examples: ['store list'],
  async run(session, query) {
    const all = await listAt(query.at, (page) => session.call(routes.listStores, { query: page }));
    const none = 'No stores. An admin can make one with `drover store create vault --url /srv/backups`.';
    await session.showList(all, storeTableAt(markPast(session, all)), none);
  },
});

const show = verb({
  name: 'show',
  route: routes.getStore,
  inputs: { ref, at },
  examples: ['store show local'],
  async run(session, { ref: given, ...query }) {
    const found = await session.call(routes.getStore, { ref: given, query });
    markPast(session, found);
    session.show(found, storeSheet);
  },
});

const set = verb({
  name: 'set',
  details: 'It moves no data: --url says where you have moved the repository.',
  route: routes.changeStore,
  inputs: { ref, url: option('--url <url>', 'Where its repository is now', parseUrl), ...OPTIONS },
  examples: [
    'store set offsite --bandwidth 20',
    'store set offsite --login-file new.env',
    'store set vault --url /mnt/b',
  ],
  async run(session, { ref: given, login: loginFile, ...changes }) {
    requireAChange({ ...changes, loginFile });
    const login = loginFile === undefined ? undefined : await readLoginFile(loginFile, process.env);
    const changed = await session.call(routes.changeStore, { ref: given, body: { ...changes, login } });
    session.show(changed, storeSheet);
    if ([login, changes.url, changes.endpoint, changes.region].some((each) => each !== undefined))
      session.remark(`That has not been tried yet. Try it with \`drover store check ${changed.name} --quick\`.`);
  },
});

const key = verb({
  name: 'key',
  summary: "Print the password of a store's repository",
  details: 'Keep it outside the cluster: without it, nobody can read the backups. The log notes who fetched it.',
  route: routes.fetchStoreKey,
  inputs: { ref },
  examples: ['store key local', 'store key vault | gpg --encrypt -r ops -o vault.key.gpg'],
  async run(session, target) {
    const answer = await session.call(routes.fetchStoreKey, target);
    if (session.globals.json) session.terminal.printJson(answer);
    else session.terminal.passThrough(`${answer.key}\n`);
    if (process.stdout.isTTY) session.remark('Keep it outside this cluster. It opens every backup in the store.');
  },
});

const remove = verb({
  name: 'delete',
  route: routes.deleteStore,
  inputs: { ref, force: flag('--force', 'Forget it even though it holds backups. It asks first'), yes },
  examples: ['store delete old', 'store delete old --force --yes'],
  async run(session, { ref: given, force, yes: isAgreed }) {
    const find = (): Promise<StoreView> => session.call(routes.getStore, { ref: given });
    const questionOf = ({ name, backups = 0 }: StoreView): string =>
      `Forget the store ${name}, its key and its ${counted(backups, 'backup')}? Only your copy of the key can then open it.`;
    const target = force && !isAgreed ? await agreedId(find, questionOf) : given;
    const gone = await session.call(routes.deleteStore, { ref: target, query: force ? { force } : {} });
    session.show(gone, ({ name, url }) => [`${name} is deleted. Its repository is left at ${url ?? ''}`]);
  },
});

export const store = noun('store', 'Define, check and copy the places where backups are kept', [
  ...[create, list, key, check, show, set],
  ...[scan, copy, prune, repair, remove],
]);
