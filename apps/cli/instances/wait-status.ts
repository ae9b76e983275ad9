// Whether there is any point in waiting longer.
import type { InstanceView } from '#libs/contract';
import type { InstanceState } from '#libs/domain';
import { AdvisedFailure } from '../core';
import { render } from '../core/output';
import { statusLine } from './views';

/** `unplaced` may still arrive, but only if the cluster changes. `undone` is back where it began, and `lost` elsewhere. */
export type WaitStatus = 'arrived' | 'underway' | 'unplaced' | 'undone' | 'lost';

/** How an action can end, other than in its goal. */
export type OtherEndings = Readonly<{
  /** The states that it goes back to if it fails. */
  failsBackTo?: readonly InstanceState[];
  /** It is done even if a full disk has paused the guest on the way. */
  mayBePaused?: boolean;
  /** The host that each instance is to leave, by id. */
  origins?: ReadonlyMap<string, string | null>;
}>;

/** One that is not migrating was already where it was asked to go. */
export const originsOf = (accepted: readonly InstanceView[]): OtherEndings['origins'] =>
  new Map(accepted.filter(({ state }) => state === 'migrating').map(({ id, host }) => [id, host]));

/** The verb that gets an instance out of each state of rest. */
const RESUMING_VERBS: Partial<Record<InstanceState, string>> = {
  held: 'start',
  broken: 'start',
  stopped: 'start',
  paused: 'unpause',
  suspended: 'resume',
};

export function waitStatusOf(instance: InstanceView, goal: InstanceState, endings: OtherEndings = {}): WaitStatus {
  const { id, state, reasonCode, host } = instance;
  const isThere = state === goal || (state === 'paused' && endings.mayBePaused);
  if (isThere) return endings.origins?.get(id) === host ? 'undone' : 'arrived';
  if (endings.failsBackTo?.includes(state)) return 'undone';
  if (goal === 'destroyed') return 'underway';
  if (state === 'destroyed') return 'lost';
  if (goal === 'destroying') return 'underway';
  if (state === 'destroying' || state === 'held' || state === 'stopped') return 'lost';
  if (state === 'suspended' || (state === 'paused' && goal === 'running')) return 'lost';
  if (state === 'broken') return instance.retryBroken ? 'unplaced' : 'lost';
  return state === 'pending' && (reasonCode === 'no-room' || reasonCode === 'no-hosts') ? 'unplaced' : 'underway';
}

/** What to say of the instances that have not arrived, if there are any, through the worst of them. */
export function waitFailure(
  instances: readonly InstanceView[],
  goal: InstanceState,
  endings: OtherEndings = {},
): AdvisedFailure | undefined {
  const missing = instances
    .map((instance) => ({ instance, status: waitStatusOf(instance, goal, endings) }))
    .filter(({ status }) => status !== 'arrived');
  const worst = missing.find(({ status }) => status === 'lost' || status === 'undone') ?? missing[0];
  if (!worst) return undefined;
  const { instance, status } = worst;
  const lack = endings.origins ? 'have not moved' : `are not ${goal}`;
  const share = instances.length > 1 ? `${missing.length} of ${instances.length} ${lack}. ` : '';
  const lateness = status === 'underway' ? 'The time is up, and ' : '';
  const where = render(statusLine(instance, status === 'undone' ? 'is still' : 'is'));
  return new AdvisedFailure(share + lateness + where, ...adviceOn(instance, status, goal));
}

/** What to say if the wait for these instances is broken off. */
export function interruptedNote(instances: readonly InstanceView[], goal: InstanceState): string {
  const [only] = instances.length === 1 ? instances : [];
  if (!only) return 'What was asked of them goes on. Look with `drover instance list`.';
  const wait = `Wait on with \`drover instance wait ${only.name} --state ${goal}\``;
  if (only.state !== 'migrating') return `What was asked of ${only.name} goes on. ${wait}.`;
  return `The migration goes on. ${wait}, or call it off with \`drover instance cancel-migration ${only.name}\`.`;
}

function adviceOn({ name, state }: InstanceView, status: WaitStatus, goal: InstanceState): string[] {
  if (status === 'unplaced') {
    return [
      `It stays queued, and starts once a host fits. See each host's reason with \`drover instance explain ${name}\`.`,
      `If it asks for the wrong thing, mend that with \`drover instance set ${name}\`.`,
    ];
  }
  if (status === 'underway') {
    const orCancel = state === 'migrating' ? `, or call it off with \`drover instance cancel-migration ${name}\`` : '';
    return [`Nothing was undone. Wait on with \`drover instance wait ${name} --state ${goal}\`${orCancel}.`];
  }
  const look = `See what happened with \`drover instance history ${name}\``;
  if (status === 'undone') return [`${look}.`];
  const wayOn = RESUMING_VERBS[state];
  return wayOn ? [`${look}, and go on with \`drover instance ${wayOn} ${name}\`.`] : [];
}
