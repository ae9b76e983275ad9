import type { Cluster } from '../cluster';
import { refuse } from '../decision';
import { idOf } from '../entity';
import type { ClusterFact } from '../events';
import { hostStream } from '../host/find';
import { aboutInstance } from '../instance/find';
import { hostedStep } from '../instance/hosted';
import { rootDiskOf } from '../instance/instance';
import { destroyed } from '../instance/unhosted';

export const destroyInstance = aboutInstance((instance, _command, cluster) => {
  const { run, goal, spec } = instance;
  if (goal === 'destroyed') return [];
  if (spec.protected) return refuse('conflict', `${spec.name} is protected; turn that off to destroy it`);
  if (!run) return withPurges(cluster, [destroyed(instance)]);
  return [hostedStep(cluster, 'instance.destroying', instance, { goal: 'destroyed', run: { ...run, want: 'gone' } })];
});

/** Adds the orders to delete the disks of every instance that these facts destroy. */
export function withPurges(cluster: Cluster, facts: readonly ClusterFact[]): ClusterFact[] {
  const disksByHost = new Map<string, string[]>();
  for (const { type, stream } of facts) {
    const instance = type === 'instance.destroyed' ? cluster.instances.get(idOf(stream)) : undefined;
    for (const host of instance?.visited ?? []) {
      disksByHost.set(host, [...(disksByHost.get(host) ?? []), rootDiskOf({ id: idOf(stream) })]);
    }
  }
  const purges = [...disksByHost].flatMap(([name, disks]) =>
    cluster.hosts
      .named(name)
      .map((host): ClusterFact => ({ type: 'host.purging', stream: hostStream(host), data: { name, disks } })),
  );
  return [...facts, ...purges];
}
