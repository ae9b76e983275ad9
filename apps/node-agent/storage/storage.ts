import { dirname, join, resolve } from 'node:path';
import type { DiskSpec, JobOrder, MemoryFile, Progress, Run, RunSpec } from '#libs/control';
import { MIB } from '#libs/disk-image';
import { Failure, type Logger, messageOf } from '#libs/runtime';
import type { ConsoleChunk } from '../drivers/driver';
import { abandonShared, declareShared } from '../system/files';
import type { Jail, Lend } from '../system/jail';
import { progressOn } from './progress';
import { type Attachment, diskArguments } from './disk-arguments';
import { capture, type UploadBlob } from './images/capture';
import { ConsoleLogs } from '../guest-channel/console-log';
import { Disks } from './pools/dir/dir-pool';
import { exists, makeFolder, openFolder } from './temp-files';
import { chooseVictims, excessBytes } from './images/eviction';
import { uefiArguments } from './firmware';
import { type FetchImage, fileNameOf, ImageCache } from './images/image-cache';
import { LiveDisks, type LiveGuest, StoppedDisks } from './snapshots/snapshot-store';
import { deleteSnapshot, revert, takeSnapshot } from './snapshots/snapshots';
import { freeBytesIn, SpaceGauge, WORKING_ROOM_MIB } from './pools/dir/free-space';
import { UefiVariables } from './uefi-variables';

export type StorageOptions = Readonly<{
  /** The host's own folder. `disks` and `images` are kept in it. */
  dir: string;
  sharedDir?: string;
  jail: Jail;
  fetchImage: FetchImage;
  uploadBlob: UploadBlob;
  /** Images are evicted while the cache is larger than `maxMiB`, or its disk has less than `minFreeMiB`. */
  cache?: Readonly<{ maxMiB: number; minFreeMiB: number }>;
  logger: Logger;
}>;

const DEFAULT_CACHE = { maxMiB: 20 << 10, minFreeMiB: 2 << 10 };

type Backed = Pick<DiskSpec, 'image'>;

const imagesOf = (disks: readonly Backed[]): string[] => disks.flatMap(({ image }) => (image ? fileNameOf(image) : []));

function rootOf({ disks: [root] }: Pick<RunSpec, 'disks'>): DiskSpec {
  if (!root) throw new Failure('A QEMU guest needs an image and a root disk.');
  return root;
}

/** All that a host keeps on disk for its guests: their disks, the images below those, and their console logs. */
export class Storage {
  private readonly disks: Disks;
  private readonly images: ImageCache;
  private readonly imageFolder: string;
  readonly consoles = new ConsoleLogs();
  private readonly space: Readonly<{ local: SpaceGauge; shared: SpaceGauge | undefined }>;
  /** The images of each start and job that is under way. */
  private readonly holds = new Set<readonly string[]>();
  /** The images of those that have ended since the eviction in progress was told which runs are live. */
  private lateHolds: Set<string> | undefined;

  private constructor(private readonly options: StorageOptions) {
    // QEMU runs in another folder, so no path may be relative.
    const dir = resolve(options.dir);
    if (options.sharedDir) declareShared(options.sharedDir);
    this.disks = new Disks(dir, options.sharedDir && resolve(options.sharedDir), options.jail);
    this.imageFolder = join(dir, 'images');
    this.images = new ImageCache(this.imageFolder, options.fetchImage);
    const { local, shared } = this.disks.folders;
    const gauge = (folder: string): SpaceGauge => new SpaceGauge(folder, options.logger);
    this.space = { local: gauge(local), shared: shared ? gauge(shared) : undefined };
  }

  static async open(options: StorageOptions): Promise<Storage> {
    const storage = new Storage(options);
    try {
      await openFolder(storage.imageFolder);
      await openFolder(storage.disks.folders.local);
    } catch (error) {
      throw new Failure(`Cannot use the folder ${options.dir}: ${messageOf(error)}`);
    }
    return storage;
  }

  /** Why the shared folder cannot be used, as of the last look at its free space. */
  get sharedFault(): string | undefined {
    const fault = this.space.shared?.fault;
    return fault && `its shared folder ${this.options.sharedDir ?? ''} ${fault}`;
  }

  /** An agent that is stopping must not wait for storage that hangs. */
  async letGo(): Promise<void> {
    if (await this.space.shared?.hangs()) abandonShared();
  }

  /** Fetches, makes and grows a run's disks. `args` attach its firmware, and each disk as the block node `diskN`. */
  async prepare(
    run: Run,
    signal: AbortSignal,
    lend: Lend = (path) => path,
  ): Promise<{ args: string[]; consoleLog: string }> {
    const { spec } = run;
    const root = rootOf(spec);
    this.requireReach(spec.disks);
    const attachments: Attachment[] = [];
    await this.holdingImages(spec.disks, async () => {
      for (const disk of spec.disks) attachments.push(await this.prepareDisk(disk, spec, signal));
    });
    const variables = this.variablesOf(root);
    if (spec.firmware === 'uefi') await this.ensureVariables(variables, { image: spec.variables ?? null }, signal);
    const firmware = spec.firmware === 'uefi' ? uefiArguments(variables.path, lend) : [];
    const consoleLog = this.consoleLogOf(run);
    // The source of a migration may be trimming the same log.
    if (!spec.incoming) await this.consoles.trim(consoleLog);
    return { args: [...firmware, ...diskArguments(attachments, lend)], consoleLog: lend(consoleLog, 'create') };
  }

  async pathOfMemory(file: MemoryFile): Promise<string> {
    this.requireReach([file]);
    const path = this.disks.pathOf(file, 'memory');
    await makeFolder(dirname(path));
    return path;
  }

  /** How far any work on these disks, or the download of their images, is. */
  progressOn(disks: readonly DiskSpec[]): Progress | undefined {
    const images = imagesOf(disks).map((name) => join(this.imageFolder, name));
    const here = disks.filter(({ storage }) => this.disks.folders[storage]);
    return progressOn([...here.map((disk) => this.disks.pathOf(disk)), ...images]);
  }

  /** Whether a guest that a full disk paused could go on. */
  async hasSpaceFor({ spec }: Run): Promise<boolean> {
    const { diskFreeMiB: local, sharedFreeMiB: shared = 0 } = await this.free();
    return spec.disks.every(({ storage }) => ({ local, shared })[storage] >= WORKING_ROOM_MIB);
  }

  async free(): Promise<{ diskFreeMiB: number; sharedFreeMiB?: number }> {
    const [diskFreeMiB, sharedFreeMiB] = await Promise.all([this.space.local.freeMiB(), this.space.shared?.freeMiB()]);
    return sharedFreeMiB === undefined ? { diskFreeMiB } : { diskFreeMiB, sharedFreeMiB };
  }

  /** Deletes every file of a disk or of saved memory. Rejects while any process has the disk open. */
  purge(id: string): Promise<void> {
    return this.disks.purge(id);
  }

  /** Shrinks the image cache, if need be. `live` is every run that has not ended, those that are starting too. */
  async evict(live: readonly Run[]): Promise<void> {
    if (this.lateHolds) return;
    const lateHolds = (this.lateHolds = new Set<string>());
    try {
      const running = new Set(live.flatMap(({ spec }) => imagesOf(spec.disks)));
      for (const name of running) await this.images.markUsed(name);
      for (const name of await this.spareImages(running)) {
        if (lateHolds.has(name) || [...this.holds].flat().includes(name)) continue;
        await this.images.remove(name);
        this.options.logger.info({ image: name }, 'evicted an image');
      }
    } finally {
      this.lateHolds = undefined;
    }
  }

  /** Gives the digests that a capture uploaded. `live` is the guest on this host that has the disks open, if any. */
  async runJob(job: JobOrder, live: LiveGuest | undefined, abort: AbortSignal): Promise<string[]> {
    // A cancelled job still runs, as far as to undo what an earlier agent did of it.
    const signal = job.cancel ? AbortSignal.abort() : abort;
    try {
      return await this.holdingImages(job.disks, () => this.perform(job, live, signal));
    } catch (error) {
      if (error instanceof Failure && !signal.aborted) throw error;
      throw new Failure(signal.aborted ? `It was cancelled: ${messageOf(error)}` : messageOf(error));
    }
  }

  async consoleLog(diskId: string): Promise<Buffer> {
    if (!(await exists(this.disks.pathOf({ id: diskId, storage: 'local' }))))
      this.requireReach([{ storage: 'shared' }]);
    const found = await this.disks.find(diskId);
    return found ? this.consoles.newest(this.disks.pathOf(found, 'console')) : Buffer.alloc(0);
  }

  async readConsole(run: Run, cursor: string | null, waitMs: number): Promise<ConsoleChunk> {
    this.requireReach(run.spec.disks);
    return this.consoles.follow(this.consoleLogOf(run), cursor, waitMs);
  }

  /** New work is refused, with the cause. Work that has begun waits, since it may not be safe to leave half done. */
  private requireReach(places: readonly Pick<DiskSpec, 'storage'>[]): void {
    const fault = this.sharedFault;
    if (fault && places.some(({ storage }) => storage === 'shared')) throw new Failure(`On this host, ${fault}.`);
  }

  private consoleLogOf(run: Run): string {
    return this.disks.pathOf(rootOf(run.spec), 'console');
  }

  private async prepareDisk(disk: DiskSpec, { incoming, resume }: RunSpec, signal: AbortSignal): Promise<Attachment> {
    const path = this.disks.pathOf(disk);
    const image = await this.imageOf(disk, signal);
    if (incoming?.copyDisks) {
      // Only what the guest has written is copied, so nothing may be left here from an earlier stay.
      await this.disks.remove([disk]);
      await this.disks.make(disk, image);
    } else if (incoming || resume) {
      // The guest's memory knows the disk as it is.
      await this.disks.assertExists(disk);
    } else {
      await this.ensureDisk(disk, signal);
      await this.disks.grow(disk);
    }
    return { name: disk.name, path, image, isShared: disk.storage === 'shared' };
  }

  private async ensureDisk(disk: DiskSpec, signal: AbortSignal): Promise<void> {
    if (disk.exists) return this.disks.assertExists(disk);
    if (!(await exists(this.disks.pathOf(disk)))) await this.disks.make(disk, await this.imageOf(disk, signal));
  }

  private variablesOf(root: DiskSpec): UefiVariables {
    return new UefiVariables(this.disks.pathOf(root, 'vars'), this.options.jail);
  }

  private ensureVariables(variables: UefiVariables, source: Backed, signal: AbortSignal): Promise<void> {
    return this.holdingImages([source], () => variables.ensure(() => this.imageOf(source, signal)));
  }

  private async imageOf({ image }: Backed, signal: AbortSignal): Promise<string | null> {
    signal.throwIfAborted();
    if (!image) return null;
    const path = await this.images.ensure(image, signal);
    await this.images.markUsed(fileNameOf(image));
    return path;
  }

  private async holdingImages<T>(disks: readonly Backed[], work: () => Promise<T>): Promise<T> {
    const names = imagesOf(disks);
    this.holds.add(names);
    try {
      return await work();
    } finally {
      this.holds.delete(names);
      for (const name of names) this.lateHolds?.add(name);
    }
  }

  private async spareImages(running: ReadonlySet<string>): Promise<string[]> {
    const { maxMiB, minFreeMiB } = this.options.cache ?? DEFAULT_CACHE;
    const cached = await this.images.list();
    const freeBytes = await freeBytesIn(this.imageFolder);
    const excess = excessBytes(cached, { maxBytes: maxMiB * MIB, freeBytes, minFreeBytes: minFreeMiB * MIB });
    if (excess === 0) return [];
    const needed = new Set([...running, ...(await this.disks.localImages())]);
    const unneeded = cached.filter(({ name }) => !needed.has(name));
    return chooseVictims(unneeded, excess).map(({ name }) => name);
  }

  private async perform(job: JobOrder, live: LiveGuest | undefined, signal: AbortSignal): Promise<string[]> {
    const { kind, tag, disks } = job;
    if (live && (kind === 'capture' || kind === 'revert'))
      throw new Failure(`A ${kind} needs the guest to be stopped.`);
    for (const disk of disks) await this.ensureDisk(disk, signal);
    const variables = this.variablesOf(rootOf(job));
    if (job.variables) await this.ensureVariables(variables, job.variables, signal);
    if (kind === 'capture') return this.captureAll(disks, job.variables && variables, signal);
    if (tag === null) throw new Failure('The job does not say which snapshot it is for.');

    const stopped = new StoppedDisks(
      disks.map((disk) => this.disks.pathOf(disk)),
      this.options.jail,
    );
    const store = live ? new LiveDisks(stopped.disks, live) : stopped;
    if (kind === 'snapshot') await variables.snapshot(tag, () => takeSnapshot(store, tag, signal));
    else if (kind === 'revert') await variables.revert(tag, () => revert(stopped, tag, job.job, signal));
    else await deleteSnapshot(store, tag).then(() => variables.forget(tag));
    return [];
  }

  private async captureAll(
    disks: readonly DiskSpec[],
    variables: UefiVariables | undefined,
    signal: AbortSignal,
  ): Promise<string[]> {
    // Beside the images, so that a large draft does not take the space of guests whose disks have a volume of their own.
    const via = { folder: this.imageFolder, jail: this.options.jail, uploadBlob: this.options.uploadBlob };
    const digests: string[] = [];
    for (const disk of disks) {
      // A file catches up with a larger size, or with a revert to a smaller one, only when it is next used.
      await this.disks.grow(disk);
      digests.push(
        await capture({ path: this.disks.pathOf(disk), image: await this.imageOf(disk, signal) }, via, signal),
      );
    }
    if (variables) digests.push(await capture({ raw: variables.path }, via, signal));
    return digests;
  }
}
