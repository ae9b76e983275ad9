// Plays the parts of the log and of a backup-worker. QEMU's and libnbd's own clients read and write the exports.
import { randomUUID } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { BLOCK_BYTES, type DiskExport, type DiskSpec, type JobOrder, type StateFiles } from '#libs/control';
import { runProgram } from '#libs/runtime';
import type { JobResult } from '../../driver';
import { io } from '../disks/disks.testing';
import { type TestHost, until } from '../hosts.testing';
import type { Placed } from '../migration/moves.testing';

type Extent = Readonly<{ offset: number; length: number; type: number }>;

/** Fills the first 64 KiB of a block with a byte, and syncs it. */
export const fill = (guest: Placed, name: string, block: number, byte: number): Promise<void> =>
  io(guest, name, `write -q -f -P ${byte} ${block}M 64k`);

const blocksIn = (extents: readonly Extent[]): number[] => [
  ...new Set(
    extents.flatMap(({ offset, length }) => {
      const first = Math.floor(offset / BLOCK_BYTES);
      return Array.from({ length: Math.ceil((offset + length) / BLOCK_BYTES) - first }, (_, index) => first + index);
    }),
  ),
];

/** One attempt's export. */
export class Opened {
  constructor(
    readonly job: TestJob,
    readonly attempt: string,
    readonly answer: DiskExport,
  ) {}

  get checkpoint(): string {
    return this.answer.instant!.checkpoint!;
  }

  progress(doneBytes = 0): Promise<void> {
    const { host, order } = this.job;
    return host.driver.exports.noteProgress(order.job, this.attempt, { doing: 'copying', doneBytes, totalBytes: null });
  }

  /** Through several connections, and trusting what the export says are zeros. */
  bytes(name = 'root', key = this.answer.key): Promise<Buffer> {
    return this.withUri(name, key, async (uri, folder) => {
      await runProgram('nbdcopy', ['--connections=3', '--threads=3', uri, join(folder, 'disk')]);
      return readFileSync(join(folder, 'disk'));
    });
  }

  /** The first byte of each block. */
  async cells(name = 'root'): Promise<number[]> {
    const bytes = await this.bytes(name);
    return Array.from({ length: bytes.length / BLOCK_BYTES }, (_, block) => bytes[block * BLOCK_BYTES]!);
  }

  write(name: string, bytes: Buffer): Promise<unknown> {
    return this.withUri(name, this.answer.key, (uri, folder) => {
      writeFileSync(join(folder, 'disk'), bytes);
      return runProgram('nbdcopy', ['--connections=3', '--threads=3', '--flush', join(folder, 'disk'), uri]);
    });
  }

  /** The blocks that it does not promise to be zeros. */
  async allocated(name = 'root'): Promise<number[]> {
    return blocksIn((await this.map(name, 'base:allocation')).filter(({ type }) => !(type & 2)));
  }

  async changed(name = 'root'): Promise<number[] | null> {
    const { changes } = this.answer.disks.find((disk) => disk.name === name)!;
    if (!changes) return null;
    if ('bitmap' in changes)
      return blocksIn((await this.map(name, `qemu:dirty-bitmap:${changes.bitmap}`)).filter(({ type }) => type & 1));
    const bits = gunzipSync(Buffer.from(changes.blocks, 'base64'));
    return [...Array(8 * bits.length).keys()].filter((block) => bits[block >> 3]! & (1 << (block & 7)));
  }

  private map(name: string, context: string): Promise<Extent[]> {
    return this.withUri(name, this.answer.key, async (uri) =>
      JSON.parse(await runProgram('nbdinfo', ['--json', `--map=${context}`, uri])),
    );
  }

  private async withUri<T>(name: string, key: string, work: (uri: string, folder: string) => Promise<T>): Promise<T> {
    const { address, port, disks } = this.answer;
    const folder = mkdtempSync(join(dirname(this.job.host.options.sharedDir!), 'reader-'));
    writeFileSync(join(folder, 'key'), `drover:${key}\n`);
    const path = disks.find((disk) => disk.name === name)!.export;
    const uri = `nbds://drover@${address}:${port}/${path}?tls-psk-file=${join(folder, 'key')}`;
    return work(uri, folder).finally(() => rmSync(folder, { recursive: true }));
  }
}

export class TestJob {
  private static readonly all: TestJob[] = [];
  readonly order: JobOrder;
  readonly result: Promise<JobResult>;
  private readonly abort = new AbortController();

  constructor(
    readonly host: TestHost,
    disks: readonly DiskSpec[],
    more: Partial<JobOrder> = {},
  ) {
    const job = randomUUID();
    this.order = { job, instance: job, kind: 'backup', tag: null, disks: [...disks], cancel: false, ...more };
    this.result = host.driver.runJob(this.order, this.abort.signal);
    this.result.catch(() => undefined);
    TestJob.all.push(this);
  }

  /** A test that fails must not leave its job in the way of the next. */
  static async endAll(): Promise<void> {
    const jobs = TestJob.all.splice(0);
    for (const { abort } of jobs) abort.abort();
    await Promise.allSettled(jobs.map(({ result }) => result));
  }

  async open(since?: string, files?: StateFiles, attempt: string = randomUUID()): Promise<Opened> {
    const request = { job: this.order.job, attempt, files, since: since ? this.forEachDisk(since) : undefined };
    return new Opened(this, attempt, await until('the export', () => this.host.driver.exports.open(request)));
  }

  finish(...kept: string[]): Promise<JobResult> {
    this.host.driver.exports.update({ ...this.order, finished: true, checkpoints: this.forEachDisk(kept) });
    return this.result;
  }

  async cancel(): Promise<void> {
    this.abort.abort();
    await expect(this.result).rejects.toThrow('It was cancelled.');
  }

  private forEachDisk<T>(value: T): Record<string, T> {
    return Object.fromEntries(this.order.disks.map(({ name }) => [name, value]));
  }
}

export const keeping = (disks: readonly DiskSpec[], ...kept: string[]): Pick<JobOrder, 'checkpoints'> => ({
  checkpoints: Object.fromEntries(disks.map(({ name }) => [name, kept])),
});

/** The backups of some disks in one store. Each is put together from the last and the changes, and must equal the whole. */
export class Series {
  checkpoint: string | undefined;
  /** By the names of the disks. */
  readonly contents = new Map<string, Buffer>();

  /** Gives the blocks that changed on each disk. */
  async backUp(host: TestHost, disks: readonly DiskSpec[]): Promise<(number[] | null)[]> {
    const job = new TestJob(host, disks, keeping(disks, ...(this.checkpoint ? [this.checkpoint] : [])));
    const opened = await job.open(this.checkpoint);
    const found: (number[] | null)[] = [];
    for (const { name } of disks) {
      const [whole, changed] = await Promise.all([opened.bytes(name), opened.changed(name)]);
      if (changed) expect(this.missed(name, whole, changed)).toEqual([]);
      this.contents.set(name, whole);
      found.push(changed);
    }
    this.checkpoint = opened.checkpoint;
    await job.finish(opened.checkpoint);
    return found;
  }

  cells(name = 'root'): number[] {
    const bytes = this.contents.get(name)!;
    return Array.from({ length: bytes.length / BLOCK_BYTES }, (_, block) => bytes[block * BLOCK_BYTES]!);
  }

  private missed(name: string, whole: Buffer, changed: readonly number[]): number[] {
    const before = Buffer.concat([this.contents.get(name)!], whole.length);
    const at = (bytes: Buffer, block: number) => bytes.subarray(block * BLOCK_BYTES, (block + 1) * BLOCK_BYTES);
    return [...Array(whole.length / BLOCK_BYTES).keys()].filter(
      (block) => !changed.includes(block) && !at(whole, block).equals(at(before, block)),
    );
  }
}
