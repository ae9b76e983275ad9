// A host's slot is two files in the shared folder. Monitors write `HOST.slot`, and the host writes `HOST.pulse`.
//
// A slot is one block that says whose it is, and then a byte for each marked epoch. So the mark is the file's length:
// a late or doubled write can only fall inside the file, and no race between monitors can lower it.
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { type Pulse, pulseSchema } from '#libs/control';
import { codeOf, Failure, orIfAbsent, parseJson } from '#libs/runtime';
import { BLOCK_BYTES, readDirect, touch, writeHead } from './direct';

export type SlotAddress = Readonly<{ sharedDir: string; storage: string; host: string }>;

export const fencingDirIn = (sharedDir: string): string => join(sharedDir, 'fencing');

export class Slot {
  private readonly slotFile = join(fencingDirIn(this.address.sharedDir), `${this.address.host}.slot`);
  private readonly pulseFile = join(fencingDirIn(this.address.sharedDir), `${this.address.host}.pulse`);

  /** `checks` makes the calls of `readMark` and `checkPulseWritable`. */
  constructor(
    private readonly address: SlotAddress,
    private readonly checks = { readDirect, touch },
  ) {}

  /** Gives 0 if there is no mark. Rejects unless this is the very file that the monitors write. */
  async readMark(): Promise<number> {
    const { sharedDir } = this.address;
    const { head, bytes, inode } = await this.checks.readDirect(this.slotFile).catch((error: unknown) => {
      throw new Failure(
        codeOf(error) === 'ENOENT'
          ? `its slot is not in ${sharedDir}, which may not be the cluster's shared folder`
          : `it cannot read its slot in ${sharedDir} past the cache: ${codeOf(error) ?? 'an error'}`,
      );
    });
    if (head !== this.headFor(inode) || bytes < BLOCK_BYTES)
      throw new Failure(`${sharedDir} is a copy of the cluster's shared folder, or another cluster's`);
    return bytes - BLOCK_BYTES;
  }

  /** Makes the slot, or mends its opening block after the folder has moved. It never touches a mark. */
  async open(): Promise<void> {
    await this.readMark().catch(() => writeHead(this.slotFile, (inode) => this.headFor(inode)));
  }

  /** Resolves once the mark is on stable storage, and has been read back. */
  async mark(epoch: number): Promise<void> {
    await this.open();
    const file = await open(this.slotFile, 'r+');
    try {
      await file.write('!', BLOCK_BYTES + epoch - 1);
      await file.sync();
    } finally {
      await file.close();
    }
    if ((await this.readMark()) < epoch) throw new Failure('the storage did not keep the mark');
  }

  /** With no pulse, a host whose agent is restarting would be taken for dead. It changes none that is there. */
  async checkPulseWritable(): Promise<void> {
    await this.checks.touch(this.pulseFile).catch((error: unknown) => {
      throw new Failure(`it cannot write its pulse in ${this.address.sharedDir}: ${codeOf(error) ?? 'an error'}`);
    });
  }

  writePulse(pulse: Pulse): Promise<void> {
    return writeHead(this.pulseFile, () => JSON.stringify(pulse));
  }

  /** Gives `undefined` if the host has written none, or none that can be read. */
  async readPulse(): Promise<Pulse | undefined> {
    const read = await orIfAbsent(undefined, readDirect(this.pulseFile));
    return read && pulseSchema.safeParse(parseJson(read.head)).data;
  }

  /** A copy of the folder would never get a mark. It has the same ids, but other inodes. */
  private headFor(inode: string): string {
    const { storage, host } = this.address;
    return JSON.stringify({ storage, host, inode });
  }
}
