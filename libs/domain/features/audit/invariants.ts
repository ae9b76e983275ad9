// The invariants that a log can show to hold, checked on each change of an instance.
import type { Change, Cluster, ClusterEvent } from '../../cluster';
import { heldSpecOf } from '../../entities/instance/applied';
import type { Instance, InstanceState, Run } from '../../entities/instance/instance';
import { roomOf } from '../placement/demand';
import { isHostUp } from '../runs/with-run';
import type { AuditCheck } from './finding';

/** `cluster` is as the event leaves it, and `command` has all the events of its command. */
export type InstanceChange = Change<'instance'> &
  Readonly<{ cluster: Cluster; event: ClusterEvent; command: readonly ClusterEvent[] }>;

/** These put the log right about what hosts really run. What they record, drover did not choose. */
const CORRECTIONS = ['AdoptRun', 'RecoverHost', 'EndRecovery', 'BeginGeneration'];

/** A removal is logged after what it ends, and a fence before. */
const isVouchedFor = ({ host, guarded }: Run, { event, command }: InstanceChange): boolean =>
  CORRECTIONS.includes(event.command.type) ||
  command.some(({ type, data, position }) => {
    if (type === 'host.removed') return data.name === host;
    if (type !== 'host.fenced' || data.name !== host || position > event.position) return false;
    return guarded || data.by === 'operator' || data.by === 'power-off';
  });

const isSwitchOver = ({ before, after, event }: InstanceChange): boolean =>
  event.type === 'instance.migrated' &&
  after.run?.id === before?.migration?.target.id &&
  after.remnants.some(({ id }) => id === before?.run?.id);

/** The run that this event takes off the books, other than by a migration. */
function droppedRun(audited: InstanceChange): Run | null {
  const run = audited.before?.run;
  return run && run.id !== audited.after.run?.id && !isSwitchOver(audited) && !isVouchedFor(run, audited) ? run : null;
}

function exclusion(audited: InstanceChange): string | null {
  const { run, migration } = audited.after;
  if (migration && migration.target.runningSince !== null)
    return `executes on ${migration.target.host} ahead of its switch-over`;
  const dropped = droppedRun(audited);
  return dropped && run && isHostUp(audited.cluster, dropped.host)
    ? `got a run on ${run.host} while its run on ${dropped.host} had not ended`
    : null;
}

function fences(audited: InstanceChange): string | null {
  const dropped = droppedRun(audited);
  return dropped && !isHostUp(audited.cluster, dropped.host)
    ? `was taken off the silent host ${dropped.host} with no fence that ends its run`
    : null;
}

const runsOf = (instance: Instance | undefined): Run[] =>
  [instance?.run, instance?.migration?.target].filter((run) => !!run);

/** The runs that begin with this event. A leftover run that is adopted is the same run still. */
export function newRuns({ before, after, event }: InstanceChange): Run[] {
  const old = [...runsOf(before), ...(event.type === 'instance.adopted' ? (before?.remnants ?? []) : [])];
  return runsOf(after).filter(({ id }) => !old.some((run) => run.id === id));
}

/** A host that shrinks is overfull by nobody's choice, and so is one whose guest is adopted. */
function room(audited: InstanceChange): string | null {
  if (CORRECTIONS.includes(audited.event.command.type)) return null;
  const { before, after } = audited;
  const [had, held] = [heldSpecOf(before ?? after), heldSpecOf(after)];
  const [tookCores, tookMemory] = [held.cores > had.cores, held.memoryMiB > had.memoryMiB];
  const begun = newRuns(audited);
  for (const run of tookCores || tookMemory ? runsOf(after) : begun) {
    const isNew = begun.includes(run);
    const [host] = audited.cluster.hosts.named(run.host);
    if (!host) return `was put on ${run.host}, which was not registered`;
    const { cores, freeCores, memoryMiB, freeMiB } = roomOf(audited.cluster, host);
    if (freeCores < 0 && (isNew || tookCores)) return `took ${run.host} to ${cores - freeCores} cores, of ${cores}`;
    if (freeMiB < 0 && (isNew || tookMemory)) return `took ${run.host} to ${memoryMiB - freeMiB} MiB, of ${memoryMiB}`;
  }
  return null;
}

/** Why one is `pending` is worked out when it is asked, from the hosts as they are then. */
const NEED_NO_REASON: readonly InstanceState[] = ['pending', 'running', 'paused', 'suspended', 'stopped', 'destroyed'];

const reasons = ({ after: { state, reason, deadline } }: InstanceChange): string | null =>
  NEED_NO_REASON.includes(state) || reason !== null || deadline !== null
    ? null
    : `is ${state}, with no deadline and no reason`;

/** Each gives what the instance did wrong, if anything. */
export const INVARIANTS: readonly (readonly [AuditCheck, (audited: InstanceChange) => string | null])[] = [
  ['exclusion', exclusion],
  ['fences', fences],
  ['room', room],
  ['reasons', reasons],
];
