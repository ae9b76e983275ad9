// A running guest of guest/reader, and the calls to it. The disks that it mounts may have taken it over, so whatever it
// says is bounded in size and in time. The first thing to go wrong ends it, and is the error of every later call.
import { mkdtemp, rm } from 'node:fs/promises';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Command, Jail } from '#libs/jail';
import { Alarm, Failure } from '#libs/runtime';
import { type Answer, callLine, MAX_ANSWER_BYTES, parseAnswer, wordsOf } from './calls';
import { findReader, guestCommand, type GuestDisk, Launched, MAX_DISKS, overlayCommand } from './launch';

/** Progress is any traffic with a disk or a port. Time in which the caller takes no data does not count. */
const STALL_MS = 120_000;
/** For the search, and then for each chunk of data. A guest could otherwise read its disks for ever. */
const FRUITLESS_MS = 30 * 60_000;
const LOOK_MS = 500;

export class Guest {
  private readonly failed = new AbortController();
  private readonly alarm = new Alarm();
  private readonly signal: AbortSignal;
  private process?: Launched;
  private calls?: Socket;
  private data?: Socket;
  private heard = '';
  private deadline = performance.now() + FRUITLESS_MS;

  constructor(
    signal: AbortSignal,
    private readonly stallMs = STALL_MS,
  ) {
    this.signal = AbortSignal.any([signal, this.failed.signal]);
    this.signal.addEventListener('abort', () => this.alarm.ring());
  }

  async start(disks: readonly GuestDisk[]): Promise<void> {
    if (disks.length === 0 || disks.length > MAX_DISKS) {
      throw new Failure(`A file can be read from 1 to ${MAX_DISKS} disks, and there are ${disks.length}.`);
    }
    const [reader, jail] = await Promise.all([findReader(), Jail.open(undefined)]);
    const folder = await mkdtemp(join(tmpdir(), 'drover-reader-'));
    try {
      const overlayOf = (index: number): string => join(folder, `${index}.qcow2`);
      const overlays = [...disks.keys()].map(overlayOf);
      const command = await guestCommand(jail, reader, overlays);
      for (const [index, disk] of disks.entries()) await this.makeOverlay(overlayCommand(jail, overlayOf(index)), disk);
      const { sockets, ended } = this.launch(command, disks, 2);
      void ended.then((words) => this.fail(`ended early: ${words ?? 'it powered off'}`));
      [this.calls, this.data] = sockets.slice(disks.length);
      this.calls?.on('data', (chunk: Buffer) => this.hear(chunk));
      this.data?.on('readable', () => this.alarm.ring());
      await this.nextAnswer();
    } finally {
      // QEMU has the overlays open. With no name, what is written to them goes with it, however it ends.
      await rm(folder, { recursive: true, force: true });
    }
  }

  /** Calls a program, or a function of guest/reader/init. */
  call(...words: readonly string[]): Promise<Answer> {
    this.calls?.write(callLine(words));
    return this.nextAnswer();
  }

  /** Makes a call that ends in `send`, and gives what that sends. The guest then says how much that was. */
  async *receive(words: readonly string[], what: string): AsyncGenerator<Buffer> {
    this.calls?.write(callLine(words));
    let [received, sent] = [0, Infinity];
    this.deadline = performance.now() + FRUITLESS_MS;
    while (received < sent) {
      const next = await this.until(() => (this.data?.read() as Buffer | null) ?? this.takeAnswer());
      if (Buffer.isBuffer(next)) {
        received += next.length;
        yield next;
        this.deadline = performance.now() + FRUITLESS_MS;
      } else {
        const count = /^(\d+) bytes? /m.exec(next.output)?.[1];
        if (!next.ok || count === undefined) throw new Failure(`Cannot read ${what}: ${wordsOf(next)}`);
        sent = Number(count);
      }
    }
    if (received > sent) throw new Failure(`Cannot read ${what}: ${sent} bytes were sent, and ${received} came.`);
  }

  /** Resolves once its process is gone. */
  async stop(): Promise<void> {
    this.fail('was stopped');
    await this.process?.ended;
  }

  private launch(command: Command, disks: readonly GuestDisk[], portCount: number): Launched {
    const launched = (this.process = new Launched(command, disks.length + portCount, this.signal));
    launched.sockets.slice(0, disks.length).forEach((socket, index) => {
      const serve = async (): Promise<void> => disks[index]?.serve(socket);
      // Once its client has gone, a server has nothing to tell but that.
      serve().catch((error: unknown) => launched.hasExited || this.failed.abort(error));
    });
    return launched;
  }

  private async makeOverlay(command: Command, disk: GuestDisk): Promise<void> {
    let end: Readonly<{ fault: string | undefined }> | undefined;
    void this.launch(command, [disk], 0).ended.then((fault) => {
      end = { fault };
      this.alarm.ring();
    });
    const { fault } = await this.until(() => end);
    if (fault !== undefined) throw new Failure(`Cannot open the disk ${disk.name}: ${fault}`);
  }

  private fail(how: string): void {
    this.failed.abort(new Failure(`The guest that reads the disks ${how}.`));
  }

  private hear(chunk: Buffer): void {
    if (this.heard.length + chunk.length > MAX_ANSWER_BYTES) this.fail('said too much');
    else this.heard += chunk.toString('latin1');
    this.alarm.ring();
  }

  private takeAnswer(): Answer | undefined {
    const end = this.heard.indexOf('\n');
    if (end < 0) return undefined;
    const line = this.heard.slice(0, end);
    this.heard = this.heard.slice(end + 1);
    return parseAnswer(line);
  }

  private nextAnswer(): Promise<Answer> {
    return this.until(() => this.takeAnswer());
  }

  private async until<T>(take: () => T | undefined): Promise<T> {
    let progress = { bytes: -1, at: 0 };
    for (;;) {
      if (performance.now() > this.deadline) this.fail(`sent nothing for ${FRUITLESS_MS / 60_000} minutes`);
      this.signal.throwIfAborted();
      const taken = take();
      if (taken !== undefined) return taken;
      const bytes = (this.process?.sockets ?? []).reduce((sum, each) => sum + each.bytesRead + each.bytesWritten, 0);
      if (bytes !== progress.bytes) progress = { bytes, at: performance.now() };
      if (performance.now() - progress.at > this.stallMs) this.fail(`made no progress for ${this.stallMs / 1000} s`);
      await this.alarm.sleep(LOOK_MS);
    }
  }
}
