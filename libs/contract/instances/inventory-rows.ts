import type { InstanceColumns } from './inventory-shapes';

/** One instance of an inventory. */
export type InventoryRow = { readonly [Field in keyof InstanceColumns]: InstanceColumns[Field][number] };

export function inventoryRows(columns: InstanceColumns): InventoryRow[] {
  const { name, project, state, host, cores, memoryMiB, driver, group, labels } = columns;
  // The compiler cannot see that the lists are of one length.
  return columns.id.map((id, at) => ({
    id,
    name: name[at],
    project: project[at],
    state: state[at],
    host: host[at],
    cores: cores[at],
    memoryMiB: memoryMiB[at],
    driver: driver[at],
    group: group[at],
    labels: labels[at],
  })) as InventoryRow[];
}
