// No decider orders a file deleted. A file is purged when, and only when, its instance stops having it.
import { idOf, kindOf } from '../../basics/entity';
import type { Cluster, ClusterFact } from '../../cluster';
import { type Host, hostStream } from '../../entities/host/host';
import { instanceAfter, type StepFact, UNPLACED } from '../../entities/instance/events';
import { diskFilesOf, filesOf } from '../../entities/instance/files';
import type { HostFile, Instance } from '../../entities/instance/instance';

const isStep = (fact: ClusterFact): fact is StepFact =>
  kindOf(fact.stream) === 'instance' && fact.type !== 'instance.created';

/** Most steps are of instances that have nothing but their disks, and keep those. */
const mayLoseFiles = ({ memory, migration, remnants, run }: Instance, { type }: StepFact): boolean =>
  type === 'instance.destroyed' || !!memory || !!migration || remnants.length > 0 || run?.saveAttempt !== undefined;

function mayOrphanFiles({ instances }: Cluster, fact: ClusterFact): boolean {
  if (!isStep(fact)) return fact.type === 'host.removed';
  const instance = instances.get(idOf(fact.stream));
  return !!instance && mayLoseFiles(instance, fact);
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
    const host =
      cluster.hosts.named(name).find(remains) ?? [...cluster.hosts.values()].filter(remains).find(sharesStorage);
    if (host) disksByHost.set(host, (disksByHost.get(host) ?? new Set<string>()).add(id));
  }
  return [...disksByHost].map(([host, disks]) => ({
    type: 'host.purging',
    stream: hostStream(host),
    data: { name: host.name, disks: [...disks] },
  }));
}

const sharesStorage = ({ liveness, profile }: Host): boolean =>
  liveness === 'up' && !!profile?.features.includes('shared-storage');

function lostFiles(cluster: Cluster, facts: readonly ClusterFact[]): HostFile[] {
  const latest = new Map<string, Instance>();
  const passedOn = facts.flatMap(({ type, stream, data }) =>
    type === 'instance.created' && data.status.inherited
      ? diskFilesOf({ id: idOf(stream), spec: data.spec, ...UNPLACED, ...data.status })
      : [],
  );
  return facts.filter(isStep).flatMap((fact) => {
    const before = latest.get(fact.stream) ?? cluster.instances.get(idOf(fact.stream));
    if (!before || !mayLoseFiles(before, fact)) return [];
    const instance = instanceAfter(before, fact);
    latest.set(fact.stream, instance);
    const kept = new Set([...filesOf(instance), ...passedOn].map(({ id }) => id));
    return filesOf(before).filter(({ id }) => !kept.has(id));
  });
}
