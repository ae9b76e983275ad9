import { ApiError, type ItemOf } from '#libs/client';
import { type InstanceListQuery, type InstanceView, LARGEST_PAGE, type QueryOf, routes } from '#libs/contract';
import { parsePair, STATES } from '#libs/notation';
import { newestBackupOf } from '../backups/risks';
import { allProjects, type Noun, type Session, verb } from '../core';
import { argument, flag, option, optionalArgument, repeated } from '../core/input';
import * as read from '../core/input/values';
import { renderJson, withProjects } from '../core/output';
import { at, listAt, markPast } from '../events/at';
import { historyTable } from '../events/views';
import { why } from '../events/why';
import { protection } from '../failover';
import { actions, wait } from './actions';
import { eject, insert } from './cdroms';
import { clone } from './clone';
import { attach } from './console';
import { create } from './create';
import { destroy } from './destroy';
import { keys, screenshot, vnc } from './screen';
import { exec } from './exec';
import { pull, push } from './files';
import { ref } from './selection';
import { rename, set } from './set';
import { snapshot } from './snapshot';
import { ssh } from './ssh';
import { importInstance } from '../imports';
import { exportInstance } from './transfer';
import { fitTable, instanceSheet, instanceTableAt } from './views';

const list = verb({
  name: 'list',
  summary: 'List instances',
  route: routes.listInstances,
  inputs: {
    state: option('--state <state>', 'Show only this state, such as running or destroyed', read.parseChoice(STATES)),
    host: option('--host <host>', 'Show only instances on this host', read.parseRef),
    group: option('--group <group>', 'Show only members of this group', read.parseRef),
    label: repeated('-l, --label <key=value>', 'Show only instances with this label (repeatable)', (text) =>
      parsePair(text).join('='),
    ),
    allProjects,
    at,
  },
  examples: [
    'instance list',
    'instance list --state running --label tier=web --json',
    'instance list --all-projects --host local-1',
    'instance list --at 2026-01-05T22:00',
  ],
  async run(session, query) {
    const filtered = Object.values(query).some(Boolean);
    const none = filtered ? 'No instance matches.' : 'No instances. Try `drover instance create web-1 --image tiny`.';
    const all = await listAt(query.at, (page) => session.call(routes.listInstances, { query: { ...query, ...page } }));
    await session.showList(all, withProjects(instanceTableAt(markPast(session, all)), query.allProjects), none);
    if (query.host !== undefined && !query.allProjects) await noteOtherProjects(session, query, all.items.length);
  },
});

/** A host's instances are of any project, so one project's may be only some of them. */
async function noteOtherProjects(session: Session, query: InstanceListQuery, listed: number): Promise<void> {
  if (session.globals.json || session.globals.project !== undefined || listed >= LARGEST_PAGE) return;
  const everywhere = Object.assign({}, query, { allProjects: true, limit: listed + 1 });
  const { items } = await session.call(routes.listInstances, { query: everywhere });
  if (items.length > listed)
    session.terminal.note('It has instances of other projects too. --all-projects lists them.');
}

const show = verb({
  name: 'show',
  summary: 'Show an instance',
  route: routes.getInstance,
  inputs: { ref, at },
  examples: ['instance show web-1', 'instance show web-1 --at yesterday'],
  async run(session, { ref: given, ...query }) {
    const found = await session.call(routes.getInstance, { ref: given, query });
    markPast(session, found);
    const [volumes, backups] = session.globals.json
      ? [[], []]
      : await Promise.all([partsOf(session, routes.listVolumes, found), partsOf(session, routes.listBackups, found)]);
    session.show(found, () => instanceSheet(found, volumes, newestBackupOf(found, backups)));
  },
});

/** One that is destroyed has none, and a gateway of 0.1.0 knows of none. */
async function partsOf<R extends typeof routes.listVolumes | typeof routes.listBackups>(
  session: Session,
  route: R,
  { id, project, at: moment }: InstanceView,
): Promise<readonly ItemOf<R>[]> {
  try {
    const query = { instance: id, project, at: moment && String(moment.position) };
    return (await session.list(route, query as QueryOf<R>)).items;
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return [];
    throw error;
  }
}

const consoleLog = verb({
  name: 'console-log',
  aliases: ['logs', 'log'],
  summary: "Print a guest's recent serial output",
  route: routes.consoleLog,
  inputs: { ref },
  examples: ['instance console-log web-1 | tail'],
  async run(session, target) {
    const text = await session.call(routes.consoleLog, target);
    if (session.globals.json) session.terminal.printJson(text);
    else session.terminal.passThrough(text);
  },
});

const monitor = verb({
  name: 'monitor',
  aliases: ['qmp'],
  route: routes.monitor,
  inputs: {
    ref,
    execute: argument('<command>', 'A QMP command', read.parseText),
    arguments: optionalArgument('[json]', 'Its arguments, as a JSON object', read.parseJsonObject),
  },
  examples: ['instance monitor web-1 query-status', `instance monitor web-1 qom-list '{"path":"/machine"}'`],
  async run(session, { ref: given, ...body }) {
    const answer = await session.call(routes.monitor, { ref: given, body });
    // The human monitor answers with text that is already laid out.
    session.show(answer, ({ return: value }) =>
      (typeof value === 'string' ? value.trimEnd() : renderJson(value ?? null)).split(/\r?\n/),
    );
  },
});

const history = verb({
  name: 'history',
  aliases: ['events'],
  route: routes.instanceHistory,
  inputs: { ref },
  examples: ['instance history web-1'],
  run: async (session, target) =>
    session.showList(await session.list(routes.instanceHistory, {}, target.ref), historyTable, 'No events.'),
});

const explain = verb({
  name: 'explain',
  summary: 'Show which hosts an instance fits on, and why not',
  route: routes.explainInstance,
  inputs: { ref, migration: flag('--migration', 'Check the hosts for a migration, rather than for a start') },
  examples: ['instance explain web-1', 'instance explain web-1 --migration'],
  run: async (session, { ref: given, ...query }) =>
    session.show(await session.call(routes.explainInstance, { ref: given, query }), ({ hosts }) =>
      hosts.length > 0 ? fitTable(hosts) : ['No host is registered. An admin adds one with `drover host add NAME`.'],
    ),
});

export const instance: Noun = {
  name: 'instance',
  aliases: ['vm', 'instances', 'vms'],
  summary: 'Create, run and inspect virtual machines',
  verbs: [
    create,
    list,
    show,
    exec,
    push,
    pull,
    ssh,
    attach,
    vnc,
    screenshot,
    keys,
    ...actions,
    set,
    insert,
    eject,
    rename,
    clone,
    destroy,
    wait,
    exportInstance,
    importInstance,
    consoleLog,
    monitor,
    why,
    history,
    explain,
    protection,
  ],
  parts: [snapshot],
};
