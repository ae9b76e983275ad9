// One import on its host. Its first step ends by telling what the files hold, and its second fills the disks that the
// cluster has made for that. An agent that restarts finds the staged files again, and does the step over.
import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { foundMachineSchema, type FileLink, type ImportOrder, type JobOrder, type Progress } from '#libs/control';
import { MIB, TooLarge } from '#libs/disk-image';
import { type FoundMachine, MAX_DISK_MIB } from '#libs/domain';
import type { Jail } from '#libs/jail';
import { expectMachine, type OpenedMachine, readMachine, summaryOf } from '#libs/machine-files';
import { Alarm, codeOf, Failure, messageOf } from '#libs/runtime';
import { files } from '../../system/files';
import type { Disks } from '../disks';
import { progressOn } from '../progress';
import { WORKING_ROOM_MIB } from '../snapshots/snapshots';
import { fill } from './fill';
import { PoolFull, whileRoomLasts } from './room';
import { Staging, type Upload } from './staging';

const HASHED_AT_ONCE = 4 * MIB;
const LOOK_AGAIN_MS = 60_000;

export class ImportJob {
  private readonly news = new Alarm();
  private readonly scratch = join(this.staging.folder, 'unpacked');
  private readonly totalBytes = this.order.files.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0);
  private look = (): Progress => ({
    doing: 'uploading',
    doneBytes: this.staging.writtenBytes,
    totalBytes: this.totalBytes,
  });
  private opened: OpenedMachine | undefined;
  private fault: Failure | undefined;

  private constructor(
    private readonly disks: Disks,
    private readonly order: ImportOrder,
    private readonly staging: Staging,
  ) {}

  static async open(disks: Disks, order: ImportOrder): Promise<ImportJob> {
    expectMachine();
    await disks.refreshWorking([order.staging]);
    const folder = disks.poolOf(order.staging).fileOf(order.staging.id, 'upload');
    return new ImportJob(disks, order, await Staging.open(folder, order.files));
  }

  get progress(): Progress {
    return this.look();
  }

  get receivedBytes(): readonly number[] {
    return this.staging.receivedBytes;
  }

  async receive(upload: Upload): Promise<void> {
    try {
      await this.staging.receive(upload);
    } catch (error) {
      if (error instanceof PoolFull) this.fault = error;
      throw error;
    } finally {
      this.news.ring();
    }
  }

  link(links: readonly FileLink[]): Promise<void> {
    return this.staging.link(links).finally(() => this.news.ring());
  }

  async find(signal: AbortSignal): Promise<FoundMachine> {
    signal.addEventListener('abort', () => this.news.ring());
    while (!this.staging.isWhole && !this.fault && !signal.aborted) await this.news.sleep(LOOK_AGAIN_MS);
    if (!this.staging.isWhole) await this.staging.close();
    signal.throwIfAborted();
    if (this.fault) throw this.fault;
    await this.checkSums(signal);
    const { data, error } = foundMachineSchema.safeParse(summaryOf(await this.openFiles(signal)));
    if (data) return data;
    throw new Failure(`The machine is past what an instance can be, in its ${String(error.issues[0]?.path[0])}.`);
  }

  async fill(job: JobOrder, signal: AbortSignal): Promise<void> {
    if (!this.staging.isWhole) throw new Failure('The files that were uploaded are gone from its host.');
    const opened = this.opened ?? (await this.openFiles(signal));
    const locations = job.disks.map((spec) => this.disks.diskOf(spec).location);
    const moved = locations.map(() => 0);
    this.look = () => {
      for (const [index, location] of locations.entries())
        moved[index] = Math.max(moved[index] ?? 0, progressOn([location])?.doneBytes ?? 0);
      return { doing: 'converting disks', doneBytes: moved.reduce((sum, bytes) => sum + bytes), totalBytes: null };
    };
    const { disks, jail, scratch, staging } = this;
    const work = (until: AbortSignal): Promise<void> =>
      fill({ disks, jail, opened, scratch, uncached: staging.uncached, signal: until }, job);
    await whileRoomLasts(this.staging.folder, signal, work).catch((error: unknown) => {
      throw this.inUsersWords(error);
    });
    await this.staging.requireUnchanged();
  }

  private get jail(): Jail {
    return this.disks.jail.borrowing(this.staging.linked);
  }

  private async checkSums(signal: AbortSignal): Promise<void> {
    for (const [file, { name, sizeBytes, sha256 }] of this.order.files.entries()) {
      if (sha256 === undefined) continue;
      const hash = createHash('sha256');
      for (let doneBytes = 0; doneBytes < sizeBytes; doneBytes += HASHED_AT_ONCE) {
        signal.throwIfAborted();
        this.look = () => ({ doing: 'checking a checksum', doneBytes, totalBytes: sizeBytes });
        hash.update(await files.readData(this.staging.pathOf(file), doneBytes, HASHED_AT_ONCE));
      }
      const found = hash.digest('hex');
      if (found !== sha256) throw new Failure(`${name} has the SHA-256 ${found}, and not the one that was given.`);
    }
  }

  private async openFiles(signal: AbortSignal): Promise<OpenedMachine> {
    const { order, staging, scratch } = this;
    this.look = () => ({ doing: 'reading the files', doneBytes: 0, totalBytes: null });
    await files.removeTree(scratch);
    const maxBytes = order.maxMiB * MIB;
    const freeBytes = (await files.freeBytes(staging.folder)) - WORKING_ROOM_MIB * MIB;
    const open = (until: AbortSignal): Promise<OpenedMachine> =>
      readMachine({
        files: order.files.map(({ name }, file) => ({ name, path: staging.pathOf(file) })),
        ...{ scratch, signal: until, jail: this.jail, format: order.format },
        limits: { maxBytes, roomBytes: Math.max(0, Math.min(maxBytes, freeBytes)) },
        onProgress: (progress) => void (this.look = () => progress),
      });
    this.opened = await whileRoomLasts(staging.folder, signal, open).catch((error: unknown) => {
      if (error instanceof TooLarge && order.maxMiB < MAX_DISK_MIB)
        throw new Failure(`${error.message} That is what is left of the project's quota, or of the pool's room.`);
      if (codeOf(error) !== 'ENOSPC') throw this.inUsersWords(error);
      throw new Failure("The files unpack to more than the pool has free, or than is left of the project's quota.");
    });
    return this.opened;
  }

  /** The user knows a file by its name, and not by where it is staged. */
  private inUsersWords(error: unknown): Failure {
    const [before = '', ...rest] = messageOf(error).split(`${this.staging.folder}/`);
    const named = rest.map((text) => text.replace(/^\d+/, (file) => this.order.files[Number(file)]?.name ?? file));
    return new Failure([before, ...named].join(''));
  }
}
