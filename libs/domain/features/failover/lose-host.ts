// The degrees of losing a host: it is silent, its lease has lapsed, it is known to be off, it is gone for good.
import { describeReason, type Reason } from '../../basics/reason';
import { refuse } from '../../basics/refusal';
import { listNames } from '../../basics/text';
import type { Cluster, ClusterFact, Context } from '../../cluster';
import { type FenceProof, type Host, hostFact, hostStream } from '../../entities/host/host';
import { withDetails } from '../../entities/instance/events';
import type { Instance, Run } from '../../entities/instance/instance';
import { Steps, type Transition } from '../../entities/instance/steps';
import { poolFact } from '../../entities/pool/pool';
import type { VolumeFact } from '../../entities/volume/volume';
import { aboutHost } from '../hosts/find';
import { forgetHost, forgetHostInVolumes, namesHost } from '../hosts/rehome';
import { placed } from '../instances/place';
import { abandonJob } from '../jobs/end';
import { abortMigration } from '../runs/end-migration';
import { newRun, stepWithRun } from '../runs/with-run';
import { broken, destroyed, queued, stopped, withoutLeftovers } from '../runs/without-run';
import { diskHostOf } from '../volumes/disks';
import { VolumeEdits } from '../volumes/edits';
import { afterLossOf, evacueesOf, failsOver, relocateFrom } from './relocation';

/** `settingsAt` is the position of the cluster's record that the monitor timed its wait by. */
type ConcludeFence = Readonly<{ epoch: number; by: Exclude<FenceProof, 'operator'>; settingsAt: number }>;

/** Every instance that has a run or a job on the host. */
export function involvedWith(cluster: Cluster, { name }: Host): Instance[] {
  const { instances, visitors, jobs } = cluster.instances.on(name);
  const involved = new Set([...instances.values(), ...visitors.values(), ...jobs.values()]);
  return [...involved].sort((a, b) => a.serial - b.serial);
}

/** Aborts a migration that has the host at either end. */
const abortMigrationAt =
  (cluster: Cluster, host: string, why: string): Transition =>
  (instance) =>
    [instance.run?.host, instance.migration?.target.host].includes(host)
      ? abortMigration(cluster, why)(instance)
      : null;

export const markHostDown = aboutHost<Readonly<{ epoch: number }>>((host, { epoch }, cluster) => {
  // In another epoch, the host has come back since this monitor lost it.
  if (host.liveness !== 'up' || host.epoch !== epoch) return [];
  const { name } = host;
  const abort = abortMigrationAt(cluster, name, `${name} fell silent`);
  const orphan: Transition = (instance) =>
    instance.run?.host === name
      ? stepWithRun(cluster, 'instance.orphaned', instance, { run: instance.run }, false)
      : null;
  const steps = new Steps();
  for (const instance of involvedWith(cluster, host)) steps.take(instance, abort, orphan);
  return [{ type: 'host.down', stream: hostStream(host), data: { name, epoch } }, ...steps.facts];
});

/** In another epoch the host has been up since, with a lease that the mark says nothing about. */
export const isLostIn = ({ liveness, epoch: current }: Host, epoch: number): boolean =>
  (liveness === 'down' || liveness === 'fenced') && current === epoch;

export const concludeFence = aboutHost<ConcludeFence>((host, { epoch, by, settingsAt }, cluster, context) => {
  if (!isLostIn(host, epoch) || host.awaited) return [];
  if (by !== 'power-off' && (host.liveness === 'fenced' || !cluster.settings.failover)) return [];
  if (by === 'lease' && settingsAt !== cluster.root.position)
    return refuse('conflict', 'the settings have changed since the wait was timed');
  return fence(cluster, host, by, context);
});

export const fenceHost = aboutHost((host, _command, cluster, context) =>
  isLostIn(host, host.epoch)
    ? fence(cluster, host, 'operator', context)
    : refuse('wrong-state', `${host.name} is ${host.liveness}; to be fenced it must be down`),
);

function fence(cluster: Cluster, host: Host, by: FenceProof, context: Context): ClusterFact[] {
  const { name, epoch } = host;
  const isOff = by === 'operator' || by === 'power-off';
  const steps = endRuns(cluster, host, { reason: { code: 'host-fenced', host: name }, isOff }, context).facts;
  if (host.liveness === 'fenced' && steps.length === 0) return [];
  return [{ type: 'host.fenced', stream: hostStream(host), data: { name, epoch, by } }, ...steps];
}

export const removeHost = aboutHost<Readonly<{ force?: boolean }>>((host, { force = false }, cluster, context) => {
  const { name } = host;
  const involved = new Set(involvedWith(cluster, host));
  const held = [
    ...[...cluster.instances.values()]
      .filter((instance) => involved.has(instance) || diskHostOf(cluster, instance) === name)
      .map(({ spec }) => spec.name),
    ...cluster.volumes
      .on(name)
      .flatMap((volume) => (volume.instance === null && volume.trash === null ? volume.name : [])),
  ];
  if (held.length > 0 && !force) {
    const names = listNames(held);
    const advice = 'move or destroy them, or use force if it is off for good';
    return refuse('in-use', `${name} holds the runs or disks of ${names}; ${advice}`);
  }
  const steps = endRuns(
    cluster,
    host,
    { reason: { code: 'host-removed', host: name }, isOff: true, isFinal: true },
    context,
  );
  for (const instance of cluster.instances.values())
    if (involved.has(instance) || namesHost(instance, name)) steps.take(instance, forgetHost(host));
  const pools = [...cluster.pools.values()].flatMap((pool) =>
    pool.hosts?.includes(name)
      ? [poolFact('pool.changed', { ...pool, hosts: pool.hosts.filter((each) => each !== name) })]
      : [],
  );
  return [...steps.facts, ...forgetHostInVolumes(cluster, host, steps.facts), ...pools, hostFact('host.removed', host)];
});

/** Of a host that is not known to be off, only the leased runs are known to have ended. */
type Loss = Readonly<{ reason: Reason; isOff: boolean; isFinal?: boolean }>;

/** RBD's own lock lets two writers take turns. So whoever opens these volumes next blocklists the run's clients first. */
function barClients(cluster: Cluster, instances: readonly Instance[], earlier: readonly ClusterFact[]): VolumeFact[] {
  const edits = new VolumeEdits(cluster, earlier);
  for (const { id, run } of instances) {
    const inCeph = run?.clients?.length
      ? edits
          .of(id)
          .filter(({ pool, movingTo }) =>
            [pool, movingTo?.pool ?? pool].some((each) => cluster.pools.termsOf(each)?.kind === 'rbd'),
          )
      : [];
    for (const volume of inCeph)
      edits.change(volume, { barred: [...new Set([...volume.barred, ...(run?.clients ?? [])])] });
  }
  return edits.facts;
}

/** The fence stands in for the host's own report, and what has `ha` goes elsewhere in the same command. */
function endRuns(
  cluster: Cluster,
  host: Host,
  { reason, isOff, isFinal = false }: Loss,
  context: Context,
): Steps<ClusterFact> {
  const { name } = host;
  const hasEnded = (run: Pick<Run, 'host' | 'guarded'> | null): boolean => run?.host === name && (isOff || run.guarded);
  // A host that is removed while it is heard is not off, whatever the operator says, so nothing of it starts elsewhere.
  const moves = (instance: Instance): boolean =>
    host.liveness !== 'up' &&
    hasEnded(instance.run) &&
    (failsOver(instance) || (instance.spec.ha && instance.goal === 'running'));
  const error = describeReason(reason);
  const windUp: Transition[] = [
    abortMigrationAt(cluster, name, error),

    (instance) => {
      if (!hasEnded(instance.run) || moves(instance)) return null;
      return instance.goal === 'destroyed' ? destroyed(instance) : stopped(instance, reason);
    },
    (instance) => withoutLeftovers(instance, hasEnded),
  ];
  const steps = new Steps<ClusterFact>();
  const involved = involvedWith(cluster, host);
  for (const job of cluster.jobs.on(name)) {
    if (isOff || hasEnded(cluster.instances.get(job.work.instances[0] ?? '')?.run ?? null))
      steps.add(abandonJob(cluster, job, { why: error, isFinal }, steps, context));
  }
  steps.add(
    barClients(
      cluster,
      involved.filter(({ run }) => hasEnded(run)),
      steps.facts,
    ),
  );
  for (const instance of involved) steps.take(instance, ...windUp);
  for (const move of relocateFrom(cluster, [host], evacueesOf(cluster, [host], moves))) {
    steps.take(move.movable.instance, (instance) => {
      // Which copy of its disk is the true one has yet to be found out.
      if (instance.job) return withDetails(queued(instance, afterLossOf(host)), { from: name });
      const fact =
        move.to === null
          ? broken(instance, { code: 'failover-no-room', loss: reason, cause: move.reason }, afterLossOf(host))
          : placed(cluster, instance, newRun(context.newId(), move.to, instance.spec.ha), afterLossOf(host));
      return withDetails(fact, { from: name });
    });
  }
  return steps;
}
