import { dirname, join } from 'node:path';
import type { DiskSpec, JobOrder, MemoryFile, Progress, Run, RunSpec } from '#libs/control';
import { Failure, messageOf } from '#libs/runtime';
import { files } from '../system/files';
import type { PassFile } from '../system/jail';
import { type Attachment, diskArguments } from './disk-arguments';
import { capture, type UploadBlob } from './images/capture';
import { type ImageOptions, Images } from './images/images';
import { awaitUnlocked } from './locks';
import { openPools, type Pool, type PoolOptions } from './pools';
import { progressOn, withProgress } from './progress';
import { bytesOf, Disks, requireDisk, rootOf } from './disks';
import type { LiveGuest } from './live-guest';
import { imgArgumentsOf } from './opening';
import { snapshotStoreOf } from './snapshots/snapshot-store';
import { deleteSnapshot, revert, takeSnapshot, WORKING_ROOM_MIB } from './snapshots/snapshots';
import { openFolder } from './temp-files';

export type StorageOptions = PoolOptions & ImageOptions & Readonly<{ uploadBlob: UploadBlob }>;

/** New work is refused, with the cause. Work that has begun waits, since it may not be safe to leave half done. */
function requireWorking({ fault }: Pool): void {
  if (fault) throw new Failure(`On this host, ${fault}.`);
}

/** All that a host stores for its guests: their disks, the images below those, and the files beside them. */
export class Storage {
  readonly disks = new Disks(this.pools, this.images, this.options.jail);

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
    await this.disks.reach(spec.disks);
    const attachments: Attachment[] = [];
    await this.images.holding(spec.disks, async () => {
      for (const disk of spec.disks) attachments.push(await this.prepareDisk(disk, spec, signal));
    });
    const variables = this.disks.variablesOf(rootOf(spec));
    if (spec.firmware === 'uefi')
      await this.disks.ensureVariables(rootOf(spec), { image: spec.variables ?? null }, signal);
    const firmware = spec.firmware === 'uefi' ? variables.qemuArguments(pass) : [];
    return { args: [...firmware, ...(await diskArguments(attachments, pass))], consoleLog: pass(consoleLog, 'create') };
  }

  /** Resolves once no process has the lock on these disks, or on the UEFI variables beside them. */
  async awaitUnlocked(owner: Pick<RunSpec, 'disks'>, signal: AbortSignal, onLocked: () => void): Promise<void> {
    const disks = (await Promise.all(owner.disks.map((disk) => this.disks.diskOf(disk).lockedFiles()))).flat();
    return awaitUnlocked([...disks, this.disks.variablesOf(rootOf(owner)).path], signal, onLocked);
  }

  async pathOfMemory(file: MemoryFile): Promise<string> {
    requireWorking(this.disks.poolOf(file));
    await this.disks.refresh([file]);
    const path = this.disks.poolOf(file).fileOf(file.id, 'memory');
    await files.makeFolder(dirname(path));
    return path;
  }

  consoleLogOf({ spec }: Run): string {
    const root = rootOf(spec);
    for (const disk of spec.disks) requireWorking(this.disks.poolOf(disk));
    return this.disks.poolOf(root).fileOf(root.id, 'console');
  }

  /** That of the runs that booted from this disk, in whichever pool has it. */
  async findConsoleLog(rootDisk: string): Promise<string | undefined> {
    for (const pool of this.pools.values()) {
      requireWorking(pool);
      await pool.refresh();
      if (await pool.disk({ id: rootDisk }).exists()) return pool.fileOf(rootDisk, 'console');
    }
    return undefined;
  }

  /** How far any work on these disks, or the download of their images, is. */
  progressOn(disks: readonly DiskSpec[]): Progress | undefined {
    const here = disks.flatMap((ref) => this.pools.get(ref.storage)?.disk(ref).location ?? []);
    return progressOn([...here, ...this.images.pathsOf(disks)]);
  }

  /** Whether a guest that a full disk paused could go on. */
  async hasSpaceFor({ spec }: Run): Promise<boolean> {
    const free = await Promise.all(spec.disks.map(async ({ storage }) => this.pools.get(storage)?.space()));
    return free.every((space) => (space?.freeMiB ?? 0) >= WORKING_ROOM_MIB);
  }

  async free(): Promise<{ diskFreeMiB?: number; sharedFreeMiB?: number }> {
    const [local, shared] = [this.pools.get('local'), this.pools.get('shared')];
    const [own, common] = await Promise.all([local?.space(), shared?.space()]);
    return { diskFreeMiB: own?.freeMiB, sharedFreeMiB: common?.freeMiB };
  }

  /** Deletes every file of a disk or of saved memory. Rejects while any process has the disk open. */
  async purge(id: string): Promise<void> {
    for (const pool of this.pools.values()) {
      // At a bare mount point the disk would seem to be gone.
      await pool.refresh();
      await pool.disk({ id }).remove();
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

  private async prepareDisk(spec: DiskSpec, { incoming, resume }: RunSpec, signal: AbortSignal): Promise<Attachment> {
    const disk = this.disks.diskOf(spec);
    const image = await this.images.fetch(spec, signal);
    if (incoming?.copyDisks) {
      // Only what the guest has written is copied, so nothing may be left here from an earlier stay.
      await this.disks.remove(spec);
      await this.disks.create(spec, signal);
    } else if (incoming || resume) {
      // The guest's memory knows the disk as it is.
      await requireDisk(disk);
    } else {
      await this.disks.ensure(spec, signal);
      await disk.grow(bytesOf(spec));
    }
    return { name: spec.name, disk, image };
  }

  private async perform(job: JobOrder, live: LiveGuest | undefined, signal: AbortSignal): Promise<string[]> {
    const { kind, tag } = job;
    if (live && (kind === 'capture' || kind === 'revert'))
      throw new Failure(`A ${kind} needs the guest to be stopped.`);
    await this.disks.reach(job.disks);
    for (const disk of job.disks) await this.disks.ensure(disk, signal);
    if (!live && !signal.aborted) await this.outwaitOtherHosts(job, signal);
    const variables = this.disks.variablesOf(rootOf(job));
    if (job.variables) await this.disks.ensureVariables(rootOf(job), job.variables, signal);
    if (kind === 'capture') return this.captureAll(job.disks, job.variables && variables.path, signal);
    if (tag === null) throw new Failure('The job does not say which snapshot it is for.');

    const disks = job.disks.map((disk) => this.disks.diskOf(disk));
    const store = snapshotStoreOf(disks, live, signal);
    if (kind === 'snapshot') await variables.snapshot(tag, () => takeSnapshot(store, tag, signal));
    else if (kind === 'revert') await variables.revert(tag, () => revert(disks, tag, job.job, signal));
    else await deleteSnapshot(store, tag).then(() => variables.forget(tag));
    return [];
  }

  /** A host that died may still hold the lock on a shared disk. The job's deadline bounds the wait. */
  private async outwaitOtherHosts(job: JobOrder, signal: AbortSignal): Promise<void> {
    const shared = job.disks.map((disk) => this.disks.diskOf(disk)).filter(({ isShared }) => isShared);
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
      const disk = this.disks.diskOf(spec);
      // A disk catches up with a larger size, or with a revert to a smaller one, only when it is next used.
      await disk.grow(bytesOf(spec));
      const image = await this.images.fetch(spec, signal);
      digests.push(
        await capture(disk.location, async (pass) => imgArgumentsOf(await disk.open('source', image, pass)), via),
      );
    }
    if (variables) digests.push(await capture(variables, (pass) => ['-f', 'raw', pass(variables, 'write')], via));
    return digests;
  }
}
