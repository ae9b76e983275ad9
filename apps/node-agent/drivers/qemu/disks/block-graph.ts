// The block nodes of a QEMU that runs, and the devices on top of them. Snapshots and moves change which node a device
// has, and the devices of 0.1.0 have no ids, so a disk's device is known by its serial number, which is the disk's name.
import { randomBytes } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { z } from 'zod';
import { Failure } from '#libs/runtime';
import type { LiveGuest, Opening, Pass } from '../../../storage';
import { CommandRefused } from '../../../system/json-socket';

export type Qmp = Pick<LiveGuest, 'qmp'>;

/** `path` is its place in QEMU's tree of objects. */
export type DiskDevice = Readonly<{ path: string; node: string; bytes: number }>;

/** QEMU names a virtio disk by a part of its device. */
const BACKEND = /\/virtio-backend$/;

const blocksSchema = z.array(
  z.object({
    qdev: z.string().optional(),
    removable: z.boolean(),
    inserted: z
      .object({
        'node-name': z.string(),
        image: z.object({ 'virtual-size': z.number() }),
      })
      .optional(),
  }),
);

const graphSchema = z.object({
  nodes: z.array(z.object({ id: z.number(), type: z.string(), name: z.string() })),
  edges: z.array(z.object({ parent: z.number(), child: z.number() })),
});

export const newNodeName = (): string => `d${randomBytes(4).toString('hex')}`;

export function unlessRefused(error: unknown): undefined {
  if (!(error instanceof CommandRefused)) throw error;
}

/** By the names of their disks. */
export async function diskDevices({ qmp }: Qmp): Promise<Map<string, DiskDevice>> {
  const devices = new Map<string, DiskDevice>();
  for (const { qdev, removable, inserted } of blocksSchema.parse(await qmp('query-block', {}))) {
    if (!qdev || removable || !inserted) continue;
    // Flash has no serial number, and the guest may have let go of a disk this instant.
    const name = await qmp('qom-get', { path: qdev, property: 'serial' }).catch(unlessRefused);
    if (typeof name !== 'string' || name === '') continue;
    const [node, bytes] = [inserted['node-name'], inserted.image['virtual-size']];
    devices.set(name, { path: qdev.replace(BACKEND, ''), node, bytes });
  }
  return devices;
}

export async function requireDevice(guest: Qmp, name: string): Promise<DiskDevice> {
  const device = (await diskDevices(guest)).get(name);
  if (!device) throw new Failure(`The guest does not have the disk ${name}.`);
  return device;
}

/** A node and all the named ones below it, each before its children. No other command tells of a node that no device has. */
export async function nodesFrom({ qmp }: Qmp, top: string): Promise<string[]> {
  const { nodes, edges } = graphSchema.parse(await qmp('x-debug-query-block-graph', {}));
  const ids = new Set(nodes.filter(({ type, name }) => type === 'block-driver' && name === top).map(({ id }) => id));
  for (const id of ids) for (const edge of edges) if (edge.parent === id) ids.add(edge.child);
  const names = new Map(nodes.map(({ id, name }) => [id, name]));
  return [...ids].flatMap((id) => names.get(id) ?? []).filter((name) => !name.startsWith('#'));
}

/**
 * Says whether all are gone. QEMU refuses to delete one that is in use, as it is for a moment after its device has gone,
 * and one that goes by itself with its parent.
 */
export async function closeNodes({ qmp }: Qmp, names: readonly string[]): Promise<boolean> {
  for (const name of names) await qmp('blockdev-del', { 'node-name': name }).catch(unlessRefused);
  const { nodes } = graphSchema.parse(await qmp('x-debug-query-block-graph', {}));
  return !nodes.some(({ type, name }) => type === 'block-driver' && names.includes(name));
}

/** QEMU reads no secret from a passed descriptor, so that goes over the monitor. It stays only while the node opens. */
export async function openNode(guest: LiveGuest, open: (pass: Pass) => Promise<Opening>): Promise<void> {
  const paths = new Map<unknown, string>();
  const { objects, blockdev } = await open(async (path, access) => {
    const name = await guest.pass(path, access === 'read' ? 'read' : 'write');
    paths.set(name, path);
    return name;
  });
  try {
    for (const object of objects) {
      const { file, ...rest } = object;
      const path = paths.get(file);
      await guest.qmp('object-add', path === undefined ? object : { ...rest, data: await readFile(path, 'utf8') });
    }
    await guest.qmp('blockdev-add', blockdev);
  } finally {
    for (const { id } of objects) await guest.qmp('object-del', { id }).catch(unlessRefused);
  }
}
