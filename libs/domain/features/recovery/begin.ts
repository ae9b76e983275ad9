// The log has lost its end, through a restore or a promotion. What it has as under way may since have been finished or
// called off, and doing it again could revert a disk twice or delete the only copy of one. So all of that is let go.
import { accept, type Cluster, type ClusterFact, type Context, type Decision } from '../../cluster';
import { type Host, hostFact } from '../../entities/host/host';
import { withDetails } from '../../entities/instance/events';
import { Steps, type Transition } from '../../entities/instance/steps';
import { rootStream } from '../../entities/root/root';
import { isWorkerKind } from '../../values/job-kind';
import { pauseGroup } from '../groups/manage';
import { cancelling } from '../jobs/cancel';
import { failJob } from '../jobs/end';
import { leftoverOf } from '../runs/end-migration';
import { stepWithRun } from '../runs/with-run';
import { distrustCredentials } from './credentials';

/** A point in the log of some generation. */
export type Seen = Readonly<{ generation: number; position: number }>;

export const isOlder = (a: Seen, b: Seen): boolean =>
  a.generation === b.generation ? a.position < b.position : a.generation < b.generation;

export const endOf = ({ root, position }: Cluster): Seen => ({ generation: root.generation, position });

/** Somebody has seen the log at this point. It has lost events if it does not go that far, or is known to have `branched`. */
export type BeginGeneration = Readonly<{ seen: Seen; branched?: boolean }>;

const CAUSE = 'the log was restored';

export function beginGeneration(cluster: Cluster, command: BeginGeneration, context: Context): Decision {
  const { seen, branched = false } = command;
  if (!isOlder(endOf(cluster), branched ? { ...seen, position: Infinity } : seen)) return accept([]);
  // Counting up would give two restores of one backup the same number.
  const generation = Math.max(seen.generation + 1, Math.floor(context.now / 1000));
  const data = { generation, lastKept: cluster.position };
  const pauses = [...cluster.groups.values()].flatMap(({ id, project }) => {
    const paused = pauseGroup(cluster, { project, group: id }, context);
    return paused.ok ? paused.facts : [];
  });
  const steps = new Steps<ClusterFact>();
  // What a backup-worker does with no host is safe to repeat, but for a backup: the lost events may have made that, and
  // its snapshot would be pruned as a stray. The control plane's own is under way in every log that a store gives back.
  const own = cluster.jobs.running.filter(({ kind }) => kind === 'control-plane-backup');
  steps.add(own.flatMap((job) => cancelling(job, CAUSE, true)));
  const lapsed = cluster.jobs.running.filter(
    ({ kind, host }) => host !== null || kind === 'backup' || !isWorkerKind(kind),
  );
  for (const job of lapsed) steps.add(failJob(cluster, job, CAUSE, steps, context));
  for (const instance of cluster.instances.values()) steps.take(instance, dropMigration(cluster));
  return accept([
    { type: 'cluster.restored', stream: rootStream(cluster.root), data },
    ...[...cluster.hosts.values()].flatMap(awaitHost),
    ...steps.facts,
    ...pauses,
    ...distrustCredentials(cluster),
  ]);
}

/** A drain ends, and the host stays cordoned. */
const awaitHost = (host: Host): ClusterFact[] => [
  ...(host.drain ? [hostFact('host.uncordoned', host), hostFact('host.cordoned', host)] : []),
  hostFact('host.awaited', host),
];

const dropMigration =
  (cluster: Cluster): Transition =>
  (instance) => {
    const { run, migration } = instance;
    if (!run || !migration) return null;
    const { target } = migration;
    const remnants = [...instance.remnants, { ...leftoverOf(instance, target, []), mayHaveWon: true } as const];
    const fact = stepWithRun(cluster, 'instance.migration-aborted', instance, { run, migration: null, remnants });
    return withDetails(fact, { to: target.host, error: CAUSE });
  };
