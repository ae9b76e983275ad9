import { dirname, join } from 'node:path';
import type {
  DiskRef,
  DiskSpec,
  FoundDisk,
  JobOrder,
  MemoryFile,
  Orders,
  PoolReport,
  Progress,
  Run,
  RunSpec,
} from '#libs/control';
import { bootIndexOf } from '#libs/domain';
import type { PassFile } from '#libs/jail';
import { Failure, messageOf } from '#libs/runtime';
import { files } from '../system/files';
import type { KeyedPort } from '../system/keyed-port';
import { Meter } from './copy-file';
import { type Attachment, diskArguments } from './disk-arguments';
import type { Backing } from './feeds/disk-feed';
import { bytesOf, Disks, isCopiedIn, requireDisk, requireWorking, rootOf } from './disks';
import type { UploadBlob } from './images/capture';
import { type ImageOptions, Images, usersOf } from './images/images';
import { Imports } from './imports/imports';
import { describeDisks, type DiskPage, listDisks } from './inventory';
import { type JobOutcome, perform } from './jobs/perform';
import type { LiveGuest } from './live-guest';
import { requireNoClients } from './locks';
import { fetchDisk, fetchMemory } from './offers/fetch';
import { OfferServer, type OffersAt } from './offers/offer-server';
import { type Pool, type PoolOptions, Pools } from './pools';
import { DirDisk } from './pools/dir/dir-disk';
import { progressOn } from './progress';
import { setSecureBoot } from './secure-boot';
import { WORKING_ROOM_MIB } from './snapshots/snapshots';
import { exists, openFolder } from './temp-files';

export type StorageOptions = PoolOptions &
  ImageOptions &
  Readonly<{
    uploadBlob: UploadBlob;
    /** Where other hosts fetch disks from this one. */
    port: KeyedPort;
  }>;

export type StorageSurvey = Readonly<{
  pools: PoolReport[];
  diskFreeMiB?: number;
  sharedFreeMiB?: number;
  storageFault?: string | undefined;
  offersAt?: OffersAt | undefined;
}>;

/** In a purge, this stands for no namespace: the id is that of saved memory. */
const NO_NAMESPACE = '-';

/** All that a host stores for its guests: their disks, the images below those, and the files beside them. */
export class Storage {
  readonly disks = new Disks(this.pools, this.images, this.options.jail);
  readonly imports = new Imports(this.disks);
  private readonly offers = new OfferServer(this.disks, this.options.port, this.options.logger);

  private constructor(
    private readonly options: StorageOptions,
    private readonly pools: Pools,
    private readonly images: Images,
  ) {}

  static async open(options: StorageOptions): Promise<Storage> {
    const images = new Images(join(options.dir, 'images'), options);
    try {
      await openFolder(images.folder);
      const storage = new Storage(options, await Pools.open(options), images);
      await storage.offers.resume();
      return storage;
    } catch (error) {
      throw new Failure(`Cannot use the folder ${options.dir}: ${messageOf(error)}`);
    }
  }

  /** The pools are there when this returns its promise. That says whether a survey would have news, and never rejects. */
  async obey({ pools = [], offers = [] }: Pick<Orders, 'pools' | 'offers'>): Promise<boolean> {
    const changed = this.pools.obey(pools);
    return (await this.offers.obey(offers)) || changed;
  }

  async survey(): Promise<StorageSurvey> {
    const pools = await this.pools.reports();
    const [local, shared] = ['local', 'shared'].map((wanted) => pools.find(({ name }) => name === wanted));
    const free = { diskFreeMiB: local?.freeMiB, sharedFreeMiB: shared?.freeMiB };
    return { pools, ...free, storageFault: shared?.fault, offersAt: this.offers.at };
  }

  async close(): Promise<void> {
    await Promise.all([this.offers.obey([]), this.pools.close()]);
  }

  /**
   * Fetches, makes and grows a run's disks. `args` attach its firmware and its disks. `backingOf` gives what a disk that
   * is `behind` has to lie on, unless it is whole.
   */
  async prepare(
    run: Run,
    signal: AbortSignal,
    pass: PassFile = (path) => path,
    backingOf?: (disk: DiskSpec) => Promise<Backing | undefined>,
  ): Promise<{ args: string[]; consoleLog: string }> {
    const { spec } = run;
    const consoleLog = this.consoleLogOf(run);
    await this.disks.reach(spec.disks, { canFill: backingOf && !spec.incoming && !spec.resume });
    const attachments: Attachment[] = [];
    await this.images.holding(spec.disks, async () => {
      for (const disk of spec.disks) {
        const attachment = await this.prepareDisk(disk, spec, signal);
        const bootIndex = bootIndexOf(spec, 'disk', attachments.length);
        attachments.push({ ...attachment, bootIndex, backing: disk.behind ? await backingOf?.(disk) : undefined });
      }
    });
    await this.fetchIncomingMemory(spec, signal);
    // No disk may have made the folder for the files beside one in Ceph.
    if (this.disks.poolOf(rootOf(spec)).kind !== 'dir') await files.makeFolder(dirname(consoleLog));
    const state = this.disks.stateFilesOf(rootOf(spec));
    await state.restore(attachments[0]?.backing?.files ?? {});
    const variables = spec.firmware === 'uefi' ? { image: spec.variables ?? null } : undefined;
    await state.ensure({ variables, tpmState: spec.tpmState }, signal);
    if (variables && !spec.incoming && !spec.resume) await setSecureBoot(state.variables.path, spec.secureBoot);
    const firmware = variables ? state.variables.qemuArguments(pass, spec.secureBoot) : [];
    return {
      args: [...firmware, ...(await diskArguments(attachments, pass, spec.diskBus))],
      consoleLog: pass(consoleLog, 'create'),
    };
  }

  /** Gives the file of the disc in each drive. */
  async fetchMedia({ cdroms = [] }: RunSpec, signal: AbortSignal, pass: PassFile): Promise<(string | null)[]> {
    const paths: (string | null)[] = [];
    for (const user of usersOf(cdroms)) paths.push(await this.images.fetch(user, signal));
    return paths.map((path) => path && pass(path, 'read'));
  }

  awaitUnlocked(owner: Pick<RunSpec, 'disks'>, signal: AbortSignal, onLocked: () => void): Promise<void> {
    return this.disks.awaitUnlocked(owner, signal, onLocked);
  }

  async pathOfMemory(file: MemoryFile): Promise<string> {
    await this.disks.refreshWorking([file]);
    const path = this.disks.poolOf(file).fileOf(file.id, 'memory');
    await files.makeFolder(dirname(path));
    return path;
  }

  consoleLogOf({ spec }: Run): string {
    const root = rootOf(spec);
    for (const disk of spec.disks) requireWorking(this.disks.poolOf(disk));
    return this.disks.poolOf(root).fileOf(root.id, 'console');
  }

  /** That of the runs that booted from this disk, in whichever pool has it. A pool that hangs holds up no other. */
  async findConsoleLog(rootDisk: string): Promise<string | undefined> {
    const lookIn = async (pool: Pool): Promise<string | undefined> => {
      requireWorking(pool);
      await pool.refresh();
      const log = pool.fileOf(rootDisk, 'console');
      return (await exists(log)) || (await pool.disk({ id: rootDisk }).exists()) ? log : undefined;
    };
    // The logs of a pool of another kind lie in one of these.
    const looks = this.pools.all().flatMap(([, pool]) => (pool.kind === 'dir' ? lookIn(pool) : []));
    const found = looks.map(async (look) => (await look) ?? Promise.reject(new Error('it is not there')));
    return Promise.any(found).catch(() => Promise.all(looks).then(() => undefined));
  }

  listDisks(storage: string, after?: string): Promise<DiskPage> {
    return listDisks(this.disks, storage, after);
  }

  describeDisks(refs: readonly DiskRef[]): Promise<FoundDisk[]> {
    return describeDisks(this.disks, refs);
  }

  /** How far any work on these disks, or the download of their images or of these discs, is. */
  progressOn(disks: readonly DiskSpec[], cdroms: RunSpec['cdroms'] = []): Progress | undefined {
    const here = disks.flatMap((ref) => this.pools.get(ref.storage)?.disk(ref).location ?? []);
    return progressOn([...here, ...this.images.pathsOf([...disks, ...usersOf(cdroms)])]);
  }

  /** Whether a guest that a full disk paused could go on. */
  async hasSpaceFor({ spec }: Run): Promise<boolean> {
    const free = await Promise.all(spec.disks.map(async ({ storage }) => this.pools.get(storage)?.space()));
    return free.every((space) => (space?.freeMiB ?? 0) >= WORKING_ROOM_MIB);
  }

  /** Deletes every file of a disk or of saved memory: `ID` or `POOL/NAMESPACE/ID`. Rejects while the disk is open. */
  async purge(purge: string): Promise<void> {
    const [id = '', namespace, pool] = purge.split('/').reverse();
    this.imports.forget(id);
    for (const storage of pool === undefined ? ['local', 'shared'].filter((name) => this.pools.get(name)) : [pool]) {
      // At a bare mount point the disk would seem to be gone.
      await this.disks.refresh([{ storage }]);
      const isMemory = namespace === NO_NAMESPACE && this.disks.poolOf({ storage }).kind !== 'dir';
      if (isMemory) await this.disks.sideFilesOf({ id, storage }).remove();
      else await this.disks.remove({ id, storage, namespace });
    }
  }

  /** Shrinks the image cache, if need be. `live` is every run that has not ended, those that are starting too. */
  evict(live: readonly Run[]): Promise<void> {
    const users = live.flatMap(({ spec }) => [...spec.disks, ...usersOf(spec.cdroms ?? [])]);
    const pools = this.pools.all().map(([, pool]) => pool);
    return this.images.evict(users, async () => (await Promise.all(pools.map((pool) => pool.imagesInUse()))).flat());
  }

  /** `live` is the guest on this host that has the disks open, if any. */
  async runJob(job: JobOrder, live: LiveGuest | undefined, abort: AbortSignal): Promise<JobOutcome> {
    // A cancelled job still runs, as far as to undo what an earlier agent did of it.
    const signal = job.cancel ? AbortSignal.abort() : abort;
    try {
      const parts = { disks: this.disks, uploadBlob: this.options.uploadBlob };
      return await this.images.holding(job.disks, () => perform(parts, job, live, { signal, abort }));
    } catch (error) {
      if (error instanceof Failure && !signal.aborted) throw error;
      throw new Failure(signal.aborted ? `It was cancelled: ${messageOf(error)}` : messageOf(error));
    }
  }

  private async prepareDisk(spec: DiskSpec, run: RunSpec, signal: AbortSignal): Promise<Attachment> {
    const { incoming, resume } = run;
    const disk = this.disks.diskOf(spec);
    const image = await this.images.fetch(spec, signal);
    if (!incoming) await requireNoClients(disk);
    if (incoming && isCopiedIn(run, spec)) {
      // Only what the guest has written is copied, so nothing may be left here from an earlier stay.
      await this.disks.remove(spec);
      await this.makeCopy(spec, incoming, signal);
      return { name: spec.name, disk, image, isCopy: true };
    }
    if (incoming || resume) {
      // The guest's memory knows the disk as it is.
      await requireDisk(disk);
    } else {
      await this.disks.ensure(spec, signal);
      await disk.grow(bytesOf(spec));
    }
    return { name: spec.name, disk, image };
  }

  /** Makes what a migration's source mirrors its top into. Between folders, that lies on copies of the frozen layers. */
  private async makeCopy(
    spec: DiskSpec,
    { source }: NonNullable<RunSpec['incoming']>,
    signal: AbortSignal,
  ): Promise<void> {
    const [disk, { copyOf }] = [this.disks.diskOf(spec), spec];
    if (!source || !copyOf || !(disk instanceof DirDisk) || this.pools.get(copyOf.storage)?.kind === 'rbd')
      return this.disks.create(spec, signal);
    const destination = { spec, draft: disk.draft, beside: this.disks.sideFilesOf(spec) };
    await fetchDisk(source, copyOf.id, destination, 'frozen', new Meter([disk.location], signal));
    await disk.draft.publish();
  }

  private async fetchIncomingMemory(spec: RunSpec, signal: AbortSignal): Promise<void> {
    const { source, files: wanted = [] } = spec.incoming ?? {};
    if (source)
      await fetchMemory(this.disks, source, wanted, new Meter([this.disks.diskOf(rootOf(spec)).location], signal));
  }
}
