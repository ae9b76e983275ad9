// The promises that a log can show to be kept, checked on each change of an instance.
import type { Change, Cluster } from '../cluster';
import type { ClusterEvent } from '../events';
import { roomOf } from '../instance/demand';
import { isHeard } from '../instance/hosted';
import type { Instance, InstanceState, Run } from '../instance/instance';
import type { AuditCheck } from './finding';

/** `cluster` is as the event leaves it, and `command` has all the events of its command. */
export type Scene = Change<'instance'> &
  Readonly<{ cluster: Cluster; event: ClusterEvent; command: readonly ClusterEvent[] }>;

/** These put the log right about what hosts really run. What they record, drover did not choose. */
const CORRECTIONS = ['AdoptRun', 'RecoverHost', 'EndRecovery', 'BeginGeneration'];

/** A removal is logged after what it ends, and a fence before. */
const isVouchedFor = ({ host, guarded }: Run, { event, command }: Scene): boolean =>
  CORRECTIONS.includes(event.command.type) ||
  command.some(({ type, data, position }) => {
    if (type === 'host.removed') return data.name === host;
    if (type !== 'host.fenced' || data.name !== host || position > event.position) return false;
    return guarded || data.by === 'operator' || data.by === 'power-off';
  });

const isSwitchOver = ({ before, after, event }: Scene): boolean =>
  event.type === 'instance.migrated' &&
  after.run?.id === before?.migration?.target.id &&
  after.remnants.some(({ id }) => id === before?.run?.id);

/** The run that this event takes off the books, other than by a migration. */
function droppedRun(scene: Scene): Run | null {
  const run = scene.before?.run;
  return run && run.id !== scene.after.run?.id && !isSwitchOver(scene) && !isVouchedFor(run, scene) ? run : null;
}

function exclusion(scene: Scene): string | null {
  const { run, migration } = scene.after;
  if (migration && migration.target.runningSince !== null)
    return `executes on ${migration.target.host} ahead of its switch-over`;
  const dropped = droppedRun(scene);
  return dropped && run && isHeard(scene.cluster, dropped.host)
    ? `got a run on ${run.host} while its run on ${dropped.host} had not ended`
    : null;
}

function fences(scene: Scene): string | null {
  const dropped = droppedRun(scene);
  return dropped && !isHeard(scene.cluster, dropped.host)
    ? `was taken off the silent host ${dropped.host} with no fence that ends its run`
    : null;
}

const runsOf = (instance: Instance | undefined): Run[] =>
  [instance?.run, instance?.migration?.target].filter((run) => !!run);

/** The runs that begin with this event. A remnant that is adopted is the same run still. */
export function newRuns({ before, after, event }: Scene): Run[] {
  const old = [...runsOf(before), ...(event.type === 'instance.adopted' ? (before?.remnants ?? []) : [])];
  return runsOf(after).filter(({ id }) => !old.some((run) => run.id === id));
}

/** A host that shrinks is overfull by nobody's choice, and so is one whose guest is adopted. */
function room(scene: Scene): string | null {
  if (CORRECTIONS.includes(scene.event.command.type)) return null;
  for (const run of newRuns(scene)) {
    const [host] = scene.cluster.hosts.named(run.host);
    if (!host) return `was put on ${run.host}, which was not registered`;
    const { cores, freeCores, memoryMiB, freeMiB } = roomOf(scene.cluster, host);
    if (freeCores < 0) return `took ${run.host} to ${cores - freeCores} cores, of ${cores}`;
    if (freeMiB < 0) return `took ${run.host} to ${memoryMiB - freeMiB} MiB, of ${memoryMiB}`;
  }
  return null;
}

/** Why one is `pending` is worked out when it is asked, from the hosts as they are then. */
const NEED_NO_REASON: readonly InstanceState[] = ['pending', 'running', 'paused', 'suspended', 'stopped', 'destroyed'];

const reasons = ({ after: { state, reason, deadline } }: Scene): string | null =>
  NEED_NO_REASON.includes(state) || reason !== null || deadline !== null
    ? null
    : `is ${state}, with no deadline and no reason`;

/** Each gives what the instance did wrong, if anything. */
export const PROMISES: readonly (readonly [AuditCheck, (scene: Scene) => string | null])[] = [
  ['exclusion', exclusion],
  ['fences', fences],
  ['room', room],
  ['reasons', reasons],
];
