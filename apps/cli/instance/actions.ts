// The verbs that send instances toward a state, or wait for one.
import { ApiError } from '#libs/client';
import { type InstanceAction, instanceActionRoute, instanceActions, type InstanceView, routes } from '#libs/contract';
import { bodyInputsOf } from '../input/bodies';
import { optionOr, rest } from '../input/inputs';
import { parseChoice, parseRef } from '../input/values';
import type { List, Session } from '../session';
import { type Verb, verb } from '../verb';
import { STATES } from './states';
import { settle, WAIT_INPUTS } from './wait';

const refs = rest('<instance...>', 'Names or ids', parseRef);

/** Of several instances, one that is refused does not hold up the others. */
async function forEach(
  session: Session,
  given: readonly string[],
  send: (ref: string) => Promise<InstanceView>,
): Promise<InstanceView | List<InstanceView>> {
  if (given.length === 1 && given[0]) return send(given[0]);
  const items = [];
  for (const ref of new Set(given)) {
    try {
      items.push(await send(ref));
    } catch (error) {
      if (!(error instanceof ApiError && [404, 409].includes(error.status))) throw error;
      session.report(error);
    }
  }
  return { items, next: null };
}

function actionVerb(name: string, action: InstanceAction): Verb {
  const route = instanceActionRoute(name, action);
  return verb({
    name,
    summary: action.summary,
    route,
    inputs: { refs, ...bodyInputsOf(action), ...WAIT_INPUTS },
    examples: [`instance ${name} web-1`, `instance ${name} web-1 web-2 --no-wait`],
    async run(session, { refs: given, noWait, timeoutMs, ...body }) {
      const answer = await forEach(session, given, (ref) => session.call(route, { ref, body }));
      await settle(session, answer, { goal: action.awaits, noWait, timeoutMs });
    },
  });
}

export const actions = Object.entries(instanceActions).map(([name, action]) => actionVerb(name, action));

export const destroy = verb({
  name: 'destroy',
  summary: 'Destroy instances and their disks',
  route: routes.destroyInstance,
  inputs: { refs, ...WAIT_INPUTS },
  examples: ['instance destroy web-1', 'instance destroy web-{1..5}'],
  async run(session, { refs: given, ...patience }) {
    const answer = await forEach(session, given, (ref) => session.call(routes.destroyInstance, { ref }));
    await settle(session, answer, { goal: 'destroyed', ...patience });
  },
});

export const wait = verb({
  name: 'wait',
  summary: 'Wait until instances are in a state',
  route: routes.getInstance,
  inputs: {
    refs,
    goal: optionOr('running', '--state <state>', 'The state to wait for', parseChoice(STATES)),
    timeoutMs: WAIT_INPUTS.timeoutMs,
  },
  examples: ['instance wait web-1', 'instance wait batch-1 batch-2 --state stopped --timeout 600'],
  async run(session, { refs: given, ...until }) {
    await settle(session, await forEach(session, given, (ref) => session.call(routes.getInstance, { ref })), until);
  },
});
