// No decider orders a file deleted. A file is purged when, and only when, no instance, volume or job has it any more.
import { idOf, kindOf } from '../../basics/entity';
import { Cluster, type ClusterFact } from '../../cluster';
import { type Host, hostStream } from '../../entities/host/host';
import { instanceAfter, type StepFact } from '../../entities/instance/events';
import { filesOf, nominalRootOf } from '../../entities/instance/files';
import type { Instance } from '../../entities/instance/instance';
import { filesOfVolume, purgeIdsOf, type VolumeDraft, type VolumeFact, volumeIn } from '../../entities/volume/volume';
import { hasNominalRoot } from '../../values/instance-spec';
import { type HostFile, purgeIdOf, SHARED_POOL } from '../../values/stored-file';
import { filesOfJob } from '../jobs/files';
import { copiedFilesOf } from '../volumes/disks';
import { hostsWith } from '../volumes/space';

const isStep = (fact: ClusterFact): fact is StepFact =>
  kindOf(fact.stream) === 'instance' && fact.type !== 'instance.created';

const isOfVolume = (fact: ClusterFact): fact is VolumeFact => kindOf(fact.stream) === 'volume';

const endsJob = ({ type }: ClusterFact): boolean =>
  type === 'job.done' || type === 'job.failed' || type === 'job.cancelled';

/** Most instances have no files of their own. */
const mayHaveFiles = ({ memory, migration, remnants, run }: Instance): boolean =>
  !!memory || !!migration || remnants.length > 0 || run?.saveAttempt !== undefined;

function mayOrphanFiles({ instances }: Cluster, fact: ClusterFact): boolean {
  if (!isStep(fact))
    return fact.type === 'host.removed' || endsJob(fact) || (isOfVolume(fact) && fact.type !== 'volume.created');
  const instance = instances.get(idOf(fact.stream));
  return !!instance && (fact.type === 'instance.destroyed' || mayHaveFiles(instance));
}

/** The orders to delete whatever these facts leave without an owner. */
export function purgesFor(cluster: Cluster, facts: readonly ClusterFact[]): ClusterFact[] {
  if (!facts.some((fact) => mayOrphanFiles(cluster, fact))) return [];
  const removed = facts.flatMap(
    ({ type, stream }) => (type === 'host.removed' && cluster.hosts.get(idOf(stream))) || [],
  );
  const undone = removed.flatMap(({ name, purge }) => purge.map((id) => ({ host: name, id })));
  const remains = (host: Host): boolean => !removed.includes(host);
  const disksByHost = new Map<Host, Set<string>>();
  for (const { host: name, id } of [...lostFiles(cluster, facts), ...undone]) {
    // What a removed host put on shared storage is still there. Ids are never used again, so any host may be told.
    const host = cluster.hosts.named(name).find(remains) ?? sharersOf(cluster, id).find(remains);
    if (host) disksByHost.set(host, (disksByHost.get(host) ?? new Set<string>()).add(id));
  }
  return [...disksByHost].map(([host, disks]) => ({
    type: 'host.purging',
    stream: hostStream(host),
    data: { name: host.name, disks: [...disks] },
  }));
}

function sharersOf(cluster: Cluster, id: string): Host[] {
  const pool = cluster.pools.termsOf(id.includes('/') ? id.slice(0, id.indexOf('/')) : SHARED_POOL);
  return pool?.shared ? hostsWith(cluster, pool) : [];
}

/** What some owner had at any point of the command, and none has at its end. */
function lostFiles(cluster: Cluster, facts: readonly ClusterFact[]): HostFile[] {
  const had: HostFile[] = [];
  const instances = new Map<string, Instance>();
  const volumes = new Map<string, VolumeDraft>();
  for (const fact of facts) {
    const id = idOf(fact.stream);
    if (isOfVolume(fact)) {
      const before = volumes.get(id) ?? cluster.volumes.get(id);
      // The ids that it had before it left the trash name the same data, which has been renamed.
      if (before)
        had.push(
          ...filesOfVolume(
            fact.type === 'volume.destroyed' || fact.type === 'volume.moved' ? before : { ...before, formerly: [] },
          ),
        );
      volumes.set(id, volumeIn(fact, id));
    }
    const job = endsJob(fact) && cluster.jobs.get(id);
    if (job) had.push(...filesOfJob(cluster, job));
    const before = isStep(fact) && (instances.get(id) ?? cluster.instances.get(id));
    if (!before || !isStep(fact)) continue;
    had.push(...filesOfInstance(cluster, before));
    instances.set(id, instanceAfter(before, fact));
  }
  const kept = new Set([
    ...[...volumes.values()].flatMap((volume) => (volume.removed ? [] : purgeIdsOf(volume))),
    ...[...instances.values()].flatMap((instance) => filesOfInstance(cluster, instance).map(({ id }) => id)),
  ]);
  // A run that never executed leaves its nominal root disk to the next one.
  for (const instance of instances.values())
    if (instance.state !== 'destroyed' && hasNominalRoot(instance.spec))
      kept.add(purgeIdOf(instance.spec.storage, nominalRootOf(instance)));
  return had.filter(({ id }) => !kept.has(id));
}

const filesOfInstance = (cluster: Cluster, instance: Instance): HostFile[] => [
  ...filesOf(instance),
  ...copiedFilesOf(cluster, instance),
];
