// The steps that leave an instance with no run.
import type { Cluster } from '../cluster';
import { type InstanceFact, step } from './events';
import type { Instance, InstanceStatus } from './instance';

type Changes = Partial<InstanceStatus>;

const NO_RUN = { run: null, deadline: null } as const;
const MAX_BACK_OFF_MS = 300_000;

export const queued = (instance: Instance, changes: Changes = {}): InstanceFact =>
  step(
    'instance.queued',
    instance,
    { state: 'pending', reason: null, meter: 'off' },
    { ...NO_RUN, goal: 'running', ...changes },
  );

export const stopped = (instance: Instance, reason: string | null, changes: Changes = {}): InstanceFact =>
  step(
    'instance.stopped',
    instance,
    { state: 'stopped', reason, meter: 'off' },
    { ...NO_RUN, goal: 'stopped', ...changes },
  );

export const held = (instance: Instance, reason: string, changes: Changes): InstanceFact =>
  step('instance.held', instance, { state: 'held', reason, meter: 'off' }, { ...NO_RUN, ...changes });

export const destroyed = (instance: Instance): InstanceFact =>
  step(
    'instance.destroyed',
    instance,
    { state: 'destroyed', reason: null, meter: 'off' },
    { ...NO_RUN, goal: 'destroyed' },
  );

/** Pending again, after a wait that doubles from one second with each failure in a row. */
export function backingOff(
  { position }: Cluster,
  instance: Instance,
  { cause, inARow }: Readonly<{ cause: string; inARow: number }>,
  changes: Changes,
): InstanceFact {
  const ms = Math.min(1000 * 2 ** (inARow - 1), MAX_BACK_OFF_MS);
  return step(
    'instance.failed',
    instance,
    { state: 'pending', reason: `${cause}; trying again after ${ms / 1000} s`, meter: 'off' },
    { run: null, deadline: { kind: 'back-off', ms, setAfter: position }, ...changes },
  );
}
