// Room in the host's own folder for the old data that a guest overwrites while a backup reads its disks.
//
// Guests' disks may need the same space, and no agent may be there to watch it. So each file has a limit that QEMU keeps,
// and all limits together stay below what is free.
import { join } from 'node:path';
import { MIB } from '#libs/disk-image';
import type { Jail } from '#libs/jail';
import { Failure } from '#libs/runtime';
import { files } from '../../system/files';
import { qemuImg } from '../qemu-img';
import { WORKING_ROOM_MIB } from '../snapshots/snapshots';
import { tempPathOf } from '../temp-files';

/** One backup gets this much of the free space that no other may take. */
const SHARE = 1 / 4;
/** Room for a file's tables, however small its disk. */
const MIN_BYTES = 2 * MIB;
const MAX_FLOOR_BYTES = 1024 * MIB;

/** A limit for each disk, and the free space below which the backup has to give way. */
export type Allowance = Readonly<{ limits: readonly number[]; floorBytes: number }>;

const sum = (numbers: readonly number[]): number => numbers.reduce((all, each) => all + each, 0);

const inMiB = (bytes: number): number => Math.floor(bytes / MIB);

/** Small disks are served first, and what they cannot use goes to the others. */
export function allowanceOf(sizes: readonly number[], freeBytes: number, promisedBytes: number): Allowance {
  const floorBytes = Math.max(WORKING_ROOM_MIB * MIB, Math.min(MAX_FLOOR_BYTES, freeBytes / 8));
  let left = (freeBytes - floorBytes - promisedBytes) * SHARE;
  const limits = sizes.map(() => 0);
  for (const [served, [index, bytes]] of [...sizes.entries()].sort((a, b) => a[1] - b[1]).entries()) {
    const limit = MIB * inMiB(Math.min(bytes * 1.01 + 2 * MIN_BYTES, left / (sizes.length - served)));
    if (limit < MIN_BYTES)
      throw new Failure(
        `The host has too little space to back up a guest that runs: ${inMiB(freeBytes)} MiB are free, ` +
          `and other backups may take ${inMiB(promisedBytes)} MiB.`,
      );
    limits[index] = limit;
    left -= limit;
  }
  return { limits, floorBytes };
}

export class ScratchSpace {
  private readonly allowances = new Set<Allowance>();

  constructor(
    private readonly folder: string,
    private readonly jail: Jail,
  ) {}

  /** `sizes` are those of the disks, in bytes. */
  async reserve(sizes: readonly number[]): Promise<Allowance> {
    const freeBytes = await files.freeBytes(this.folder);
    const allowance = allowanceOf(sizes, freeBytes, sum([...this.allowances].flatMap(({ limits }) => limits)));
    this.allowances.add(allowance);
    return allowance;
  }

  release(allowance: Allowance): void {
    this.allowances.delete(allowance);
  }

  async requireRoom({ floorBytes }: Allowance): Promise<void> {
    const freeBytes = await files.freeBytes(this.folder);
    if (freeBytes >= floorBytes) return;
    throw new Failure(`The host has only ${inMiB(freeBytes)} MiB free, so the backup gave up its scratch space.`);
  }

  /** Makes an empty qcow2 file for `open`. It has no name afterwards, so it goes with whoever has it open. */
  async lend<T>(bytes: number, limit: number, open: (path: string) => Promise<T>): Promise<T> {
    const path = tempPathOf(join(this.folder, 'scratch'));
    try {
      await qemuImg(this.jail, (pass) => ['create', '-q', '-f', 'qcow2', pass(path, 'create'), String(bytes)]);
      await files.truncate(path, limit);
      return await open(path);
    } finally {
      await files.remove(path);
    }
  }
}
