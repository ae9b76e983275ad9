import { type Action, hostActionRoute, hostActions, routes } from '#libs/contract';
import { parsePair } from '#libs/notation';
import { noun, type Verb, verb } from '../core';
import {
  argument,
  bodyInputsOf,
  commaList,
  editLabels,
  flag,
  LABEL_EDITS,
  option,
  pairs,
  projectList,
  requireAChange,
} from '../core/input';
import { orNone, parseText } from '../core/input/values';
import { at, listAt, markPast } from '../events/at';
import { forecast } from '../failover';
import { drain, hostRef as ref } from './drain';
import { hostSheet, hostTable, invitation, statusLine } from './views';

const roles = commaList(
  '--role, --roles <roles>',
  "Roles of the instances that it accepts, such as vm,db. Use '*' for any role, and '~db' to refuse db",
  parseText,
);

const cpuPool = option(
  '--cpu-pool <pool>',
  "Name for a set of hosts with similar CPUs. Guests migrate within a pool. Use '' for none",
  orNone(parseText),
);

const projects = projectList("Reserve the host for these projects, such as shop,lab. Use '*' to open it to all");

const register = verb({
  name: 'register',
  aliases: ['add', 'create'],
  summary: 'Add a host, and print the command to run on it',
  route: routes.registerHost,
  inputs: {
    name: argument('<name>', 'Name for the host', parseText),
    roles,
    cpuPool,
    projects,
    labels: pairs('-l, --label <key=value>', 'Add a label for --host-label to match (repeatable)', parsePair),
  },
  examples: ['host register rack1-3', "host register rack1-4 --roles '*,~db' --label disk=ssd"],
  run: async (session, body) => session.show(await session.call(routes.registerHost, { body }), invitation),
});

const list = verb({
  name: 'list',
  route: routes.listHosts,
  inputs: { at },
  examples: ['host list', 'host list --at 2026-01-05T22:00'],
  async run(session, given) {
    const all = await listAt(given.at, (query) => session.call(routes.listHosts, { query }));
    markPast(session, all);
    const none = all.at ? 'There was no host.' : 'No hosts. Try `drover host add NAME`.';
    await session.showList(all, hostTable, none);
  },
});

const show = verb({
  name: 'show',
  route: routes.getHost,
  inputs: { ref, at },
  examples: ['host show local-1', 'host show local-1 --at 1042'],
  async run(session, { ref: given, ...query }) {
    const found = await session.call(routes.getHost, { ref: given, query });
    markPast(session, found);
    session.show(found, hostSheet);
  },
});

const set = verb({
  name: 'set',
  route: routes.changeHost,
  inputs: { ref, roles, cpuPool, projects, ...LABEL_EDITS },
  examples: ['host set local-1 --label disk=ssd --unlabel spare', 'host set local-1 --roles vm,db'],
  async run(session, { ref: given, unlabel, ...changes }) {
    requireAChange({ unlabel, ...changes });
    const body = { ...changes, labels: editLabels(changes.labels, unlabel) };
    session.show(await session.call(routes.changeHost, { ref: given, body }), hostSheet);
  },
});

const remove = verb({
  name: 'remove',
  route: routes.removeHost,
  inputs: { ref, force: flag('-f, --force', 'Remove it even if it holds instances. Be sure that it is off') },
  examples: ['host remove rack1-3'],
  run: async (session, { ref: given, ...query }) =>
    session.show(await session.call(routes.removeHost, { ref: given, query }), ({ name }) => [`${name} is removed`]),
});

const joinToken = verb({
  name: 'join-token',
  route: routes.inviteHost,
  inputs: { ref },
  examples: ['host join-token rack1-3', 'host join-token rack1-3 --json | jq -r .joinToken'],
  run: async (session, target) => session.show(await session.call(routes.inviteHost, target), invitation),
});

function actionVerb(name: string, action: Action): Verb {
  const route = hostActionRoute(name, action);
  return verb({
    name,
    route,
    inputs: { ref, ...bodyInputsOf(action) },
    examples: [`host ${name} local-1`],
    run: async (session, { ref: given, ...body }) =>
      session.show(await session.call(route, { ref: given, body }), statusLine),
  });
}

const actions = Object.entries(hostActions).map(([name, action]) =>
  name === drain.name ? drain : actionVerb(name, action),
);

const verbs = [register, list, show, set, ...actions, forecast, joinToken, remove];

export const host = noun('host', 'Manage the machines that run instances', verbs);
