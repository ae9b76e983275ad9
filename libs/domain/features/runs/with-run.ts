// While an instance has a run, its state, reason, meter and deadline all follow from its status and from whether its
// host is heard. Every step that keeps the run goes through here, so they cannot disagree.
import { type Reason, type ReasonData, worded } from '../../basics/reason';
import type { Cluster } from '../../cluster';
import { conditionOf, type InstanceDraft, step, type StepFact, type StepType } from '../../entities/instance/events';
import {
  type Condition,
  type Deadline,
  type InstanceStatus,
  isEnding,
  type Migration,
  type Run,
} from '../../entities/instance/instance';
import type { Settings } from '../../entities/root/settings';

type Changes = Partial<Omit<InstanceStatus, 'deadline'>> & Readonly<{ run: Run }>;

type Hosted = Pick<InstanceStatus, 'goal' | 'memory' | 'migration'> & Readonly<{ run: Run }>;

/** A state, and the deadline that leads out of it. */
type Stage = Pick<Condition, 'state'> & Readonly<{ reason: Reason | null; until?: Timed }>;

const TIMEOUTS = {
  start: 'startTimeoutMs',
  shutdown: 'stopGraceMs',
  pause: 'pauseTimeoutMs',
  unpause: 'pauseTimeoutMs',
  suspend: 'storageTimeoutMs',
  migration: 'migrationTimeoutMs',
} as const satisfies Partial<Record<Deadline['kind'], keyof Settings>>;

type Timed = keyof typeof TIMEOUTS;

export function stepWithRun(
  cluster: Cluster,
  type: StepType,
  instance: InstanceDraft,
  changes: Changes,
  heard: boolean = isHostUp(cluster, changes.run.host),
): StepFact {
  const { run, goal = instance.goal, memory = instance.memory, migration = instance.migration } = changes;
  const { state, reason, until } = (heard ? whileHeard : whileSilent)({ run, goal, memory, migration });
  const meter = run.runningSince === null ? 'off' : heard ? 'on' : 'orphaned';
  const kept = instance.deadline?.kind === until ? instance.deadline : null;
  const deadline = until
    ? (kept ?? { kind: until, ms: cluster.settings[TIMEOUTS[until]], setAfter: cluster.position })
    : null;
  return step(type, instance, conditionOf(state, reason, meter), { deadline, ...changes });
}

/** The way back from a pause, an unpause or a suspend that failed: what is wanted is what is there. */
export function recovered(cluster: Cluster, instance: InstanceDraft, run: Run, why: Reason, heard?: boolean): StepFact {
  const asItIs: Run = { ...run, want: run.paused?.reason === null ? 'paused' : 'running', setback: worded(why) };
  return stepWithRun(cluster, 'instance.recovered', instance, { goal: 'running', run: asItIs }, heard);
}

export const isHostUp = (cluster: Cluster, host: string): boolean => cluster.hosts.named(host)[0]?.liveness === 'up';

export const newRun = (id: string, host: string, guarded: boolean): Run => ({
  id,
  host,
  want: 'running',
  guarded,
  reportedAfter: null,
  runningSince: null,
  overdue: null,
  forwards: [],
  addresses: [],
});

function whileHeard(hosted: Hosted): Stage {
  const { run, memory, migration } = hosted;
  const { host, setback: failure = null, gateFault } = run;
  if (isEnding(run)) return whileEnding(hosted);
  if (run.arriving) return { state: 'migrating', reason: { code: 'migration-switching', to: host }, until: 'start' };
  if (run.runningSince === null) {
    // Nobody can say how long that takes, and another run would only wait for the same lock.
    if (run.lockedOutSince !== undefined)
      return { state: memory ? 'resuming' : 'starting', reason: { code: 'waiting-for-disk-lock', host } };
    return memory
      ? { state: 'resuming', reason: { code: 'waiting-to-resume', host }, until: 'start' }
      : { state: 'starting', reason: { code: 'waiting-to-start', host }, until: 'start' };
  }
  if (migration) return whileMigrating(migration);
  if (run.want === 'suspended')
    return { state: 'suspending', reason: { code: 'waiting-to-suspend', host }, until: 'suspend' };
  if (!run.paused) {
    if (run.want === 'paused') return { state: 'pausing', reason: { code: 'waiting-to-pause', host }, until: 'pause' };
    if (gateFault === undefined) return { state: 'running', reason: failure };
    return { state: 'running', reason: { code: 'network-fault', error: gateFault, cause: failure } };
  }
  if (run.paused.reason !== null)
    return { state: 'paused', reason: { code: 'paused-by-host', error: run.paused.reason } };
  return run.want === 'paused'
    ? { state: 'paused', reason: failure }
    : { state: 'unpausing', reason: { code: 'waiting-to-unpause', host }, until: 'unpause' };
}

/** A run that is ordered gone has no deadline: only its host, or a fence, can say that it has ended. */
function whileEnding({ goal, run: { host, want, overdue } }: Hosted): Stage {
  if (goal === 'running' && overdue === 'start')
    return { state: 'starting', reason: { code: 'start-timed-out', host } };
  const cause: Reason = want === 'shutdown' ? { code: 'waiting-for-power-off' } : { code: 'waiting-for-kill', host };
  return {
    state: goal === 'destroyed' ? 'destroying' : 'stopping',
    reason: goal === 'running' ? { code: 'restarting', cause } : cause,
    until: want === 'shutdown' ? 'shutdown' : undefined,
  };
}

/** Those ahead of a queued migration have deadlines, so it needs none. */
function whileMigrating({ phase, target }: Migration): Stage {
  const reason: ReasonData = { code: `migration-${phase}`, to: target.host };
  return { state: 'migrating', reason, until: phase === 'queued' ? undefined : 'migration' };
}

const whileSilent = ({ goal, run }: Hosted): Stage => ({
  state: goal === 'destroyed' ? 'destroying' : 'orphaned',
  reason: { code: 'host-silent', host: run.host, thenStops: goal === 'stopped' },
});
