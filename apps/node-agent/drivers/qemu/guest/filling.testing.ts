// A backup that needs no store, and a worker that serves it with the real worker's code.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { feedDisk } from '../../../../backup-worker/feed';
import { ensureTinyImage } from '#apps/launcher/setup';
import { answerSchemas, type DiskSpec, type Progress, type StateFiles } from '#libs/control';
import { MIB } from '#libs/disk-image';
import type { ReadableDisk } from '#libs/nbd';
import { fileDisk } from '#libs/nbd/nbd.testing';
import { runProgram } from '#libs/runtime';
import { answerCall } from '../../../cluster/calls';
import { newDisk } from '../disks/disks.testing';
import type { TestHost } from '../hosts.testing';
import type { Placed } from '../migration/moves.testing';

/** Its data is in blocks of a MiB, by their numbers. All others are holes. */
export class TestBackup implements ReadableDisk {
  readBytes = 0;
  /** Each read waits for this. */
  before: (block: number) => Promise<unknown> | undefined = () => undefined;

  constructor(
    readonly bytes: number,
    readonly blocks: ReadonlyMap<number, Buffer>,
  ) {}

  /** The `tiny` image. It leaves a file in the folder. */
  static async ofTiny(folder: string): Promise<TestBackup> {
    const [image, raw] = [await ensureTinyImage(() => undefined), join(folder, 'tiny.raw')];
    await runProgram('qemu-img', ['convert', '-O', 'raw', image, raw]);
    const map = await runProgram('qemu-img', ['map', '--output=json', image]);
    const extents = JSON.parse(map) as { start: number; length: number; data: boolean }[];
    const [disk, blocks] = [fileDisk(raw), new Map<number, Buffer>()];
    for (const { start, length } of extents.filter(({ data }) => data)) {
      for (let block = Math.floor(start / MIB); block * MIB < start + length; block++)
        if (!blocks.has(block)) blocks.set(block, await disk.read(block * MIB, MIB));
    }
    return new TestBackup(disk.bytes, blocks);
  }

  /** Keeps the copy from ending until the function that it gives is called. Blocks from `slowFrom` on take a while. */
  holdBack(last: number, slowFrom = last): () => void {
    let release = (): void => undefined;
    const released = new Promise<void>((resolve) => (release = resolve));
    this.before = (block) => (block === last ? released : block >= slowFrom && block < last ? sleep(200) : undefined);
    return () => {
      this.before = () => undefined;
      release();
    };
  }

  async read(offset: number, length: number): Promise<Buffer> {
    await this.before(Math.floor(offset / MIB));
    this.readBytes += length;
    const data = Buffer.alloc(length);
    for (let at = offset; at < offset + length; at += MIB - (at % MIB))
      this.blocks.get(Math.floor(at / MIB))?.copy(data, at - offset, at % MIB);
    return data;
  }

  extentAt(offset: number, maxLength: number): { length: number; isZero: boolean } {
    const block = Math.floor(offset / MIB);
    const isZero = !this.blocks.has(block);
    const end = isZero ? Math.min(...[...this.blocks.keys()].filter((each) => each > block)) : block + 1;
    return { length: Math.min(maxLength, end * MIB - offset), isZero };
  }

  disk(name: string, disk: Partial<DiskSpec> = {}): DiskSpec {
    return newDisk(name, { sizeMiB: this.bytes / MIB, behind: true, ...disk });
  }
}

/** Blocks that are each filled with a byte of their own. */
export const blocksAt = (numbers: readonly number[]): Map<number, Buffer> =>
  new Map(numbers.map((block) => [block, Buffer.alloc(MIB, 1 + (block % 200))]));

export type TestWorker = Readonly<{ ended: Promise<void>; stop(): Promise<void> }>;

export async function serve(
  { host, run }: Placed,
  { id }: DiskSpec,
  backup: ReadableDisk,
  files: StateFiles = {},
): Promise<TestWorker> {
  const answer = await answerCall({ call: 'open-feed', run: run.run, disk: id, files }, () => ({}), host.driver);
  const { feed } = answerSchemas.openFeed.parse(answer);
  if (!feed) throw new Error(`The host has no disk ${id} to fill`);
  const stopping = new AbortController();
  const ended = feedDisk(feed, backup, stopping.signal);
  return { ended, stop: () => (stopping.abort(), ended) };
}

export const progressOf = ({ host, run }: Placed): Progress | undefined =>
  host.driver.progress().find(({ id }) => id === run.run);

export const filled = ({ host, run }: Placed, { id }: DiskSpec): Promise<true> =>
  host.sees(run, 'a filled disk', (status) => 'filled' in status && status.filled?.includes(id) === true);

export const fileOf = ({ options }: TestHost, { id, storage }: DiskSpec, suffix = 'qcow2'): string =>
  join(storage === 'shared' ? options.sharedDir! : options.dir, 'disks', `${id}.${suffix}`);

export const isMarked = (host: TestHost, disk: DiskSpec): boolean => existsSync(fileOf(host, disk, 'partial'));
