// The steps that leave an instance with no run.
import type { Cluster } from '../../cluster/cluster';
import { sameStateStep, step, type StepFact } from '../../entities/instance/events';
import type { Instance, InstanceStatus, LeftoverRun, Memory } from '../../entities/instance/instance';

type Changes = Partial<InstanceStatus>;

const NO_RUN = { run: null, deadline: null } as const;
const MAX_BACK_OFF_MS = 300_000;

export const queued = (instance: Instance, changes: Changes = {}): StepFact =>
  step(
    'instance.queued',
    instance,
    { state: 'pending', reason: null, meter: 'off' },
    { ...NO_RUN, goal: 'running', ...changes },
  );

export const stopped = (instance: Instance, reason: string | null, changes: Changes = {}): StepFact =>
  step(
    'instance.stopped',
    instance,
    { state: 'stopped', reason, meter: 'off' },
    { ...NO_RUN, goal: 'stopped', memory: null, cpuPool: null, ...changes },
  );

export const POWERED_OFF = 'the guest powered itself off';
export const KILLED = 'killed, as it ignored the power button';

/** It is stopped, and neither its owner nor its guest asked for that. */
export const isDownUnasked = ({ state, reason }: Instance): boolean =>
  state === 'stopped' && reason !== null && reason !== POWERED_OFF && reason !== KILLED;

export const held = (instance: Instance, reason: string, changes: Changes): StepFact =>
  step('instance.held', instance, { state: 'held', reason, meter: 'off' }, { ...NO_RUN, ...changes });

export const broken = (instance: Instance, reason: string, changes: Changes): StepFact =>
  step('instance.broken', instance, { state: 'broken', reason, meter: 'off' }, { ...NO_RUN, ...changes });

export const suspended = (instance: Instance, memory: Memory): StepFact =>
  step(
    'instance.suspended',
    instance,
    { state: 'suspended', reason: null, meter: 'off' },
    { ...NO_RUN, goal: 'suspended', memory },
  );

/** It is not forgotten while a run that a migration left over has yet to be seen to end. */
export function destroyed(instance: Instance, remnants = instance.remnants): StepFact {
  const status = { ...NO_RUN, goal: 'destroyed', job: null, remnants } as const;
  const [leftover] = remnants;
  if (!leftover)
    return step('instance.destroyed', instance, { state: 'destroyed', reason: null, meter: 'off' }, status);
  const reason = `waiting for ${leftover.host} to end what a migration left there`;
  return step('instance.destroying', instance, { state: 'destroying', reason, meter: 'off' }, status);
}

export function withoutLeftovers(instance: Instance, hasEnded: (leftover: LeftoverRun) => boolean): StepFact | null {
  if (!instance.remnants.some(hasEnded)) return null;
  const remnants = instance.remnants.filter((leftover) => !hasEnded(leftover));
  const wasLast = instance.goal === 'destroyed' && !instance.run;
  return wasLast ? destroyed(instance, remnants) : sameStateStep('instance.released', instance, { remnants });
}

/** Pending again, after a wait that doubles from one second with each failure in a row. */
export function backingOff(
  { position }: Cluster,
  instance: Instance,
  { cause, inARow }: Readonly<{ cause: string; inARow: number }>,
  changes: Changes,
): StepFact {
  const ms = Math.min(1000 * 2 ** (inARow - 1), MAX_BACK_OFF_MS);
  return step(
    'instance.failed',
    instance,
    { state: 'pending', reason: `${cause.replace(/\.$/, '')}; trying again after ${ms / 1000} s`, meter: 'off' },
    { goal: 'running', run: null, deadline: { kind: 'back-off', ms, setAfter: position }, ...changes },
  );
}
