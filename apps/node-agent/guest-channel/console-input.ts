import { constants, openSync } from 'node:fs';
import { symlink } from 'node:fs/promises';
import { Socket } from 'node:net';
import type { JailedCommand } from '#libs/jail';
import { isReport } from '#libs/notation';
import { Failure, messageOf } from '#libs/runtime';
import { RUN_FILES, type RunFolder } from '../runs/run-folder';

const MAX_BACKLOG_BYTES = 256 << 10;

/** For a viewer whose gateway died, and so never said that it had left. */
const LEAD_MS = 300_000;

/**
 * Input comes through a named pipe, and output goes to the log alone. Were a copy sent to the agent, the guest would
 * wait whenever the agent did, and QEMU would log a byte again for each try at sending it.
 */
export async function wireConsole(folder: RunFolder, jailed: JailedCommand): Promise<void> {
  jailed.pipe(RUN_FILES.consoleIn);
  await symlink('/dev/null', folder.file('consoleOut'));
}

/** The keyboard of a guest's serial console, which all who type share. */
export class ConsoleInput {
  private pipe: Socket | undefined;
  /** The viewer whose terminal answers the guest: the last to type, or else the first to answer. */
  private lead: Readonly<{ viewer: string; until: number }> | undefined;

  constructor(private readonly folder: RunFolder) {}

  write(input: Buffer, viewer = ''): void {
    if (!this.admits(input, viewer)) return;
    if (!this.pipe || this.pipe.destroyed) this.pipe = this.open();
    if (this.pipe.writableLength > MAX_BACKLOG_BYTES) throw new Failure('The guest is not reading its console.');
    this.pipe.write(input);
  }

  close(): void {
    this.pipe?.destroy();
  }

  /** Every viewer's terminal answers a question, and the guest would take a second answer for typing. */
  private admits(input: Buffer, viewer: string): boolean {
    const now = performance.now();
    const isAnothers = !!this.lead && this.lead.viewer !== viewer && now < this.lead.until;
    if (isAnothers && (input.length === 0 || isReport(input.toString('latin1')))) return false;
    this.lead = input.length === 0 ? undefined : { viewer, until: now + LEAD_MS };
    return input.length > 0;
  }

  private open(): Socket {
    try {
      // Fails at once if QEMU is not there to read.
      const fd = openSync(this.folder.file('consoleIn'), constants.O_WRONLY | constants.O_NONBLOCK);
      const pipe = new Socket({ fd, readable: false });
      return pipe.on('error', () => pipe.destroy());
    } catch (error) {
      throw new Failure(`Cannot reach the guest's console: ${messageOf(error)}`);
    }
  }
}
