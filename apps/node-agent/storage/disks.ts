import type { DiskRef, DiskSpec, RunSpec } from '#libs/control';
import { MIB } from '#libs/disk-image';
import type { Jail } from '#libs/jail';
import { Failure } from '#libs/runtime';
import { notYetWhole, PartialMark } from './feeds/partial-mark';
import type { Images } from './images/images';
import { awaitNoClients, awaitUnlocked } from './locks';
import type { Disk, Pool } from './pools';
import { withProgress } from './progress';
import { virtualBytesOf } from './qemu-img';
import { SideFiles } from './side-files';
import { StateFileSet } from './state-files/state-file-set';

export const bytesOf = ({ sizeMiB }: DiskSpec): number => (sizeMiB ?? 0) * MIB;

export function rootOf<Spec>({ disks: [root] }: Readonly<{ disks: readonly Spec[] }>): Spec {
  if (!root) throw new Failure('A QEMU guest needs an image and a root disk.');
  return root;
}

/** Whether a migration's target has a disk of its own for this one, and does not share it with the source. */
export const isCopiedIn = ({ incoming, disks }: RunSpec, disk: DiskSpec): boolean =>
  incoming?.copyDisks === true && (disk.copyOf !== undefined || !disks.some(({ copyOf }) => copyOf));

export async function requireDisk(disk: Disk): Promise<void> {
  if (!(await disk.exists())) throw new Failure(`Its disk is missing: ${disk.location}`);
}

/** New work is refused, with the cause. Work that has begun waits, since it may not be safe to leave half done. */
export function requireWorking({ fault }: Pool): void {
  if (fault) throw new Failure(`On this host, ${fault}.`);
}

/** Finds and makes the disks that orders name. Starts and jobs share it. */
export class Disks {
  constructor(
    private readonly pools: Readonly<{ get(name: string): Pool | undefined; filesOf(pool: Pool): Pool }>,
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

  partialMarkOf(ref: DiskRef): PartialMark {
    return new PartialMark(this.poolOf(ref), ref);
  }

  stateFilesOf(root: DiskRef): StateFileSet {
    return new StateFileSet(this.poolOf(root), root, this.images, this.jail);
  }

  /** A pool's `fault` may be seconds old, and older than the host's knowledge of what its shared folder must hold. */
  async refresh(specs: readonly Pick<DiskRef, 'storage'>[]): Promise<void> {
    const pools = specs.map((spec) => this.poolOf(spec));
    for (const pool of new Set([...pools, ...pools.map((each) => this.pools.filesOf(each))])) await pool.refresh();
  }

  /** For what must not wait for a pool that is known to hang. */
  async refreshWorking(specs: readonly Pick<DiskRef, 'storage'>[]): Promise<void> {
    for (const spec of specs) requireWorking(this.poolOf(spec));
    await this.refresh(specs);
  }

  /** Resolves once no process has the lock on these disks or on the UEFI variables beside them, or has them open in Ceph. */
  async awaitUnlocked(owner: Pick<RunSpec, 'disks'>, signal: AbortSignal, onLocked: () => void): Promise<void> {
    const paths = await Promise.all(owner.disks.map((disk) => this.diskOf(disk).lockedFiles()));
    await awaitUnlocked([...paths.flat(), this.stateFilesOf(rootOf(owner)).variables.path], signal, onLocked);
    for (const spec of owner.disks) {
      for (const id of [spec.id, ...(spec.formerly ?? [])])
        await awaitNoClients(this.diskOf({ ...spec, id }), signal, onLocked);
    }
  }

  /** A host that died may still hold the lock on a shared disk. The job's deadline bounds the wait. */
  async outwaitOtherHosts(job: Pick<RunSpec, 'disks'>, signal: AbortSignal): Promise<void> {
    const shared = job.disks.map((disk) => this.diskOf(disk)).filter(({ isShared }) => isShared);
    if (shared.length === 0) return;
    let doing = 'working on a disk';
    const waiting = this.awaitUnlocked(job, signal, () => (doing = 'waiting for the lock on its disk'));
    const paths = shared.map(({ location }) => location);
    await withProgress(paths, () => ({ doing, doneBytes: 0, totalBytes: null }), waiting).catch((error: unknown) => {
      // A job that is cancelled goes on, to undo what an earlier agent did of it.
      if (!signal.aborted) throw error;
    });
  }

  /** All that has to come before anything opens these disks. One that is partly restored is only for who `canFill` it. */
  async reach(specs: readonly DiskSpec[], { canFill }: { canFill?: boolean | undefined } = {}): Promise<void> {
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
      if (!(canFill && spec.behind) && (await this.partialMarkOf(spec).exists())) throw notYetWhole(spec);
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
    if (spec.behind) await this.partialMarkOf(spec).put();
    await this.diskOf(spec).create(bytes, image, signal);
  }

  /** Deletes a disk, or saved memory, with all its files. Rejects while any process has the disk open. */
  async remove(ref: DiskRef): Promise<void> {
    await this.diskOf(ref).remove();
    await this.sideFilesOf(ref).remove();
  }
}
