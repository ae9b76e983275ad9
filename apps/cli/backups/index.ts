import { ApiError } from '#libs/client';
import { type BackupList, type BackupView, type CreateBackupRequest, routes } from '#libs/contract';
import { backedUpOf, BACKUP_STATES, consistencyOf, isUnderWay, UsageError } from '#libs/notation';
import { AdvisedFailure, allProjects, noun, poll, type Session, verb, WAIT_INPUTS } from '../core';
import { commaList, flag, option, optionalArgument } from '../core/input';
import { parseChoice, parseRef } from '../core/input/values';
import { type Line, withProjects } from '../core/output';
import { at, listAt, markPast } from '../events/at';
import { followToEnd, jobAdvice, jobFailure, PROGRESS_SPACING_MS } from '../jobs/wait';
import { get, ref } from './get';
import { restore } from './restore';
import { backupSheet, backupStatusLine, backupTableAt, oldestFirst } from './views';

/** One that was deleted, or called off, is no longer listed. */
const unlessGone = (session: Session, id: string): Promise<BackupView | undefined> =>
  session.call(routes.getBackup, { ref: id }).catch((error: unknown) => {
    if (error instanceof ApiError && error.status === 404) return undefined;
    throw error;
  });

const lacks = (error: unknown, kind: string): boolean =>
  error instanceof ApiError && error.reason?.code === 'not-found' && error.reason.kind === kind;

/** A name that is no instance's may be a volume's. */
async function begin(session: Session, body: CreateBackupRequest): Promise<BackupView> {
  return session.call(routes.createBackup, { body }).catch((error: unknown) => {
    if (!lacks(error, 'instance') || !/^[\w.-]{1,128}$/.test(body.instance ?? '')) throw error;
    const ofVolume = { volume: body.instance, store: body.store };
    return session.call(routes.createBackup, { body: ofVolume }).catch((second: unknown) => {
      throw lacks(second, 'volume') ? error : second;
    });
  });
}

const madeLines = (backup: BackupView): Line[] => [
  backupStatusLine(backup),
  ...(backup.consistency === 'crash' ? [`  Its consistency is ${consistencyOf(backup) ?? ''}`] : []),
];

const create = verb({
  name: 'create',
  summary: 'Back up an instance, a volume or the control plane',
  details: 'The guest goes on running. Only what has changed since its last backup in that store is read.',
  route: routes.createBackup,
  inputs: {
    instance: optionalArgument('[instance]', "The instance's name or id, or a volume's", parseRef),
    volume: option('--volume <volume>', 'Back up this one volume', parseRef),
    controlPlane: flag('--control-plane', 'For admins: back up the log, with its images, charms and keys'),
    store: option('--store <store>', 'Store to keep it in (default: local, or the only one)', parseRef),
    ...WAIT_INPUTS,
  },
  examples: ['backup create web-1', 'backup create --volume data --store vault', 'backup create --control-plane'],
  async run(session, { noWait, timeoutMs, ...body }) {
    if ([body.instance, body.volume, body.controlPlane].filter(Boolean).length !== 1)
      throw new UsageError('Name one thing to back up: an instance, or --volume, or --control-plane.');
    const begun = await begin(session, body);
    if (noWait || begun.job === null) {
      session.show(begun, madeLines);
      if (begun.job !== null) session.remark(jobAdvice(begun.job));
      return;
    }
    // Its instance takes other work only once the job has ended, which is a moment after the backup is done.
    const job = await followToEnd(session, begun.job, timeoutMs);
    const backup = await unlessGone(session, begun.id);
    const failure = backup?.state === 'done' && !isUnderWay(job) ? undefined : jobFailure(job);
    if (backup) session.show(backup, () => (failure ? [] : madeLines(backup)));
    if (failure) throw failure;
    if (!backup) throw new AdvisedFailure(`The backup ${begun.id} was deleted as soon as it was done.`);
  },
});

const list = verb({
  name: 'list',
  summary: 'List backups, oldest first',
  route: routes.listBackups,
  inputs: {
    instance: optionalArgument('[instance]', 'Show only those of this instance, or else of this volume', parseRef),
    volume: option('--volume <volume>', 'Show only those of this volume', parseRef),
    controlPlane: flag('--control-plane', "For admins: show the control plane's"),
    store: option('--store <store>', 'Show only those in this store', parseRef),
    plan: option('--plan <plan>', 'Show only those of this plan', parseRef),
    state: commaList('--state <states>', 'Show only these states, such as failed,damaged', parseChoice(BACKUP_STATES)),
    allProjects,
    at,
  },
  examples: ['backup list', 'backup list web-1 --store vault', 'backup list --state failed,damaged --all-projects'],
  async run(session, query) {
    const read = (filters: typeof query): Promise<BackupList> =>
      listAt(query.at, (page) => session.call(routes.listBackups, { query: { ...filters, ...page } }));
    const { instance, volume = instance } = query;
    const named = await read(query);
    const all = instance && named.items.length === 0 ? await read({ ...query, instance: undefined, volume }) : named;
    const none = Object.values(query).some(Boolean)
      ? 'No backup matches.'
      : 'No backups. Try `drover backup create web-1`.';
    const view = withProjects(backupTableAt(markPast(session, all)), query.allProjects);
    await session.showList(Object.assign(all, { items: all.items.toSorted(oldestFirst) }), view, none);
  },
});

const show = verb({
  name: 'show',
  aliases: [],
  summary: 'Show a backup',
  route: routes.getBackup,
  inputs: { ref, at },
  examples: ['backup show ID'],
  async run(session, { ref: given, ...query }) {
    const found = await session.call(routes.getBackup, { ref: given, query });
    markPast(session, { at: found.asOf });
    session.show(found, backupSheet);
  },
});

const verify = verb({
  name: 'verify',
  summary: 'Read all of a backup, to see that it is sound',
  details: 'It exits with 1 if it finds damage, and names the backups that this affects.',
  route: routes.verifyBackup,
  inputs: { ref, ...WAIT_INPUTS },
  examples: ['backup verify ID'],
  async run(session, { ref: given, noWait, timeoutMs }) {
    const begun = await session.call(routes.verifyBackup, { ref: given });
    const failure = noWait ? undefined : jobFailure(await followToEnd(session, begun.id, timeoutMs));
    const backup = await session.call(routes.getBackup, { ref: given });
    const standing = noWait ? 'is being verified' : 'is sound';
    session.show(backup, () => (failure ? [] : [`the backup ${backup.id} of ${backedUpOf(backup)} ${standing}`]));
    if (failure) throw failure;
    if (noWait) session.remark(jobAdvice(begun.id));
  },
});

const isOnItsWayOut = ({ reasonCode }: BackupView): boolean =>
  reasonCode !== 'job-failed' && reasonCode !== 'job-cancelled';

const remove = verb({
  name: 'delete',
  details: 'It does not go to the trash. It leaves its store once no other job uses that, so this may wait.',
  route: routes.deleteBackup,
  inputs: { ref, yes: flag('-y, --yes', 'Has no effect, since it does not ask'), ...WAIT_INPUTS },
  examples: ['backup delete ID'],
  async run(session, { ref: given, noWait, timeoutMs }) {
    const asked = await session.call(routes.deleteBackup, { ref: given });
    const read = (): Promise<BackupView | undefined> => unlessGone(session, asked.id);
    const standingOf = ({ id, reason }: BackupView): string =>
      `the backup ${id} is being deleted${reason === null ? '' : `: ${reason}`}`;
    const left = await poll(session, {
      ...{ goesOn: 'The backup will still be deleted.', timeoutMs, first: read(), next: read },
      progressOf: (backup) => (!noWait && backup && isOnItsWayOut(backup) ? standingOf(backup) : undefined),
      spacingMs: PROGRESS_SPACING_MS,
    });
    if (left && !isOnItsWayOut(left))
      throw new AdvisedFailure(
        `The backup is still in ${left.store}: ${left.reason ?? ''}`,
        'Run this again to retry.',
      );
    if (left && !noWait) throw new AdvisedFailure(`The time is up, and ${standingOf(left)}`, 'That goes on.');
    const gone = Object.assign({}, asked, { reason: null, reasonCode: null });
    session.show(left ?? gone, () => [left ? standingOf(left) : `the backup ${asked.id} is deleted`]);
  },
});

export const backup = noun('backup', 'Back up and restore instances and volumes', [
  ...[create, list, restore, get],
  ...[show, verify, remove],
]);
