import { constants, openSync } from 'node:fs';
import { symlink } from 'node:fs/promises';
import { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { JailedCommand } from '#libs/jail';
import { isReport } from '#libs/notation';
import { Failure, messageOf, waitAtMost } from '#libs/runtime';
import { RUN_FILES, type RunFolder } from '../runs/run-folder';

const MAX_BACKLOG_BYTES = 256 << 10;
const WRITE_BYTES = 4096;
const PATIENCE_MS = 30_000;
const RETRY_MS = 100;

const NOT_READING = 'The guest is not reading its console.';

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
  private isClosed = false;
  /** The viewer whose terminal answers the guest: the last to type, or else the first to answer. */
  private lead: object | undefined;

  constructor(private readonly folder: RunFolder) {}

  /** Resolves once QEMU can read it, which holds back a viewer that types faster than the guest reads. */
  async write(input: Buffer, viewer: object): Promise<void> {
    // Every viewer's terminal answers a question, and the guest would take a second answer for typing.
    if (this.lead && this.lead !== viewer && isReport(input.toString('latin1'))) return;
    this.lead = viewer;
    const pipe = await this.connect();
    if (pipe.writableLength > MAX_BACKLOG_BYTES) throw new Failure(NOT_READING);
    for (let at = 0; at < input.length; at += WRITE_BYTES) {
      const written = new Promise((done) => pipe.write(input.subarray(at, at + WRITE_BYTES), done));
      if (!(await waitAtMost(PATIENCE_MS, written))) throw new Failure(NOT_READING);
    }
  }

  /** Lets another viewer's terminal answer the guest from now on. */
  leave(viewer: object): void {
    if (this.lead === viewer) this.lead = undefined;
  }

  close(): void {
    this.isClosed = true;
    this.pipe?.destroy();
  }

  /** A viewer may type before QEMU has started. */
  private async connect(): Promise<Socket> {
    for (const deadline = performance.now() + PATIENCE_MS; ;) {
      if (this.isClosed) throw new Failure('The guest has stopped.');
      try {
        if (!this.pipe || this.pipe.destroyed) this.pipe = this.open();
        return this.pipe;
      } catch (error) {
        if (performance.now() > deadline) throw new Failure(`Cannot reach the guest's console: ${messageOf(error)}`);
      }
      await sleep(RETRY_MS);
    }
  }

  /** Fails at once if QEMU is not there to read. */
  private open(): Socket {
    const fd = openSync(this.folder.file('consoleIn'), constants.O_WRONLY | constants.O_NONBLOCK);
    const pipe = new Socket({ fd, readable: false });
    return pipe.on('error', () => pipe.destroy());
  }
}
