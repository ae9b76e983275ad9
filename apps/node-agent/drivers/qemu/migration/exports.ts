// The names under which a migration's target takes the disks that are copied. A name says what the target has already, so
// a source cannot send too little:
//
//   top/NAME   Its disk has all the source's layers but the top.
//   disk/NAME  Its disk may be no more than the image.
//   diskN      The same, by position, which is all that 0.1.0 knows. Only a target that copies every disk has these.
import type { DiskSpec, RunSpec } from '#libs/control';
import { nodesFrom, type Qmp, requireDevice } from '../disks/block-graph';
import type { Monitor } from '../monitor';

/** `bitmap` is one of the node's, which a client may ask about. */
export type DiskExport = Readonly<{ name: string; node: string; isReadOnly?: boolean; bitmap?: string | undefined }>;

/** An export to ask for, and how much of the disk goes there. */
export type Route = Readonly<{ name: string; sync: 'top' | 'full' }>;

/** A layer is two named nodes, its format's and its file's. Those of an image have no names. */
const NODES_PER_LAYER = 2;

export async function topOf(
  monitor: Monitor,
  { name }: DiskSpec,
): Promise<Readonly<{ node: string; hasLayers: boolean }>> {
  const guest: Qmp = { qmp: (execute, args) => monitor.call(execute, args) };
  const { node } = await requireDevice(guest, name);
  return { node, hasLayers: (await nodesFrom(guest, node)).length > NODES_PER_LAYER };
}

export async function exportsOf(monitor: Monitor, { disks }: RunSpec): Promise<DiskExport[]> {
  const copied = disks.some(({ copyOf }) => copyOf) ? disks.filter(({ copyOf }) => copyOf) : disks;
  const served: DiskExport[] = [];
  for (const disk of copied) {
    const { node, hasLayers } = await topOf(monitor, disk);
    const names = [`disk/${disk.name}`];
    if (hasLayers) names.push(`top/${disk.name}`);
    if (copied.length === disks.length) names.push(`disk${disks.indexOf(disk)}`);
    served.push(...names.map((name) => ({ name, node })));
  }
  return served;
}

/**
 * In the order in which to try them. `names` are the disks to copy.
 * Each export that is missing costs seconds, so a guest that may be going to 0.1.0 begins with the name that it knows.
 */
export function routesOf(
  spec: RunSpec,
  disk: DiskSpec,
  hasLayers: boolean,
  names: readonly string[] | undefined,
): Route[] {
  const sync = hasLayers ? 'full' : 'top';
  const copiesAll = spec.disks.every(({ name }) => names?.includes(name) ?? true);
  return [
    ...(hasLayers ? [{ name: `top/${disk.name}`, sync: 'top' } as const] : []),
    ...(names !== undefined || spec.hardware ? [{ name: `disk/${disk.name}`, sync } as const] : []),
    ...(copiesAll ? [{ name: `disk${spec.disks.indexOf(disk)}`, sync } as const] : []),
  ];
}
