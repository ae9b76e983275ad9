// While an instance has a run, its state, reason, meter and deadline all follow from three things: its goal, that run,
// and whether the host is heard. Every step that keeps the run goes through here, so they cannot disagree.
import type { Cluster } from '../cluster';
import { type InstanceFact, step, type StepType, type Subject } from './events';
import type { Condition, Deadline, InstanceStatus, Run } from './instance';

type Changes = Partial<Omit<InstanceStatus, 'deadline'>> & Readonly<{ run: Run }>;

export function hostedStep(
  cluster: Cluster,
  type: StepType,
  instance: Subject,
  changes: Changes,
  heard: boolean = isHeard(cluster, changes.run.host),
): InstanceFact {
  const { run, goal = instance.goal } = changes;
  const deadline = heard ? deadlineOf(cluster, run, instance.deadline) : null;
  return step(type, instance, heard ? whileHeard(goal, run) : whileSilent(goal, run), { deadline, ...changes });
}

export const isHeard = (cluster: Cluster, host: string): boolean => cluster.hosts.named(host)[0]?.liveness === 'up';

export const newRun = (id: string, host: string): Run => ({
  id,
  host,
  want: 'running',
  guarded: false,
  reportedAfter: null,
  runningSince: null,
  overdue: null,
  forwards: [],
  addresses: [],
});

function whileHeard(goal: InstanceStatus['goal'], run: Run): Condition {
  const meter = run.runningSince === null ? 'off' : 'on';
  const killing = `waiting for ${run.host} to end its run`;
  if (goal === 'destroyed') return { state: 'destroying', reason: killing, meter };
  if (run.want === 'running') {
    return run.runningSince === null
      ? { state: 'starting', reason: `waiting for ${run.host} to start it`, meter }
      : { state: 'running', reason: null, meter };
  }
  if (goal === 'running' && run.overdue === 'start') {
    return { state: 'starting', reason: `it did not start in time; ${killing}`, meter };
  }
  const waiting = run.want === 'shutdown' ? 'waiting for the guest to power off' : killing;
  return { state: 'stopping', reason: goal === 'running' ? `restarting; ${waiting}` : waiting, meter };
}

function whileSilent(goal: InstanceStatus['goal'], run: Run): Condition {
  const meter = run.runningSince === null ? 'off' : 'orphaned';
  const reason = `its host ${run.host} is silent; waiting for it to return or be fenced`;
  if (goal === 'destroyed') return { state: 'destroying', reason, meter };
  return { state: 'orphaned', reason: goal === 'stopped' ? `${reason}, then it stops` : reason, meter };
}

/** A run that is ordered gone has no deadline: only its host, or a fence, can say that it has ended. */
function deadlineOf({ settings, position }: Cluster, run: Run, current: Deadline | null): Deadline | null {
  if (run.want === 'gone' || (run.want === 'running' && run.runningSince !== null)) return null;
  const kind = run.want === 'running' ? 'start' : 'shutdown';
  if (current?.kind === kind) return current;
  return { kind, ms: kind === 'start' ? settings.startTimeoutMs : settings.stopGraceMs, setAfter: position };
}
