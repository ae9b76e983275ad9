// The two ways to reach the snapshots inside a set of qcow2 disks: through the QEMU that has them open, or qemu-img.
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { Failure } from '#libs/runtime';
import type { Jail } from '../../system/jail';
import { fileNodeOf } from '../disk-arguments';
import { DiskInUse, onDisk } from '../qemu-img';

export type LiveGuest = Readonly<{
  qmp(execute: string, args: Record<string, unknown>): Promise<unknown>;
  frozen<T>(work: () => Promise<T>): Promise<T>;
}>;

export interface SnapshotStore {
  /** The paths of the disks. */
  readonly disks: readonly string[];
  has(disk: string, tag: string): Promise<boolean>;
  /** If it fails, some of the disks may have the tag. */
  takeAll(tag: string): Promise<void>;
  delete(disk: string, tag: string): Promise<void>;
}

const imageSchema = z.object({ snapshots: z.array(z.object({ id: z.string(), name: z.string() })).default([]) });
const nodesSchema = z.array(z.object({ 'node-name': z.string(), image: imageSchema }));

type BlockNode = z.infer<typeof nodesSchema>[number];

const LOCK_TRIES = 20;
const LOCK_RETRY_MS = 100;

/** The qemu-img of an agent that was killed may still be finishing. */
async function onceUnlocked(jail: Jail, args: readonly string[], disk: string): Promise<string> {
  for (let tries = 1; ; tries++) {
    try {
      return await onDisk(jail, args, disk);
    } catch (error) {
      if (!(error instanceof DiskInUse) || tries === LOCK_TRIES) throw error;
      await sleep(LOCK_RETRY_MS);
    }
  }
}

export class StoppedDisks implements SnapshotStore {
  constructor(
    readonly disks: readonly string[],
    private readonly jail: Jail,
  ) {}

  async has(disk: string, tag: string): Promise<boolean> {
    return (await this.idOf(disk, tag)) !== undefined;
  }

  async takeAll(tag: string): Promise<void> {
    for (const disk of this.disks) await onceUnlocked(this.jail, ['snapshot', '-c', tag], disk);
  }

  async delete(disk: string, tag: string): Promise<void> {
    await onceUnlocked(this.jail, ['snapshot', '-d', tag], disk);
  }

  /** It goes by id, because qemu-img would take a tag such as `2` for the id of another snapshot. */
  async apply(disk: string, tag: string): Promise<void> {
    const id = await this.idOf(disk, tag);
    if (id === undefined) throw new Failure(`${disk} does not have that snapshot.`);
    await onceUnlocked(this.jail, ['snapshot', '-a', id], disk);
  }

  private async idOf(disk: string, tag: string): Promise<string | undefined> {
    const info = await onceUnlocked(this.jail, ['info', '--output=json'], disk);
    return imageSchema.parse(JSON.parse(info)).snapshots.find(({ name }) => name === tag)?.id;
  }
}

export class LiveDisks implements SnapshotStore {
  constructor(
    readonly disks: readonly string[],
    private readonly guest: LiveGuest,
  ) {}

  async has(disk: string, tag: string): Promise<boolean> {
    return (await this.nodeOf(disk)).image.snapshots.some(({ name }) => name === tag);
  }

  async takeAll(tag: string): Promise<void> {
    const actions: object[] = [];
    for (const disk of this.disks) {
      actions.push({ type: 'blockdev-snapshot-internal-sync', data: await this.argumentsFor(disk, tag) });
    }
    await this.guest.frozen(() => this.guest.qmp('transaction', { actions }));
  }

  async delete(disk: string, tag: string): Promise<void> {
    await this.guest.qmp('blockdev-snapshot-delete-internal-sync', await this.argumentsFor(disk, tag));
  }

  private async argumentsFor(disk: string, tag: string): Promise<Record<string, string>> {
    return { device: (await this.nodeOf(disk))['node-name'], name: tag };
  }

  /** A job may name only some of a guest's disks, so a disk's place in the job does not say which node it is. */
  private async nodeOf(disk: string): Promise<BlockNode> {
    const nodes = nodesSchema.parse(await this.guest.qmp('query-named-block-nodes', { flat: true }));
    const names = nodes.map((node) => node['node-name']);
    const found = nodes.find((node) => names.includes(fileNodeOf(node['node-name'], disk)));
    if (!found) throw new Failure(`The guest does not have ${disk} open. Stop it, and try again.`);
    return found;
  }
}
