import { statfs } from 'node:fs/promises';
import { dirname } from 'node:path';
import { MIB } from '#libs/disk-image';
import { type Logger, messageOf } from '#libs/runtime';
import { orIfAbsent } from '../absence';
import { waitAtMost } from '../waiting';

/** With less, a guest that went on would be paused again at once, and a snapshot might not fit. */
export const WORKING_ROOM_MIB = 32;

const PATIENCE_MS = 2000;

/** A folder that is yet to be made has the space of the one above it. */
export async function freeBytesIn(folder: string): Promise<number> {
  const found = await orIfAbsent(undefined, statfs(folder));
  return found ? found.bavail * found.bsize : freeBytesIn(dirname(folder));
}

/** The free space in a folder. Storage that hangs ties up one thread, however often it is asked, and holds up nobody. */
export class SpaceGauge {
  private reading: Promise<void> | undefined;
  private latestMiB: number | undefined;

  constructor(
    private readonly folder: string,
    private readonly logger: Logger,
  ) {}

  /** Storage that is slow has what it last had, and storage that fails has nothing. */
  async freeMiB(): Promise<number> {
    this.reading ??= this.read().finally(() => (this.reading = undefined));
    await waitAtMost(PATIENCE_MS, this.reading);
    return this.latestMiB ?? 0;
  }

  private async read(): Promise<void> {
    try {
      this.latestMiB = Math.floor((await freeBytesIn(this.folder)) / MIB);
    } catch (error) {
      const isNews = this.latestMiB !== 0;
      if (isNews) this.logger.warn({ folder: this.folder, cause: messageOf(error) }, 'cannot measure free space');
      this.latestMiB = 0;
    }
  }
}
