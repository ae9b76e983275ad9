import { routes, unitActionRoute, unitActions, type UnitList, type UnitView } from '#libs/contract';
import { UsageError } from '#libs/notation';
import { allProjects, noun, type Session, verb, WAIT_INPUTS, type WaitOptions } from '../core';
import { flag, option, optionalArgument, rest } from '../core/input';
import { parseAtLeast, parseRef } from '../core/input/values';
import { withProjects } from '../core/output';
import { debugHooks } from './debug-hooks';
import { force, parseUnit, ref, targetOf, to, unit as target } from './selection';
import { flatUnitTable, logLines, unitSheet, unitTable } from './views';
import { applyAndWait, latest } from './wait';
import type { Goal, ServicesState } from './wait-status';

const routeOf = (name: keyof typeof unitActions): ReturnType<typeof unitActionRoute> =>
  unitActionRoute(name, unitActions[name]);

const goalFor = (units: readonly UnitView[]): Goal => ({
  services: units.map((each) => targetOf(each).ref),
  units: units.map(({ name }) => name),
});

const unitsIn = ({ services }: ServicesState): UnitView[] => services.flatMap(({ units }) => units);

async function act(
  session: Session,
  waitOptions: WaitOptions,
  send: () => Promise<UnitView>,
  goal: Partial<Goal> = {},
): Promise<void> {
  const { answer, now } = await applyAndWait(session, waitOptions, send, (each) => ({ ...goalFor([each]), ...goal }));
  const isGone = !waitOptions.noWait && !unitsIn(now).some(({ id }) => id === answer.id);
  session.show(latest(unitsIn(now), answer), (each) => (isGone ? [`${each.name} is removed`] : unitTable([each])));
}

export const addUnits = verb({
  name: 'add',
  route: routes.addUnits,
  inputs: {
    ref,
    count: option('-n, --units <n>', 'Number of units to add (default: 1)', parseAtLeast(1)),
    to,
    ...WAIT_INPUTS,
  },
  examples: ['unit add blog', 'unit add blog -n 3', 'unit add blog --to web-1'],
  async run(session, { ref: given, noWait, timeoutMs, ...body }) {
    const send = (): Promise<UnitList> => session.call(routes.addUnits, { ref: given, body });
    const { answer, now } = await applyAndWait(session, { noWait, timeoutMs }, send, ({ items }) => goalFor(items));
    const seen = unitsIn(now);
    const items = answer.items.map((each) => latest(seen, each));
    session.show({ items, next: null }, () => unitTable(items));
  },
});

const list = verb({
  name: 'list',
  summary: 'List the units of one service, or of all services',
  route: routes.listUnits,
  inputs: { ref: optionalArgument('[service]', "The service's name or id", parseRef), allProjects },
  examples: ['unit list', 'unit list blog', 'unit list --all-projects'],
  async run(session, { ref: given, ...query }) {
    if (given && query.allProjects) throw new UsageError('Give either a service or --all-projects.');
    const units = given
      ? await session.list(routes.listUnits, {}, given)
      : { items: (await session.list(routes.listServices, query)).items.flatMap((each) => each.units), next: null };
    await session.showList(units, query.allProjects ? withProjects(flatUnitTable, true) : unitTable, 'No units.');
  },
});

const show = verb({
  name: 'show',
  route: routes.getUnit,
  inputs: { target },
  examples: ['unit show blog/0'],
  run: async (session, given) => session.show(await session.call(routes.getUnit, given.target), unitSheet),
});

const log = verb({
  name: 'log',
  aliases: ['logs'],
  route: routes.unitLog,
  inputs: { target },
  examples: ['unit log blog/0'],
  run: async (session, given) =>
    session.showList(await session.call(routes.unitLog, given.target), logLines, 'No hook has printed anything.'),
});

export const removeUnits = verb({
  name: 'remove',
  summary: 'Remove units',
  details: 'Instances that were created for them are destroyed.',
  route: routes.removeUnit,
  inputs: { targets: rest('<unit...>', 'The unit, such as blog/0', parseUnit), force, ...WAIT_INPUTS },
  examples: ['unit remove blog/1 blog/2', 'unit remove blog/0 --force'],
  async run(session, { targets, force: isForced, ...waitOptions }) {
    // A slip in one name must not leave the job half done.
    const found = await Promise.all(targets.map((each) => session.call(routes.getUnit, each)));
    const distinct = [...new Map(found.map((each) => [each.id, each])).values()];
    const send = (): Promise<UnitView[]> =>
      Promise.all(
        distinct.map((each) => session.call(routes.removeUnit, { ...targetOf(each), query: { force: isForced } })),
      );
    const goal = { ...goalFor(distinct), gone: distinct.map(({ id }) => id), isForced };
    const { answer: items } = await applyAndWait(session, waitOptions, send, () => goal);
    session.show({ items, next: null }, () =>
      items.map(({ name }) => `${name} is ${waitOptions.noWait ? 'being ' : ''}removed`),
    );
  },
});

export const resolved = verb({
  name: 'resolved',
  route: routeOf('resolved'),
  aliases: ['resolve'],
  inputs: {
    target,
    retry: flag('-r, --retry', 'Run the failed hook again. Without this, it is skipped'),
    relation: option('--relation <relation>', 'Act only if the hook is for this endpoint or relation number', parseRef),
    ...WAIT_INPUTS,
  },
  examples: ['unit resolved blog/0 --retry', 'unit resolved blog/0 --relation db'],
  run: (session, { target: given, retry, relation, ...waitOptions }) =>
    act(session, waitOptions, () => session.call(routeOf('resolved'), { ...given, body: { retry, relation } })),
});

const assign = verb({
  name: 'assign',
  route: routeOf('assign'),
  inputs: {
    target,
    instance: optionalArgument('[instance]', 'Instance to use (default: its last one, or a new one)', parseRef),
    ...WAIT_INPUTS,
  },
  examples: ['unit assign blog/0', 'unit assign blog/0 web-1'],
  run: (session, { target: given, instance, ...waitOptions }) =>
    act(session, waitOptions, () => session.call(routeOf('assign'), { ...given, body: { instance } })),
});

const unassign = verb({
  name: 'unassign',
  route: routeOf('unassign'),
  inputs: { target, ...WAIT_INPUTS },
  examples: ['unit unassign blog/0'],
  run: (session, { target: given, ...waitOptions }) =>
    act(session, waitOptions, () => session.call(routeOf('unassign'), given), { isUnassigning: true }),
});

const verbs = [addUnits, list, show, log, removeUnits, resolved, debugHooks, assign, unassign];

export const unit = noun('unit', "Manage a service's units", verbs);
