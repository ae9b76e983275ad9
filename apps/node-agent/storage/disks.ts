import type { DiskRef, DiskSpec } from '#libs/control';
import { MIB } from '#libs/disk-image';
import { Failure } from '#libs/runtime';
import type { Jail } from '../system/jail';
import type { Images, ImageUser } from './images/images';
import type { Disk, Pool } from './pools';
import { virtualBytesOf } from './qemu-img';
import { SideFiles } from './side-files';
import { UefiVariables } from './uefi-variables';

export const bytesOf = ({ sizeMiB }: DiskSpec): number => (sizeMiB ?? 0) * MIB;

export function rootOf<Spec>({ disks: [root] }: Readonly<{ disks: readonly Spec[] }>): Spec {
  if (!root) throw new Failure('A QEMU guest needs an image and a root disk.');
  return root;
}

export async function requireDisk(disk: Disk): Promise<void> {
  if (!(await disk.exists())) throw new Failure(`Its disk is missing: ${disk.location}`);
}

/** Finds and makes the disks that orders name. Starts and jobs share it. */
export class Disks {
  constructor(
    private readonly pools: Readonly<{ get(name: string): Pool | undefined }>,
    readonly images: Images,
    readonly jail: Jail,
  ) {}

  poolOf({ storage }: Pick<DiskRef, 'storage'>): Pool {
    const pool = this.pools.get(storage);
    if (!pool) throw new Failure(`Its disk is on ${storage} storage, and this host has none.`);
    return pool;
  }

  diskOf(ref: DiskRef): Disk {
    return this.poolOf(ref).disk(ref);
  }

  sideFilesOf(ref: DiskRef): SideFiles {
    return new SideFiles(this.poolOf(ref), ref.id);
  }

  variablesOf(root: DiskRef): UefiVariables {
    return new UefiVariables(this.poolOf(root).fileOf(root.id, 'vars'), this.jail);
  }

  /** A pool's `fault` may be seconds old, and older than the host's knowledge of what its shared folder must hold. */
  async refresh(specs: readonly Pick<DiskRef, 'storage'>[]): Promise<void> {
    for (const pool of new Set(specs.map((spec) => this.poolOf(spec)))) await pool.refresh();
  }

  /** All that has to come before anything opens these disks. */
  async reach(specs: readonly DiskSpec[]): Promise<void> {
    await this.refresh(specs);
    for (const spec of specs) {
      const disk = this.diskOf(spec);
      if (spec.barred?.length) await disk.bar(spec.barred);
      for (const id of spec.formerly ?? []) {
        if (await disk.exists()) break;
        // The disk goes last, so that one which has its new id has its files too.
        await this.sideFilesOf(spec).renameFrom(id);
        await disk.renameFrom(id);
      }
    }
  }

  /** Makes it, unless it is there or ought to be. */
  async ensure(spec: DiskSpec, signal: AbortSignal): Promise<void> {
    if (spec.exists) return requireDisk(this.diskOf(spec));
    if (!(await this.diskOf(spec).exists())) await this.create(spec, signal);
  }

  async create(spec: DiskSpec, signal: AbortSignal): Promise<void> {
    const image = await this.images.fetch(spec, signal);
    const bytes = Math.max(bytesOf(spec), image === null ? 0 : await virtualBytesOf(image));
    if (bytes === 0) throw new Failure(`The disk ${spec.name} has neither an image nor a size.`);
    await this.diskOf(spec).create(bytes, image, signal);
  }

  ensureVariables(root: DiskRef, source: ImageUser, signal: AbortSignal): Promise<void> {
    return this.images.holding([source], () => this.variablesOf(root).ensure(() => this.images.fetch(source, signal)));
  }

  /** Deletes a disk, or saved memory, with all its files. Rejects while any process has the disk open. */
  async remove(ref: DiskRef): Promise<void> {
    await this.diskOf(ref).remove();
    await this.sideFilesOf(ref).remove();
  }
}
