import type { InventoryRow, InventoryView } from '#libs/contract';
import { type Cluster, groupOf } from '#libs/domain';

type Columns = { readonly [Field in keyof InventoryRow]: InventoryRow[Field][] };

/** It goes through the instances once, since most of its time goes on fetching them from memory. */
export function inventoryView(cluster: Cluster, project: string | undefined, since = 0): InventoryView {
  const all: Columns = {
    id: [],
    name: [],
    project: [],
    state: [],
    host: [],
    cores: [],
    memoryMiB: [],
    driver: [],
    group: [],
    labels: [],
  };
  for (const instance of cluster.instances.values()) {
    if (instance.position <= since || (project !== undefined && instance.project !== project)) continue;
    const { spec } = instance;
    all.id.push(instance.id);
    all.name.push(spec.name);
    all.project.push(instance.project);
    all.state.push(instance.state);
    all.host.push(instance.run?.host ?? null);
    all.cores.push(spec.cores);
    all.memoryMiB.push(spec.memoryMiB);
    all.driver.push(spec.driver);
    all.group.push(groupOf(cluster, instance)?.name ?? null);
    all.labels.push(spec.labels);
  }
  return { position: cluster.position, instances: all };
}
