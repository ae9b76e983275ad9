import { dirname } from 'node:path';
import { MIB } from '#libs/disk-image';
import { codeOf, type Logger, messageOf, orIfAbsent, waitAtMost } from '#libs/runtime';
import { files } from '../../../system/files';

const TIMEOUT_MS = 2000;
/** Storage that hangs gives no error. */
const HUNG_AFTER_MS = 10_000;
const HANGS = 'does not answer';

/** A folder that is yet to be made has the space of the one above it. */
export async function freeBytesIn(folder: string): Promise<number> {
  return (await orIfAbsent(undefined, files.freeBytes(folder))) ?? freeBytesIn(dirname(folder));
}

/** The free space in a folder. No cache answers that question, so it also shows whether the storage works. */
export class SpaceGauge {
  /** What is wrong with the folder, in words that follow its name. */
  fault: string | undefined;
  private reading: Promise<void> | undefined;
  private latestMiB: number | undefined;

  constructor(
    private readonly folder: string,
    private readonly logger: Logger,
    private readonly findMountFault: () => Promise<string | undefined>,
  ) {}

  /** Takes a look, and waits until that has ended or has been given up. */
  async hangs(): Promise<boolean> {
    do await this.freeMiB();
    while (this.reading && this.fault !== HANGS);
    return this.reading !== undefined;
  }

  /** Storage that is slow has what it last had, and storage that fails has nothing. */
  async freeMiB(): Promise<number> {
    this.reading ??= this.read().finally(() => (this.reading = undefined));
    await waitAtMost(TIMEOUT_MS, this.reading);
    return this.latestMiB ?? 0;
  }

  private async read(): Promise<void> {
    const hanging = setTimeout(() => this.conclude(HANGS), HUNG_AFTER_MS).unref();
    try {
      const fault = await this.findMountFault();
      this.latestMiB = fault ? 0 : Math.floor((await freeBytesIn(this.folder)) / MIB);
      this.conclude(fault);
    } catch (error) {
      this.latestMiB = 0;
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
