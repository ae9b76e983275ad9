// The two ways to reach the snapshots of a set of disks: through the QEMU that has them open, or through their pools.
import { z } from 'zod';
import { Failure } from '#libs/runtime';
import type { FileAccess } from '../../system/send-file';
import { fileNodeOf } from '../disk-arguments';
import type { Disk } from '../pools';
import { imageInfoSchema } from '../qemu-img';

export type LiveGuest = Readonly<{
  qmp(execute: string, args: Record<string, unknown>): Promise<unknown>;
  /** Gives the name under which QEMU can open a file, until the job ends. It opens it with just this access. */
  pass(path: string, access: FileAccess): Promise<string>;
  frozen<T>(work: () => Promise<T>): Promise<T>;
}>;

export interface SnapshotStore {
  readonly disks: readonly Disk[];
  has(disk: Disk, tag: string): Promise<boolean>;
  /** If it fails, some of the disks may have the tag. */
  takeAll(tag: string): Promise<void>;
  delete(disk: Disk, tag: string): Promise<void>;
}

const nodesSchema = z.array(z.object({ 'node-name': z.string(), image: imageInfoSchema }));

type BlockNode = z.infer<typeof nodesSchema>[number];

export const stoppedDisks = (disks: readonly Disk[]): SnapshotStore => ({
  disks,
  has: (disk, tag) => disk.hasSnapshot(tag),
  takeAll: async (tag) => {
    for (const disk of disks) await disk.takeSnapshot(tag);
  },
  delete: (disk, tag) => disk.deleteSnapshot(tag),
});

export class LiveDisks implements SnapshotStore {
  constructor(
    readonly disks: readonly Disk[],
    private readonly guest: LiveGuest,
  ) {}

  async has(disk: Disk, tag: string): Promise<boolean> {
    return (await this.nodeOf(disk)).image.snapshots.some(({ name }) => name === tag);
  }

  async takeAll(tag: string): Promise<void> {
    const actions: object[] = [];
    for (const disk of this.disks) {
      actions.push({ type: 'blockdev-snapshot-internal-sync', data: await this.argumentsFor(disk, tag) });
    }
    await this.guest.frozen(() => this.guest.qmp('transaction', { actions }));
  }

  async delete(disk: Disk, tag: string): Promise<void> {
    await this.guest.qmp('blockdev-snapshot-delete-internal-sync', await this.argumentsFor(disk, tag));
  }

  private async argumentsFor(disk: Disk, tag: string): Promise<Record<string, string>> {
    return { device: (await this.nodeOf(disk))['node-name'], name: tag };
  }

  /** A job may name only some of a guest's disks, so a disk's place in the job does not say which node it is. */
  private async nodeOf({ location }: Disk): Promise<BlockNode> {
    const nodes = nodesSchema.parse(await this.guest.qmp('query-named-block-nodes', { flat: true }));
    const names = nodes.map((node) => node['node-name']);
    const found = nodes.find((node) => names.includes(fileNodeOf(node['node-name'], location)));
    if (!found) throw new Failure(`The guest does not have ${location} open. Stop it, and try again.`);
    return found;
  }
}
