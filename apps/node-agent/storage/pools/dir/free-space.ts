import { dirname } from 'node:path';
import { MIB } from '#libs/disk-image';
import { codeOf, type Logger, messageOf, orIfAbsent, waitAtMost } from '#libs/runtime';
import { files } from '../../../system/files';
import type { Space } from '../pool';

const TIMEOUT_MS = 2000;
/** Storage that hangs gives no error. */
const HUNG_AFTER_MS = 10_000;
const NONE: Space = { totalMiB: 0, freeMiB: 0 };
const HANGS = 'does not answer';

/** A folder that is yet to be made has the space of the one above it. */
export async function spaceIn(folder: string): Promise<{ totalBytes: number; freeBytes: number }> {
  return (await orIfAbsent(undefined, files.space(folder))) ?? spaceIn(dirname(folder));
}

/** The free space in a folder. No cache answers that question, so it also shows whether the storage works. */
export class SpaceGauge {
  /** What is wrong with the folder, in words that follow its name. */
  fault: string | undefined;
  private reading: Promise<void> | undefined;
  private latest = NONE;

  constructor(
    private readonly folder: string,
    private readonly logger: Logger,
    private readonly findMountFault: () => Promise<string | undefined>,
  ) {}

  /** Takes a look, and waits until that has ended or has been given up. */
  async hangs(): Promise<boolean> {
    do await this.space();
    while (this.reading && this.fault !== HANGS);
    return this.reading !== undefined;
  }

  /** Storage that is slow has what it last had, and storage that fails has nothing. */
  async space(): Promise<Space> {
    this.reading ??= this.read().finally(() => (this.reading = undefined));
    await waitAtMost(TIMEOUT_MS, this.reading);
    return this.latest;
  }

  private async read(): Promise<void> {
    const hanging = setTimeout(() => this.conclude(HANGS), HUNG_AFTER_MS).unref();
    try {
      const fault = await this.findMountFault();
      const { totalBytes = 0, freeBytes = 0 } = fault ? {} : await spaceIn(this.folder);
      this.latest = { totalMiB: Math.floor(totalBytes / MIB), freeMiB: Math.floor(freeBytes / MIB) };
      this.conclude(fault);
    } catch (error) {
      this.latest = NONE;
      this.conclude(`cannot be read (${codeOf(error) ?? messageOf(error)})`);
    } finally {
      clearTimeout(hanging);
    }
  }

  private conclude(fault: string | undefined): void {
    if (fault === this.fault) return;
    this.fault = fault;
    this.logger[fault ? 'warn' : 'info']({ folder: this.folder }, `a folder of disks ${fault ?? 'works again'}`);
  }
}
