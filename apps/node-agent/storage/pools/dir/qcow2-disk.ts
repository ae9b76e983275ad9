import { basename, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Failure, messageOf, orIfAbsent } from '#libs/runtime';
import { files } from '../../../system/files';
import type { Jail, PassFile } from '../../../system/jail';
import { fileNodeOf } from '../../disk-arguments';
import { DiskInUse } from '../../locks';
import { backingAt, diskArgument, imageInfoSchema, qemuImg, virtualBytesOf } from '../../qemu-img';
import { exists, makeOnce } from '../../temp-files';
import type { Disk } from '../pool';
import { freeBytesIn } from './free-space';

const LOCK_TRIES = 20;
const LOCK_RETRY_MS = 100;

/** An overlay on its image, with its snapshots inside it. */
export class Qcow2Disk implements Disk {
  constructor(
    readonly location: string,
    readonly isShared: boolean,
    private readonly jail: Jail,
  ) {}

  exists(): Promise<boolean> {
    return exists(this.location);
  }

  create(bytes: number, image: string | null): Promise<void> {
    // With -u the image is only named in the header, and not opened.
    const backing = image === null ? [] : ['-u', '-F', 'qcow2', '-b', image];
    return makeOnce(this.location, (temp) =>
      qemuImg(this.jail, (pass) => ['create', '-q', '-f', 'qcow2', ...backing, pass(temp, 'create'), String(bytes)]),
    );
  }

  async grow(bytes: number): Promise<void> {
    if (bytes <= (await virtualBytesOf(this.location))) return;
    await qemuImg(this.jail, (pass) => ['resize', '-q', this.asArgument(null, pass), String(bytes)]);
  }

  async remove(): Promise<void> {
    const [folder, id] = [dirname(this.location), basename(this.location, '.qcow2')];
    if ((await this.exists()) && (await this.isInUse()))
      throw new Failure(`The disk ${id} is in use by another process.`);
    for (const name of await orIfAbsent([], files.list(folder))) {
      if (name.startsWith(`${id}.`)) await files.remove(join(folder, name));
    }
  }

  freeBytes(): Promise<number> {
    return freeBytesIn(dirname(this.location));
  }

  blockdev(node: string, image: string | null, pass: PassFile): object {
    const file = {
      driver: 'file',
      'node-name': fileNodeOf(node, this.location),
      filename: pass(this.location, 'write'),
      discard: 'unmap',
      // The host's cache would accept a write that the server refuses later, when it can no longer be tried again.
      cache: { direct: this.isShared },
      // A thread that is killed lets go of the file, and of its lock, and leaves its write queued with nothing to stop
      // it. The kernel's own requests hold the file until they end, so NFS finds that lock lost, and drops them.
      aio: this.isShared ? 'native' : 'threads',
    };
    const backing = backingAt(image && pass(image, 'read'));
    return { driver: 'qcow2', 'node-name': node, discard: 'unmap', file, backing };
  }

  asArgument(image: string | null, pass: PassFile): string {
    return diskArgument(pass(this.location, 'write'), image && pass(image, 'read'));
  }

  async hasSnapshot(tag: string): Promise<boolean> {
    return (await this.snapshotId(tag)) !== undefined;
  }

  async takeSnapshot(tag: string): Promise<void> {
    await this.run(['snapshot', '-c', tag]);
  }

  /** It goes by id, because qemu-img would take a tag such as `2` for the id of another snapshot. */
  async applySnapshot(tag: string): Promise<void> {
    const id = await this.snapshotId(tag);
    if (id === undefined) throw new Failure(`${this.location} does not have that snapshot.`);
    await this.run(['snapshot', '-a', id]);
  }

  async deleteSnapshot(tag: string): Promise<void> {
    await this.run(['snapshot', '-d', tag]);
  }

  private async snapshotId(tag: string): Promise<string | undefined> {
    const info: unknown = JSON.parse(await this.run(['info', '--output=json']));
    return imageInfoSchema.parse(info).snapshots.find(({ name }) => name === tag)?.id;
  }

  /** A damaged disk is not in use. Of one that qemu-img never got to see, nothing is known. */
  private isInUse(): Promise<boolean> {
    return this.run(['info'], 1).then(
      () => false,
      (error: unknown) => {
        if (messageOf(error).startsWith('qemu-img failed: jail: ')) throw error;
        return error instanceof DiskInUse;
      },
    );
  }

  /** Runs qemu-img on the disk, without its image. That of an agent that was killed may still hold the lock. */
  private run(args: readonly string[], tries = LOCK_TRIES): Promise<string> {
    return qemuImg(this.jail, (pass) => [...args, this.asArgument(null, pass)]).catch(async (error: unknown) => {
      if (!(error instanceof DiskInUse) || tries === 1) throw error;
      await sleep(LOCK_RETRY_MS);
      return this.run(args, tries - 1);
    });
  }
}
