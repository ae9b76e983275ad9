// The steps that leave an instance with no run.
import type { Reason, ReasonData } from '../../basics/reason';
import type { Cluster } from '../../cluster';
import { conditionOf, sameStateStep, step, type StepFact } from '../../entities/instance/events';
import type { Instance, InstanceStatus, LeftoverRun } from '../../entities/instance/instance';
import { backOffMs } from '../../basics/crash';
import type { Memory } from '../../values/snapshot';

type FailureCode = 'start-failed' | 'resume-failed' | 'crashed' | 'guest-panicked' | 'guest-hung';

export type RunFailure = Extract<ReasonData, { code: FailureCode }>;

type Failures = Readonly<{ cause: RunFailure; inARow: number }>;
type Changes = Partial<InstanceStatus>;

const NO_RUN = { run: null, deadline: null } as const;

export const queued = (instance: Instance, changes: Changes = {}, reason: Reason | null = null): StepFact =>
  step('instance.queued', instance, conditionOf('pending', reason), { ...NO_RUN, goal: 'running', ...changes });

export function stopped(instance: Instance, reason: Reason | null, changes: Changes = {}): StepFact {
  const status: Changes = { ...NO_RUN, goal: 'stopped', memory: null, cpuPool: null, ...changes };
  return step('instance.stopped', instance, conditionOf('stopped', reason), status);
}

const AS_ASKED: readonly Instance['reasonCode'][] = [null, 'powered-off', 'killed', 'new-identity'];

/** It is stopped, and neither its owner nor its guest asked for that. */
export const isDownUnasked = ({ state, reasonCode }: Instance): boolean =>
  state === 'stopped' && !AS_ASKED.includes(reasonCode);

export const held = (instance: Instance, reason: Reason, changes: Changes): StepFact =>
  step('instance.held', instance, conditionOf('held', reason), { ...NO_RUN, ...changes });

export const broken = (instance: Instance, reason: Reason, changes: Changes): StepFact =>
  step('instance.broken', instance, conditionOf('broken', reason), { ...NO_RUN, ...changes });

export const suspended = (instance: Instance, memory: Memory): StepFact =>
  step('instance.suspended', instance, conditionOf('suspended', null), { ...NO_RUN, goal: 'suspended', memory });

/** It is not forgotten while its job, or a run that a migration left over, has yet to be seen to end. */
export function destroyed(instance: Instance, changes: Changes = {}): StepFact {
  const status = { ...NO_RUN, goal: 'destroyed', ...changes } as const;
  const { job, remnants } = { ...instance, ...changes };
  if (job)
    return step(
      'instance.destroying',
      instance,
      conditionOf('destroying', { code: 'waiting-for-disks', host: job.host, job: job.kind }),
      status,
    );
  const [leftover] = remnants;
  if (!leftover) return step('instance.destroyed', instance, conditionOf('destroyed', null), status);
  const reason = { code: 'migration-cleanup', host: leftover.host } as const;
  return step('instance.destroying', instance, conditionOf('destroying', reason), status);
}

export function withoutLeftovers(instance: Instance, hasEnded: (leftover: LeftoverRun) => boolean): StepFact | null {
  if (!instance.remnants.some(hasEnded)) return null;
  const remnants = instance.remnants.filter((leftover) => !hasEnded(leftover));
  const wasLast = instance.goal === 'destroyed' && !instance.run;
  return wasLast ? destroyed(instance, { remnants }) : sameStateStep('instance.released', instance, { remnants });
}

/** Pending again, after a wait that grows with each failure in a row. */
export function backingOff(cluster: Cluster, instance: Instance, failures: Failures, changes: Changes): StepFact {
  const ms = backOffMs(failures.inARow);
  const deadline = { kind: 'back-off', ms, setAfter: cluster.position } as const;
  const condition = conditionOf('pending', { ...failures.cause, retryMs: ms });
  return step('instance.failed', instance, condition, { goal: 'running', run: null, deadline, ...changes });
}
