// Runs commands in a guest, through the QEMU guest agent.
//
// The socket accepts requests whether or not anything in the guest is listening, and they wait there. So a command is
// sent only just after the agent has answered; otherwise it might run long after its caller was told that it failed.
import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { Failure } from '#libs/runtime';
import type { ExecResult } from '../driver';
import { Channel, CommandRefused } from './channel';
import { execRequest, execStatusSchema, resultOf } from './exec';
import { RUN_FILES } from './run-folder';

/** A request is lost if the agent dies while reading it, so it is repeated. */
const SYNC_TIMEOUT_MS = 5000;
const RECONNECT_PAUSE_MS = 100;
const POLL_MS = { first: 10, longest: 250 };

const startedSchema = z.object({ pid: z.int() });

type TimeLeft = () => number;

export class GuestAgent {
  private channel: Channel | undefined;
  private closedBecause: string | undefined;

  constructor(private readonly folder: string) {}

  async exec(command: readonly string[], timeoutMs: number): Promise<ExecResult> {
    const deadlineMs = performance.now() + timeoutMs;
    const leftMs = (): number => Math.max(0, Math.ceil(deadlineMs - performance.now()));
    const limit = `${timeoutMs / 1000} s`;

    if (!(await this.synchronise(leftMs))) {
      throw new Failure(`The guest agent did not answer within ${limit}. Does the guest run qemu-guest-agent?`);
    }
    try {
      const { pid } = startedSchema.parse(await this.connection().call('guest-exec', execRequest(command), leftMs()));
      return resultOf(command, await this.awaitExit(pid, leftMs));
    } catch (error) {
      this.assertOpen();
      if (error instanceof Failure) throw error;
      if (error instanceof CommandRefused) throw new Failure(`The guest agent refused: ${error.message.slice(0, 300)}`);
      if (error instanceof z.ZodError) throw new Failure('The guest agent gave an answer that makes no sense.');
      if (!this.channel?.isOpen) throw new Failure('The connection to the guest agent broke while the command ran.');
      throw new Failure(`The command did not end within ${limit}. It may still be running in the guest.`);
    }
  }

  /** Fails every exec, present and future, with this reason. */
  close(reason: string): void {
    this.closedBecause ??= reason;
    this.channel?.close();
  }

  private assertOpen(): void {
    if (this.closedBecause !== undefined) throw new Failure(this.closedBecause);
  }

  /** QEMU serves one client on this socket, so concurrent execs share the connection. */
  private connection(): Channel {
    this.assertOpen();
    if (!this.channel?.isOpen) this.channel = new Channel(this.folder, RUN_FILES.guestAgent);
    return this.channel;
  }

  /** Clears whatever half-sent messages an earlier client left in either direction, and waits for an answer. */
  private async synchronise(leftMs: TimeLeft): Promise<boolean> {
    while (leftMs() > 0) {
      try {
        const channel = this.connection();
        channel.reset();
        await channel.call('guest-sync-delimited', { id: randomInt(2 ** 31) }, Math.min(SYNC_TIMEOUT_MS, leftMs()));
        return true;
      } catch {
        this.assertOpen();
        await sleep(Math.min(RECONNECT_PAUSE_MS, leftMs()));
      }
    }
    return false;
  }

  private async awaitExit(pid: number, leftMs: TimeLeft): Promise<z.infer<typeof execStatusSchema>> {
    for (let pauseMs = POLL_MS.first; leftMs() > 0; pauseMs = Math.min(pauseMs * 1.5, POLL_MS.longest)) {
      await sleep(Math.min(pauseMs, leftMs()));
      // The result can be read only once, so this call gets all the time there is rather than a second try.
      const status = execStatusSchema.parse(await this.connection().call('guest-exec-status', { pid }, leftMs()));
      if (status.exited) return status;
    }
    throw new Error('out of time');
  }
}
