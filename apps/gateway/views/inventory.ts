import type { InstanceBrief, InventoryView } from '#libs/contract';
import { type Cluster, groupOf } from '#libs/domain';

export function inventoryView(cluster: Cluster, project: string | undefined, since = 0): InventoryView {
  const instances: InstanceBrief[] = [];
  for (const instance of cluster.instances.values()) {
    if (instance.position <= since || (project !== undefined && instance.project !== project)) continue;
    const { id, state, run, spec } = instance;
    instances.push({
      id,
      name: spec.name,
      project: instance.project,
      state,
      host: run?.host ?? null,
      cores: spec.cores,
      memoryMiB: spec.memoryMiB,
      driver: spec.driver,
      group: groupOf(cluster, instance)?.name ?? null,
      labels: spec.labels,
    });
  }
  return { position: cluster.position, instances };
}
