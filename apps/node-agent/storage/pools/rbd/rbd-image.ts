// One RBD image, and the steps on it that are safe to repeat.
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { DiskInUse } from '../../locks';
import type { Snapshot } from '../pool';
import { type CallOptions, type CephClient, ERRNO, hasErrno, type LongWork, unlessAbsent } from './ceph-client';

/** They are spelt out, since a cluster's defaults may differ. `fast-diff` tells sizes and changes without reading. */
const FEATURES = '--image-feature=layering,exclusive-lock,object-map,fast-diff,deep-flatten';

/** A rename that is still under way after this long was cut short. */
const RENAME_MS = 2000;
const IN_USE_LOOKS = 3;
const IN_USE_POLL_MS = 150;

const infoSchema = z.object({ id: z.string(), size: z.number(), parent: z.object({}).optional() });
const statusSchema = z.object({ watchers: z.array(z.object({ address: z.string() })) });
const usageSchema = z.object({ images: z.array(z.object({ snapshot: z.string().optional(), used_size: z.number() })) });
const snapshotsSchema = z.array(z.object({ name: z.string() }));

/** Ceph puts the protocol's version before some addresses. */
export const plainAddress = (address: string): string => address.replace(/^(v1|v2|any):/, '');

const inUse = (): DiskInUse => new DiskInUse('Its disk is in use by another process, which has it open in Ceph.');

/** The images of one project. */
export class Namespace {
  readonly spec: string;

  constructor(
    readonly ceph: CephClient,
    readonly name: string,
  ) {
    this.spec = `${ceph.order.pool}/${name}`;
  }

  image(name: string): RbdImage {
    return new RbdImage(this, name);
  }

  /**
   * This alone says which images exist: after half a rename, one also opens under a name that is not here. One that is
   * half removed is still here, but no longer opens.
   */
  async list(): Promise<string[]> {
    return (await unlessAbsent(this.ceph.json(z.array(z.string()), 'rbd', ['ls', this.spec]))) ?? [];
  }

  async ensure(): Promise<void> {
    await this.ceph.run('rbd', ['namespace', 'create', this.spec]).catch((error: unknown) => {
      if (!hasErrno(error, ERRNO.exists)) throw error;
    });
  }
}

export class RbdImage {
  readonly spec: string;
  private readonly ceph: CephClient;

  constructor(
    readonly namespace: Namespace,
    readonly name: string,
  ) {
    this.spec = `${namespace.spec}/${name}`;
    this.ceph = namespace.ceph;
  }

  /** `id` is what Ceph knows it by, and `size` is in bytes. */
  info(): Promise<z.infer<typeof infoSchema>> {
    return this.ceph.json(infoSchema, 'rbd', ['info', this.spec]);
  }

  /** The clients that have it open to write. One that dies is listed for 30 s more, unless it is blocklisted. */
  async watchers(): Promise<string[]> {
    const status = await unlessAbsent(this.ceph.json(statusSchema, 'rbd', ['status', this.spec]));
    return (status?.watchers ?? []).map(({ address }) => plainAddress(address));
  }

  /** An `rbd` command of another host is a client too, but only for a moment. */
  async requireUnused(): Promise<void> {
    for (let look = 1; (await this.watchers()).length > 0; look++) {
      if (look === IN_USE_LOOKS) throw inUse();
      await sleep(IN_USE_POLL_MS);
    }
  }

  async createBare(bytes: number): Promise<void> {
    await this.rbd(['create', `--size=${bytes}B`, FEATURES, this.spec]);
  }

  async create(bytes: number): Promise<void> {
    await this.createBare(bytes);
    await this.allowTakeOver();
  }

  /**
   * Lets a client take the lock of one that died without blocklisting it, here and in clones. A QEMU may not blocklist.
   * And Ceph would make an entry of an hour, which a fence could not make last longer.
   */
  allowTakeOver(): Promise<void> {
    return this.setNote('conf_rbd_blocklist_on_break_lock', 'false');
  }

  async cloneFrom(parent: RbdImage, tag: string): Promise<void> {
    await this.rbd(['clone', '--rbd_default_clone_format=2', FEATURES, `${parent.spec}@${tag}`, this.spec]);
  }

  async resize(bytes: number, options?: CallOptions): Promise<void> {
    await this.rbd(['resize', '--allow-shrink', `--size=${bytes}B`, this.spec], options);
  }

  async grow(bytes: number): Promise<void> {
    if ((await this.info()).size < bytes) await this.rbd(['resize', `--size=${bytes}B`, this.spec]);
  }

  /** Its metadata, of which a clone starts with a copy. */
  async notes(): Promise<Partial<Record<string, string>>> {
    const text = await this.ceph.query('rbd', ['image-meta', 'list', '--format=json', this.spec]);
    return z.record(z.string(), z.string()).parse(JSON.parse(text.trim() || '{}'));
  }

  async setNote(key: string, value: string): Promise<void> {
    await this.rbd(['image-meta', 'set', this.spec, key, value]);
  }

  async tags(): Promise<string[]> {
    return (await this.ceph.json(snapshotsSchema, 'rbd', ['snap', 'ls', this.spec])).map(({ name }) => name);
  }

  async snapshots(): Promise<Snapshot[]> {
    const { images } = await this.ceph.json(usageSchema, 'rbd', ['du', this.spec]);
    return images.flatMap(({ snapshot, used_size }) => (snapshot ? { tag: snapshot, bytes: used_size } : []));
  }

  async usedBytes(): Promise<number> {
    const { images } = await this.ceph.json(usageSchema, 'rbd', ['du', this.spec]);
    return images.reduce((sum, { used_size }) => sum + used_size, 0);
  }

  async takeSnapshot(tag: string): Promise<void> {
    await this.rbd(['snap', 'create', `${this.spec}@${tag}`]).catch((error: unknown) => {
      if (!hasErrno(error, ERRNO.exists)) throw error;
    });
  }

  /** Ceph keeps one that has clones out of sight, until the last of them goes. */
  async deleteSnapshot(tag: string, long: LongWork): Promise<void> {
    await unlessAbsent(this.rbd(['snap', 'rm', `${this.spec}@${tag}`], { long }));
  }

  async hasClones(): Promise<boolean> {
    const children = await unlessAbsent(this.ceph.json(z.array(z.unknown()), 'rbd', ['children', '--all', this.spec]));
    return (children ?? []).length > 0;
  }

  /** One that has clones waits in Ceph's trash, and goes with the last of them. */
  async remove(location = this.spec): Promise<void> {
    await this.requireUnused();
    const bytes = (await unlessAbsent(this.info()))?.size ?? 0;
    const long = { location, doing: 'deleting a disk', bytes };
    await unlessAbsent(this.rbd(['snap', 'purge', this.spec], { long }));
    const removing = this.rbd(['rm', '--rbd_move_parent_to_trash_on_remove=true', this.spec], { long });
    await unlessAbsent(removing).catch((error: unknown) => {
      throw hasErrno(error, ERRNO.busy) ? inUse() : error;
    });
  }

  /** Does nothing if there is an image of that name already. */
  async renameTo(target: RbdImage): Promise<void> {
    const rename = (): Promise<string> => this.rbd(['rename', this.spec, target.spec]);
    const isThere = async (): Promise<boolean> => (await this.namespace.list()).includes(target.name);
    try {
      await rename();
    } catch (error) {
      if (await isThere()) return;
      if (!hasErrno(error, ERRNO.exists)) throw error;
      await sleep(RENAME_MS);
      if (await isThere()) return;
      // A rename takes the new name with this object, and only then changes the list. The last one got no further.
      const { pool } = this.ceph.order;
      await this.ceph.run('rados', [
        `--pool=${pool}`,
        `--namespace=${this.namespace.name}`,
        'rm',
        `rbd_id.${target.name}`,
      ]);
      await rename();
    }
  }

  rbd(args: readonly string[], options?: CallOptions): Promise<string> {
    return this.ceph.run('rbd', args, options);
  }
}
