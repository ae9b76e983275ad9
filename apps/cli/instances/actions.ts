// The verbs that send instances toward a state, or wait for one.
import { type InstanceAction, instanceActionRoute, instanceActions, type InstanceVerb, routes } from '#libs/contract';
import { STATES } from '#libs/notation';
import { type Verb, verb } from '../core';
import { absent, bodyInputsOf, optionOr } from '../core/input';
import { parseChoice } from '../core/input/values';
import { waitForCancels, waitForMigrations } from './migrate';
import { forEach, refs, SELECTION_INPUTS, selectorOf } from './selection';
import { waitAndShow, INSTANCE_WAIT_INPUTS } from './wait';
import type { OtherEndings } from './wait-status';

/** What sets an action apart from the rest. */
type ActionOptions = Readonly<{
  endings?: OtherEndings;
  follow?: typeof waitForMigrations;
  bulkRoute?: typeof routes.startMany | typeof routes.stopMany;
  /** More examples, less the noun and the verb. */
  examples?: readonly string[];
}>;

const ACTION_OPTIONS: Readonly<Record<string, ActionOptions>> = {
  start: { bulkRoute: routes.startMany, examples: ["'web-*'", '--label tier=web'] },
  stop: { bulkRoute: routes.stopMany, examples: ["'web-*'", '--label tier=web --force'] },
  pause: { endings: { failsBackTo: ['running'] } },
  unpause: { endings: { failsBackTo: ['paused'] } },
  suspend: { endings: { failsBackTo: ['running', 'paused'] } },
  resume: { endings: { failsBackTo: ['suspended'] } },
  migrate: {
    endings: { mayBePaused: true },
    follow: waitForMigrations,
    examples: ['web-1 --to local-2', 'web-1 --storage shared'],
  },
  'cancel-migration': { endings: { mayBePaused: true }, follow: waitForCancels },
} satisfies Partial<Record<InstanceVerb, ActionOptions>>;

function actionVerb(name: string, action: InstanceAction): Verb {
  const route = instanceActionRoute(name, action);
  const { endings, follow = waitAndShow, bulkRoute, examples = [] } = ACTION_OPTIONS[name] ?? {};
  const selection = bulkRoute ? SELECTION_INPUTS : { name: refs, labels: absent };
  return verb({
    name,
    route,
    bulkRoute,
    inputs: { ...selection, ...bodyInputsOf(action), ...INSTANCE_WAIT_INPUTS },
    examples: ['web-1', ...examples, 'web-1 web-2 --no-wait'].map((example) => `instance ${name} ${example}`),
    async run(session, { name: given, labels, noWait, timeoutMs, ...body }) {
      const selector = selectorOf({ name: given, labels });
      const answer =
        bulkRoute && selector
          ? await session.call(bulkRoute, { body: { ...selector, ...body } })
          : await forEach(session, given, (ref) => session.call(route, { ref, body }));
      await follow(session, answer, { goal: action.awaits, endings, noWait, timeoutMs });
    },
  });
}

export const actions = Object.entries(instanceActions).map(([name, action]) => actionVerb(name, action));

export const wait = verb({
  name: 'wait',
  summary: 'Wait until instances reach a state',
  route: routes.getInstance,
  inputs: {
    refs,
    goal: optionOr('running', '--state <state>', 'State to wait for', parseChoice(STATES)),
    timeoutMs: INSTANCE_WAIT_INPUTS.timeoutMs,
  },
  examples: ['instance wait web-1', 'instance wait batch-1 batch-2 --state stopped --timeout 600'],
  async run(session, { refs: given, ...until }) {
    const found = await forEach(session, given, (ref) => session.call(routes.getInstance, { ref }));
    await waitAndShow(session, found, until);
  },
});
