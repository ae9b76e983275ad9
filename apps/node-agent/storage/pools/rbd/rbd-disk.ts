import { randomBytes } from 'node:crypto';
import { Failure } from '#libs/runtime';
import { isCheckpointTag } from '../../backups/checkpoint-tags';
import { type LiveGuest, nodeAbove, nodeNamesIn, requireNode } from '../../live-guest';
import type { Opening, Pass } from '../../opening';
import type { Disk, DiskFacts, Snapshot } from '../pool';
import { type BaseImages, DIGEST_NOTE } from './base-images';
import type { Blocklist } from './blocklist';
import { type LongWork, unlessAbsent } from './ceph-client';
import type { QemuAccess } from './qemu-access';
import { RbdCheckpoints } from './rbd-checkpoints';
import { RbdDraft } from './rbd-draft';
import type { RbdImage } from './rbd-image';

export type DiskParts = Readonly<{
  access: QemuAccess;
  bases: BaseImages;
  blocklist: Blocklist;
  freeBytes: () => Promise<number>;
}>;

/** How many clones of clones lead to an image. A read may have to ask each of them. */
const DEPTH_NOTE = 'drover.depth';
export const MAX_DEPTH = 8;

/** Another host may remove a base that has no clone yet. */
const BASE_ATTEMPTS = 3;

/** A disk is the image that is named for its id. Whatever else belongs to it has a name that begins with `ID.`. */
export class RbdDisk implements Disk {
  readonly isShared = true;
  readonly location: string;
  readonly draft: RbdDraft;
  readonly checkpoints: RbdCheckpoints;

  constructor(
    private readonly image: RbdImage,
    private readonly parts: DiskParts,
  ) {
    this.location = image.spec;
    this.checkpoints = new RbdCheckpoints(this, image, parts.access);
    this.draft = new RbdDraft(image, parts.access, (disk) => (disk instanceof RbdDisk ? disk.image : undefined));
  }

  async exists(): Promise<boolean> {
    return this.draft.isPublished(await this.image.namespace.list());
  }

  async describe(): Promise<DiskFacts | undefined> {
    const { image } = this;
    const info = (await this.exists()) ? await unlessAbsent(image.info()) : undefined;
    if (!info) return undefined;
    // Before the notes, since to read those is to be a client.
    const inUse = (await image.watchers()).length > 0;
    return { bytes: info.size, digest: (await image.notes())[DIGEST_NOTE] ?? null, inUse };
  }

  async create(bytes: number, file: string | null, signal?: AbortSignal): Promise<void> {
    await this.image.namespace.ensure();
    await this.make(async (scratch) => {
      if (file === null) return scratch.create(bytes);
      await this.cloneBase(scratch, file, signal);
      await scratch.grow(bytes);
    });
  }

  async grow(bytes: number): Promise<void> {
    if ((await this.image.info()).size >= bytes) return;
    await this.image.requireUnused();
    await this.image.grow(bytes);
  }

  async remove(): Promise<void> {
    const { namespace, name: id } = this.image;
    const names = await namespace.list();
    // In this order the image goes before the marker that says it is a draft.
    const own = names.filter((name) => name === id || name.startsWith(`${id}.`)).sort();
    for (const name of own) await namespace.image(name).remove(this.location);
    await this.parts.bases.removeUnused(namespace, names);
  }

  async renameFrom(id: string): Promise<void> {
    const former = new RbdDisk(this.image.namespace.image(id), this.parts);
    if (!(await former.exists())) return;
    await former.image.requireUnused();
    await former.image.renameTo(this.image);
  }

  freeBytes(): Promise<number> {
    return this.parts.freeBytes();
  }

  bar(clients: readonly string[]): Promise<void> {
    return this.parts.blocklist.bar(clients, this.image);
  }

  clients(): Promise<string[]> {
    return this.image.watchers();
  }

  lockedFiles(): Promise<string[]> {
    return Promise.resolve([]);
  }

  open(node: string, _image: string | null, pass: Pass): Promise<Opening> {
    return this.parts.access.open(this.image, node, pass);
  }

  async nodeIn(guest: LiveGuest): Promise<string | undefined> {
    return nodeAbove(await nodeNamesIn(guest), this.location);
  }

  /** Checkpoints are left out, and what they hold counts for the snapshot after them. */
  async snapshots(): Promise<Snapshot[]> {
    const snapshots: Snapshot[] = [];
    let bytes = 0;
    for (const { tag, bytes: own } of await this.image.snapshots()) {
      bytes += own;
      if (isCheckpointTag(tag)) continue;
      snapshots.push({ tag, bytes });
      bytes = 0;
    }
    return snapshots;
  }

  async takeSnapshot(tag: string): Promise<void> {
    await this.image.requireUnused();
    await this.image.takeSnapshot(tag);
  }

  /** A transaction holds back the writes to each disk from its snapshot until the last, so all are of one instant. */
  async stageSnapshot(tag: string, guest: LiveGuest): Promise<object[]> {
    return [{ type: 'blockdev-snapshot-internal-sync', data: { device: await requireNode(this, guest), name: tag } }];
  }

  async applySnapshot(tag: string): Promise<void> {
    await this.image.requireUnused();
    // Ceph's map of objects goes back too, and then no longer tells what has changed since a later snapshot.
    await this.checkpoints.keepOnly(() => false);
    const long = await this.work('reverting a disk');
    await this.image.rbd(['snap', 'rollback', `${this.image.spec}@${tag}`], { long });
  }

  async deleteSnapshot(tag: string): Promise<void> {
    const long = await unlessAbsent(this.work('deleting a snapshot'));
    if (long) await this.image.deleteSnapshot(tag, long);
  }

  async cloneFrom(source: Disk, tag: string): Promise<void> {
    if (!(source instanceof RbdDisk) || source.image.namespace.spec !== this.image.namespace.spec)
      throw new Failure('A clone has to be in the pool and the project of its source.');
    await this.make(async (scratch) => {
      const depth = await source.makeRoomForClone();
      await scratch.cloneFrom(source.image, tag);
      await scratch.setNote(DEPTH_NOTE, String(depth + 1));
    });
  }

  prepareToCopy(): Promise<void> {
    return Promise.resolve();
  }

  /** Builds the image under a name of its own, so that the disk is whole as soon as it exists. */
  private async make(build: (scratch: RbdImage) => Promise<void>): Promise<void> {
    if (await this.exists()) return;
    const { namespace, name } = this.image;
    const scratch = namespace.image(`${name}.new-${randomBytes(4).toString('hex')}`);
    await build(scratch);
    await scratch.renameTo(this.image);
    // Another host was first.
    if ((await namespace.list()).includes(scratch.name)) await scratch.remove();
  }

  private async cloneBase(scratch: RbdImage, file: string, signal: AbortSignal | undefined): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      try {
        const base = await this.parts.bases.ensure(scratch.namespace, { file, location: this.location, signal });
        await scratch.cloneFrom(base.image, base.tag);
        return;
      } catch (error) {
        const isGone = error instanceof Failure && error.message.includes('No such file');
        if (!isGone || attempt === BASE_ATTEMPTS) throw error;
      }
    }
  }

  /** Gives its depth. At the limit it first takes a copy of all that it shares, which works while a guest has it open. */
  private async makeRoomForClone(): Promise<number> {
    const { image } = this;
    const depth = Number((await image.notes())[DEPTH_NOTE] ?? 0);
    if (depth < MAX_DEPTH) return depth;
    if ((await image.info()).parent)
      await image.rbd(['flatten', image.spec], { long: await this.work('flattening a disk') });
    await image.setNote(DEPTH_NOTE, '0');
    return 0;
  }

  private async work(doing: string): Promise<LongWork> {
    return { location: this.location, doing, bytes: (await this.image.info()).size };
  }
}
