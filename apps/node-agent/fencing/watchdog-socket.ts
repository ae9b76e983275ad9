// The TypeScript end of native/watchdog.c.
import { once } from 'node:events';
import type { Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { z } from 'zod';
import { type HeartbeatStreak, type SlotTerms, slotTermsSchema } from '#libs/control';
import type { Command } from '#libs/jail';
import { Failure, identify } from '#libs/runtime';
import { type HeldProcess } from '../system/process';
import { connectInFolder } from '../system/sockets';

const answerSchema = z.object({
  nowMs: z.number(),
  hasGuests: z.boolean(),
  /** A watchdog that 0.1.0 started does not say, and keeps the device that it has. */
  hasDevice: z.boolean().optional(),
  epoch: z.int().nullable(),
  slot: slotTermsSchema.nullable(),
  beating: z.object({ since: z.number(), until: z.number(), heartbeatMs: z.number() }).nullable(),
});

export type WatchdogAnswer = z.infer<typeof answerSchema>;

type Words = { renew: number; epoch: number; slot: SlotTerms; beating: HeartbeatStreak };

/** One connection to a watchdog. It closes when that dies, and never reaches the next one. */
export class WatchdogSocket {
  readonly closed: Promise<void>;
  private readonly lines: AsyncIterator<string, undefined>;

  private constructor(private readonly socket: Socket) {
    const reader = createInterface({ input: socket }).on('error', () => undefined);
    this.lines = reader[Symbol.asyncIterator]();
    this.closed = new Promise((resolve) => socket.on('error', () => undefined).once('close', () => resolve()));
    void this.closed.then(() => reader.close());
  }

  static async open(folder: string): Promise<WatchdogSocket> {
    const socket = connectInFolder(folder, 'watchdog.sock');
    await once(socket, 'connect');
    return new WatchdogSocket(socket);
  }

  tell<Word extends keyof Words>(word: Word, value: Words[Word]): void {
    this.socket.write(`${word} ${JSON.stringify(value)}\n`);
  }

  useDevice(path = ''): void {
    this.socket.write(`device ${path}\n`);
  }

  /** Gives `undefined` if the watchdog has died. One that is frozen answers when it thaws. */
  async ask(): Promise<WatchdogAnswer | undefined> {
    const line = await this.request('ask');
    return line === undefined ? undefined : answerSchema.parse(JSON.parse(line));
  }

  surrender(): Promise<void> {
    this.socket.write('surrender\n');
    return this.closed;
  }

  /** As `spawnHeld`, but the watchdog is the parent. It uses up the connection. */
  async spawn({ program, args, input = '/dev/null' }: Command, cwd: string, outputFile: string): Promise<HeldProcess> {
    const words = [cwd, outputFile, input, program, ...args];
    if (words.some((word) => word.includes('\0'))) throw new Failure('A command line cannot hold a NUL.');
    const pid = await this.request('spawn');
    if (pid === undefined) throw new Failure("The host's lease lapsed while the guest was starting.");
    return {
      id: identify(Number(pid)),
      release: () => this.socket.end([words.length, ...words, ''].join('\0')),
      cancel: () => this.close(),
    };
  }

  close(): void {
    this.socket.destroy();
  }

  private async request(word: string): Promise<string | undefined> {
    this.socket.write(`${word}\n`);
    return (await this.lines.next().catch(() => undefined))?.value;
  }
}
