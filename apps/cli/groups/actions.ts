import { groupActionRoute, groupActions, routes } from '#libs/contract';
import { type Verb, verb, WAIT_INPUTS } from '../core';
import { argument, flag, rest } from '../core/input';
import { parseAtLeast, parseRef } from '../core/input/values';
import { applyAndWait, PLAN_INPUTS, showPlan, withConsent } from './plan';
import { ref, revisionFlag } from './selection';
import { statusLine } from './views';
import { waitAndShow } from './wait';
import type { Goal } from './wait-status';

const routeOf = (name: keyof typeof groupActions): ReturnType<typeof groupActionRoute> =>
  groupActionRoute(name, groupActions[name]);

const scale = verb({
  name: 'scale',
  route: routes.scaleGroup,
  inputs: { ref, size: argument('<size>', 'The number of members', parseAtLeast(0)), ...PLAN_INPUTS, ...WAIT_INPUTS },
  examples: ['group scale web 5', 'group scale web 3 --pretend'],
  async run(session, { ref: given, size, pretend, yes, ...waitOptions }) {
    const accepted = await withConsent(session, { pretend, yes }, (query) =>
      session.call(routes.scaleGroup, { ref: given, query, body: { size } }),
    );
    if (pretend) showPlan(session, accepted, `Would scale ${accepted.name}`);
    else await applyAndWait(session, accepted, `Scaling ${accepted.name}`, { is: 'sized' }, waitOptions);
  },
});

const destroyInstances = verb({
  name: 'destroy-instances',
  route: routeOf('destroy-instances'),
  inputs: { ref, instances: rest('<instance...>', 'Names or ids of the members', parseRef), ...WAIT_INPUTS },
  examples: ['group destroy-instances web web-2 web-3'],
  async run(session, { ref: given, instances, ...waitOptions }) {
    const accepted = await session.call(routeOf('destroy-instances'), { ref: given, body: { instances } });
    await waitAndShow(session, accepted, { is: 'sized' }, waitOptions);
  },
});

const immediate = (name: 'free' | 'pause'): Verb =>
  verb({
    name,
    route: routeOf(name),
    inputs: { ref },
    examples: [`group ${name} web`],
    run: async (session, target) =>
      session.show(await session.call(routeOf(name), target), (group) => [statusLine(group)]),
  });

const resume = verb({
  name: 'resume',
  route: routeOf('resume'),
  inputs: { ref, ...WAIT_INPUTS },
  examples: ['group resume web'],
  async run(session, { ref: given, ...waitOptions }) {
    const accepted = await session.call(routeOf('resume'), { ref: given });
    const { state, revision } = accepted;
    const goal: Goal = state === 'kept' ? { is: 'converged', revision } : { is: 'destroyed' };
    await waitAndShow(session, accepted, goal, waitOptions);
  },
});

const rollback = verb({
  name: 'rollback',
  route: routes.rollbackGroup,
  inputs: {
    ref,
    revision: revisionFlag('Revision to return to (default: the one before the latest update)'),
    ...PLAN_INPUTS,
    ...WAIT_INPUTS,
  },
  examples: ['group rollback web', 'group rollback web --revision 2 --pretend'],
  async run(session, { ref: given, revision, pretend, yes, ...waitOptions }) {
    const accepted = await withConsent(session, { pretend, yes }, (query) =>
      session.call(routes.rollbackGroup, { ref: given, query, body: { revision } }),
    );
    const goal = { is: 'converged', revision: accepted.revision } as const;
    if (pretend) showPlan(session, accepted, `Would roll ${accepted.name} back`);
    else await applyAndWait(session, accepted, `Rolling ${accepted.name} back`, goal, waitOptions);
  },
});

const destroy = verb({
  name: 'destroy',
  route: routes.destroyGroup,
  inputs: { ref, force: flag('-f, --force', "Skip the members' drain commands"), ...WAIT_INPUTS },
  examples: ['group destroy web', 'group destroy web --force'],
  async run(session, { ref: given, force, ...waitOptions }) {
    const accepted = await session.call(routes.destroyGroup, { ref: given, query: { force } });
    await waitAndShow(session, accepted, { is: 'destroyed' }, waitOptions);
  },
});

export const actions = [scale, destroyInstances, immediate('pause'), resume, rollback, immediate('free'), destroy];
