// While an instance has a run, its state, reason, meter and deadline all follow from its status and from whether its
// host is heard. Every step that keeps the run goes through here, so they cannot disagree.
import type { Cluster } from '../../cluster/cluster';
import { type InstanceDraft, step, type StepFact, type StepType } from '../../entities/instance/events';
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
type Stage = Pick<Condition, 'state' | 'reason'> & Readonly<{ until?: Timed }>;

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
  return step(type, instance, { state, reason, meter }, { deadline, ...changes });
}

/** The way back from a pause, an unpause or a suspend that failed: what is wanted is what is there. */
export function recovered(
  cluster: Cluster,
  instance: InstanceDraft,
  run: Run,
  failure: string,
  heard?: boolean,
): StepFact {
  const want = run.paused?.reason === null ? 'paused' : 'running';
  return stepWithRun(
    cluster,
    'instance.recovered',
    instance,
    { goal: 'running', run: { ...run, want, setback: failure } },
    heard,
  );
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
  const waiting = (to: string): string => `waiting for ${run.host} to ${to}`;
  if (isEnding(run)) return whileEnding(hosted);
  if (run.arriving) return { state: 'migrating', reason: waiting('take over'), until: 'start' };
  if (run.runningSince === null) {
    return memory
      ? { state: 'resuming', reason: waiting('load its memory'), until: 'start' }
      : { state: 'starting', reason: waiting('start it'), until: 'start' };
  }
  if (migration) return whileMigrating(migration);
  if (run.want === 'suspended') return { state: 'suspending', reason: waiting('save its memory'), until: 'suspend' };
  const failure = run.setback ?? null;
  if (!run.paused) {
    return run.want === 'paused'
      ? { state: 'pausing', reason: waiting('pause it'), until: 'pause' }
      : {
          state: 'running',
          reason: run.gateFault && failure ? `${failure}; ${run.gateFault}` : (run.gateFault ?? failure),
        };
  }
  return run.want === 'paused' || run.paused.reason !== null
    ? { state: 'paused', reason: run.paused.reason ?? failure }
    : { state: 'unpausing', reason: waiting('let it go on'), until: 'unpause' };
}

/** A run that is ordered gone has no deadline: only its host, or a fence, can say that it has ended. */
function whileEnding({ goal, run }: Hosted): Stage {
  const killing = `waiting for ${run.host} to end its run`;
  const poweringOff = 'waiting for the guest to power off';
  if (goal === 'destroyed') {
    return run.want === 'shutdown'
      ? { state: 'destroying', reason: poweringOff, until: 'shutdown' }
      : { state: 'destroying', reason: killing };
  }
  if (goal === 'running' && run.overdue === 'start') {
    return { state: 'starting', reason: `it did not start in time; ${killing}` };
  }
  const why = goal === 'running' ? 'restarting; ' : '';
  return run.want === 'shutdown'
    ? { state: 'stopping', reason: why + poweringOff, until: 'shutdown' }
    : { state: 'stopping', reason: why + killing };
}

/** Those ahead of a queued migration have deadlines, so it needs none. */
function whileMigrating({ phase, target }: Migration): Stage {
  if (phase === 'queued') return { state: 'migrating', reason: `waiting for its turn to move to ${target.host}` };
  const reason = phase === 'preparing' ? `waiting for ${target.host} to get ready` : `sending it to ${target.host}`;
  return { state: 'migrating', reason, until: 'migration' };
}

function whileSilent({ goal, run }: Hosted): Stage {
  const reason = `its host ${run.host} is silent; waiting for it to return or be fenced`;
  if (goal === 'destroyed') return { state: 'destroying', reason };
  return { state: 'orphaned', reason: goal === 'stopped' ? `${reason}, then it stops` : reason };
}
