import { dirname, join } from 'node:path';
import type { DiskSpec, JobOrder, MemoryFile, Progress, Run, RunSpec } from '#libs/control';
import { MIB } from '#libs/disk-image';
import { Failure, messageOf } from '#libs/runtime';
import { files } from '../system/files';
import type { PassFile } from '../system/jail';
import { type Attachment, diskArguments } from './disk-arguments';
import { capture, type UploadBlob } from './images/capture';
import { type ImageOptions, Images, type ImageUser } from './images/images';
import { awaitUnlocked } from './locks';
import { type Disk, openPools, type Pool, type PoolOptions } from './pools';
import { progressOn, withProgress } from './progress';
import { virtualBytesOf } from './qemu-img';
import { LiveDisks, type LiveGuest, stoppedDisks } from './snapshots/snapshot-store';
import { deleteSnapshot, revert, takeSnapshot, WORKING_ROOM_MIB } from './snapshots/snapshots';
import { openFolder } from './temp-files';
import { UefiVariables } from './uefi-variables';

export type StorageOptions = PoolOptions & ImageOptions & Readonly<{ uploadBlob: UploadBlob }>;

const bytesOf = ({ sizeMiB }: DiskSpec): number => (sizeMiB ?? 0) * MIB;

function rootOf({ disks: [root] }: Pick<RunSpec, 'disks'>): DiskSpec {
  if (!root) throw new Failure('A QEMU guest needs an image and a root disk.');
  return root;
}

async function requireDisk(disk: Disk): Promise<void> {
  if (!(await disk.exists())) throw new Failure(`Its disk is missing: ${disk.location}`);
}

/** New work is refused, with the cause. Work that has begun waits, since it may not be safe to leave half done. */
function requireWorking({ fault }: Pool): void {
  if (fault) throw new Failure(`On this host, ${fault}.`);
}

/** All that a host stores for its guests: their disks, the images below those, and the files beside them. */
export class Storage {
  private constructor(
    private readonly options: StorageOptions,
    private readonly pools: ReadonlyMap<string, Pool>,
    private readonly images: Images,
  ) {}

  static async open(options: StorageOptions): Promise<Storage> {
    const images = new Images(join(options.dir, 'images'), options);
    try {
      await openFolder(images.folder);
      return new Storage(options, await openPools(options), images);
    } catch (error) {
      throw new Failure(`Cannot use the folder ${options.dir}: ${messageOf(error)}`);
    }
  }

  /** Why a pool cannot be used, as of the last look at its free space. */
  get fault(): string | undefined {
    return [...this.pools.values()].find(({ fault }) => fault)?.fault;
  }

  async close(): Promise<void> {
    for (const pool of this.pools.values()) await pool.close();
  }

  /** Fetches, makes and grows a run's disks. `args` attach its firmware and its disks. */
  async prepare(
    run: Run,
    signal: AbortSignal,
    pass: PassFile = (path) => path,
  ): Promise<{ args: string[]; consoleLog: string }> {
    const { spec } = run;
    const consoleLog = this.consoleLogOf(run);
    await this.refresh(spec.disks);
    const attachments: Attachment[] = [];
    await this.images.holding(spec.disks, async () => {
      for (const disk of spec.disks) attachments.push(await this.prepareDisk(disk, spec, signal));
    });
    const variables = this.variablesOf(rootOf(spec));
    if (spec.firmware === 'uefi') await this.ensureVariables(variables, { image: spec.variables ?? null }, signal);
    const firmware = spec.firmware === 'uefi' ? variables.qemuArguments(pass) : [];
    return { args: [...firmware, ...diskArguments(attachments, pass)], consoleLog: pass(consoleLog, 'create') };
  }

  /** Resolves once no process has the lock on these disks, or on the UEFI variables beside them. */
  awaitUnlocked(owner: Pick<RunSpec, 'disks'>, signal: AbortSignal, onLocked: () => void): Promise<void> {
    const disks = owner.disks.map((disk) => this.diskOf(disk).location);
    return awaitUnlocked([...disks, this.variablesOf(rootOf(owner)).path], signal, onLocked);
  }

  async pathOfMemory(file: MemoryFile): Promise<string> {
    requireWorking(this.poolOf(file));
    await this.refresh([file]);
    const path = this.poolOf(file).fileOf(file.id, 'memory');
    await files.makeFolder(dirname(path));
    return path;
  }

  consoleLogOf({ spec }: Run): string {
    const root = rootOf(spec);
    for (const disk of spec.disks) requireWorking(this.poolOf(disk));
    return this.poolOf(root).fileOf(root.id, 'console');
  }

  /** That of the runs that booted from this disk, in whichever pool has it. */
  async findConsoleLog(rootDisk: string): Promise<string | undefined> {
    for (const pool of this.pools.values()) {
      requireWorking(pool);
      await pool.refresh();
      if (await pool.disk(rootDisk).exists()) return pool.fileOf(rootDisk, 'console');
    }
    return undefined;
  }

  /** How far any work on these disks, or the download of their images, is. */
  progressOn(disks: readonly DiskSpec[]): Progress | undefined {
    const here = disks.flatMap(({ id, storage }) => this.pools.get(storage)?.disk(id).location ?? []);
    return progressOn([...here, ...this.images.pathsOf(disks)]);
  }

  /** Whether a guest that a full disk paused could go on. */
  async hasSpaceFor({ spec }: Run): Promise<boolean> {
    const free = await Promise.all(spec.disks.map(async ({ storage }) => this.pools.get(storage)?.freeMiB()));
    return free.every((freeMiB = 0) => freeMiB >= WORKING_ROOM_MIB);
  }

  async free(): Promise<{ diskFreeMiB?: number; sharedFreeMiB?: number }> {
    const [local, shared] = [this.pools.get('local'), this.pools.get('shared')];
    const [diskFreeMiB, sharedFreeMiB] = await Promise.all([local?.freeMiB(), shared?.freeMiB()]);
    return { diskFreeMiB, sharedFreeMiB };
  }

  /** Deletes every file of a disk or of saved memory. Rejects while any process has the disk open. */
  async purge(id: string): Promise<void> {
    for (const pool of this.pools.values()) {
      // At a bare mount point the disk would seem to be gone.
      await pool.refresh();
      await pool.disk(id).remove();
    }
  }

  /** Shrinks the image cache, if need be. `live` is every run that has not ended, those that are starting too. */
  evict(live: readonly Run[]): Promise<void> {
    const disks = live.flatMap(({ spec }) => spec.disks);
    const pools = [...this.pools.values()];
    return this.images.evict(disks, async () => (await Promise.all(pools.map((pool) => pool.imagesInUse()))).flat());
  }

  /** Gives the digests that a capture uploaded. `live` is the guest on this host that has the disks open, if any. */
  async runJob(job: JobOrder, live: LiveGuest | undefined, abort: AbortSignal): Promise<string[]> {
    // A cancelled job still runs, as far as to undo what an earlier agent did of it.
    const signal = job.cancel ? AbortSignal.abort() : abort;
    try {
      return await this.images.holding(job.disks, () => this.perform(job, live, signal));
    } catch (error) {
      if (error instanceof Failure && !signal.aborted) throw error;
      throw new Failure(signal.aborted ? `It was cancelled: ${messageOf(error)}` : messageOf(error));
    }
  }

  private poolOf({ storage }: Pick<DiskSpec, 'storage'>): Pool {
    const pool = this.pools.get(storage);
    if (!pool) throw new Failure(`Its disk is on ${storage} storage, and this host has none.`);
    return pool;
  }

  /** A pool's `fault` may be seconds old, and older than the host's knowledge of what its shared folder must hold. */
  private async refresh(specs: readonly Pick<DiskSpec, 'storage'>[]): Promise<void> {
    for (const pool of new Set(specs.map((spec) => this.poolOf(spec)))) await pool.refresh();
  }

  private diskOf(spec: DiskSpec): Disk {
    return this.poolOf(spec).disk(spec.id);
  }

  private async prepareDisk(spec: DiskSpec, { incoming, resume }: RunSpec, signal: AbortSignal): Promise<Attachment> {
    const disk = this.diskOf(spec);
    const image = await this.images.fetch(spec, signal);
    if (incoming?.copyDisks) {
      // Only what the guest has written is copied, so nothing may be left here from an earlier stay.
      await disk.remove();
      await this.createDisk(spec, image);
    } else if (incoming || resume) {
      // The guest's memory knows the disk as it is.
      await requireDisk(disk);
    } else {
      await this.ensureDisk(spec, signal);
      await disk.grow(bytesOf(spec));
    }
    return { name: spec.name, disk, image };
  }

  private async ensureDisk(spec: DiskSpec, signal: AbortSignal): Promise<void> {
    if (spec.exists) return requireDisk(this.diskOf(spec));
    if (!(await this.diskOf(spec).exists())) await this.createDisk(spec, await this.images.fetch(spec, signal));
  }

  private async createDisk(spec: DiskSpec, image: string | null): Promise<void> {
    const bytes = Math.max(bytesOf(spec), image === null ? 0 : await virtualBytesOf(image));
    if (bytes === 0) throw new Failure(`The disk ${spec.name} has neither an image nor a size.`);
    await this.diskOf(spec).create(bytes, image);
  }

  private variablesOf(root: DiskSpec): UefiVariables {
    return new UefiVariables(this.poolOf(root).fileOf(root.id, 'vars'), this.options.jail);
  }

  private ensureVariables(variables: UefiVariables, source: ImageUser, signal: AbortSignal): Promise<void> {
    return this.images.holding([source], () => variables.ensure(() => this.images.fetch(source, signal)));
  }

  private async perform(job: JobOrder, live: LiveGuest | undefined, signal: AbortSignal): Promise<string[]> {
    const { kind, tag } = job;
    if (live && (kind === 'capture' || kind === 'revert'))
      throw new Failure(`A ${kind} needs the guest to be stopped.`);
    await this.refresh(job.disks);
    for (const disk of job.disks) await this.ensureDisk(disk, signal);
    if (!live && !signal.aborted) await this.outwaitOtherHosts(job, signal);
    const variables = this.variablesOf(rootOf(job));
    if (job.variables) await this.ensureVariables(variables, job.variables, signal);
    if (kind === 'capture') return this.captureAll(job.disks, job.variables && variables.path, signal);
    if (tag === null) throw new Failure('The job does not say which snapshot it is for.');

    const disks = job.disks.map((disk) => this.diskOf(disk));
    const store = live ? new LiveDisks(disks, live) : stoppedDisks(disks);
    if (kind === 'snapshot') await variables.snapshot(tag, () => takeSnapshot(store, tag, signal));
    else if (kind === 'revert') await variables.revert(tag, () => revert(disks, tag, job.job, signal));
    else await deleteSnapshot(store, tag).then(() => variables.forget(tag));
    return [];
  }

  /** A host that died may still hold the lock on a shared disk. The job's deadline bounds the wait. */
  private async outwaitOtherHosts(job: JobOrder, signal: AbortSignal): Promise<void> {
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

  private async captureAll(
    specs: readonly DiskSpec[],
    variables: string | undefined,
    signal: AbortSignal,
  ): Promise<string[]> {
    // Beside the images, so that a large copy does not take the space of guests whose disks have a volume of their own.
    const via = { ...this.options, folder: this.images.folder, signal };
    const digests: string[] = [];
    for (const spec of specs) {
      const disk = this.diskOf(spec);
      // A disk catches up with a larger size, or with a revert to a smaller one, only when it is next used.
      await disk.grow(bytesOf(spec));
      const image = await this.images.fetch(spec, signal);
      digests.push(await capture(disk.location, (pass) => [disk.asArgument(image, pass)], via));
    }
    if (variables) digests.push(await capture(variables, (pass) => ['-f', 'raw', pass(variables, 'write')], via));
    return digests;
  }
}
