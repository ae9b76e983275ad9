// No decider orders a file deleted. A file is purged when, and only when, its instance stops having it.
import type { Cluster } from '../cluster';
import { idOf, kindOf } from '../entity';
import type { ClusterFact } from '../events';
import { hostStream } from '../host/find';
import { after, type StepFact } from '../instance/events';
import type { Instance } from '../instance/instance';
import { filesOf } from './files';

const isStep = (fact: ClusterFact): fact is StepFact =>
  kindOf(fact.stream) === 'instance' && fact.type !== 'instance.created';

/** Most steps are of instances that have nothing but their disks, and keep those. */
const mayLoseFiles = ({ memory, migration, remnants, run }: Instance, { type }: StepFact): boolean =>
  type === 'instance.destroyed' || !!memory || !!migration || remnants.length > 0 || run?.saveAttempt !== undefined;

/** The orders to delete whatever these facts leave without an owner. */
export function purgesFor(cluster: Cluster, facts: readonly ClusterFact[]): ClusterFact[] {
  const latest = new Map<string, Instance>();
  const disksByHost = new Map<string, string[]>();
  for (const fact of facts.filter(isStep)) {
    const before = latest.get(fact.stream) ?? cluster.instances.get(idOf(fact.stream));
    if (!before || !mayLoseFiles(before, fact)) continue;
    const instance = after(before, fact);
    latest.set(fact.stream, instance);
    const kept = new Set(filesOf(instance).map(({ id }) => id));
    for (const { host, id } of filesOf(before)) {
      if (kept.has(id)) continue;
      if (!disksByHost.get(host)?.push(id)) disksByHost.set(host, [id]);
    }
  }
  if (disksByHost.size === 0) return [];
  const removed = new Set(facts.flatMap(({ type, stream }) => (type === 'host.removed' ? stream : [])));
  return [...disksByHost].flatMap(([name, disks]) =>
    cluster.hosts
      .named(name)
      .map((host): ClusterFact => ({ type: 'host.purging', stream: hostStream(host), data: { name, disks } }))
      .filter(({ stream }) => !removed.has(stream)),
  );
}
