import { routes } from '#libs/contract';
import { allProjects, type Noun, verb, WAIT_INPUTS } from '../core';
import { argument, option } from '../core/input';
import { parsePath, parseRef } from '../core/input/values';
import { withProjects } from '../core/output';
import { actions } from './actions';
import { PLAN_INPUTS, showPlan, withConsent } from './plan';
import { diff, history, inspect } from './revisions';
import { ref, revisionFlag } from './selection';
import { groupSheet, groupTable, statusLine } from './views';
import { follow, fetchGroup, waitAndShow } from './wait';

const commit = verb({
  name: 'commit',
  aliases: ['apply', 'create', 'update'],
  summary: 'Create or change a group from a spec file',
  details: 'It waits until the members match the spec.',
  route: routes.commitGroup,
  inputs: {
    file: argument('<file>', 'The spec, in YAML or JSON, or - for stdin', parsePath),
    name: option('--name <name>', "The group's name (default: from the spec, or else the file's name)", parseRef),
    ...PLAN_INPUTS,
    ...WAIT_INPUTS,
  },
  examples: ['group commit web.yaml', 'group commit web.yaml --pretend', 'group commit - --name web --no-wait'],
  async run(session, { noWait, timeoutMs, pretend, yes, ...source }) {
    const { readSpec } = await import('./spec-file.js');
    const committed = await withConsent(session, { pretend, yes }, await readSpec(session, source));
    const { name, revision } = committed;
    showPlan(session, committed, `${pretend ? 'Would commit' : 'Committed'} ${name}, revision ${revision}`);
    if (pretend || noWait) return;
    const goal = { is: 'converged', revision } as const;
    const { group, failure } = await follow(session, await fetchGroup(session, name), goal, timeoutMs);
    if (failure) throw failure;
    if (!session.globals.json) session.terminal.print([statusLine(group)]);
  },
});

const list = verb({
  name: 'list',
  route: routes.listGroups,
  inputs: { allProjects },
  examples: ['group list', 'group list --all-projects'],
  async run(session, query) {
    const groups = await session.list(routes.listGroups, { ...query, instances: session.globals.json });
    const view = withProjects(groupTable, query.allProjects);
    await session.showList(groups, view, 'No groups. Try `drover group commit FILE`.');
  },
});

const show = verb({
  name: 'show',
  aliases: ['describe', 'get'],
  route: routes.getGroup,
  inputs: { ref },
  examples: ['group show web'],
  run: async (session, target) => session.show(await session.call(routes.getGroup, target), groupSheet),
});

const size = verb({
  name: 'size',
  summary: 'Print how many members a group should have',
  route: routes.getGroup,
  inputs: { ref },
  examples: ['group size web'],
  run: async (session, target) =>
    session.show((await fetchGroup(session, target.ref)).size, (count) => [String(count)]),
});

const wait = verb({
  name: 'wait',
  summary: 'Wait until all members are up to date and healthy',
  route: routes.getGroup,
  inputs: {
    ref,
    revision: revisionFlag('Fail unless the group ends at this revision (default: its current one)'),
    timeoutMs: WAIT_INPUTS.timeoutMs,
  },
  examples: ['group wait web', 'group wait web --revision 3 --timeout 10m'],
  async run(session, { ref: given, revision, timeoutMs }) {
    const group = await fetchGroup(session, given);
    await waitAndShow(session, group, { is: 'converged', revision: revision ?? group.revision }, { timeoutMs });
  },
});

export const group: Noun = {
  name: 'group',
  aliases: ['groups'],
  summary: 'Run sets of identical instances',
  details: "drover keeps a group's members healthy, and updates them in turn.",
  verbs: [commit, list, show, inspect, size, ...actions, wait, history, diff],
};
