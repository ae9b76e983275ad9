// One WebSocket on one guest's serial console. The host keeps the output, and the viewer asks for the next piece only
// once the last has left, so a slow client holds one piece here and delays no other viewer.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { WebSocket } from 'ws';
import type { ZodType } from 'zod';
import { answerSchemas, type Call } from '#libs/control';
import type { Instance } from '#libs/domain';
import { drawingOnly } from '#libs/notation';
import { pause } from '#libs/runtime';

const READ_WAIT_MS = 10_000;
const ANSWER_MS = 10_000;
const RETRY_MS = 100;

/** Long enough for an agent to restart. */
const TIMEOUT_MS = 30_000;

/** Proxies close a connection that is quiet. */
const PING_MS = 25_000;

const WRITE_BYTES = 1024;
const MAX_REASON_BYTES = 123;

export const CLOSE = { normal: 1000, goingAway: 1001, failed: 1011 } as const;

export type ConsoleTarget = Readonly<{
  /** The instance as it is now, unless it has been destroyed. */
  instance(): Instance | undefined;
  /** Resolves once `run` is not the instance's, or on the signal, or after the time. */
  runEnded(instance: Instance, run: string, timeoutMs: number, signal: AbortSignal): Promise<unknown>;
  call(host: string, call: Call, timeoutMs: number): Promise<unknown>;
}>;

type Run = NonNullable<Instance['run']>;

function errorOf(answer: unknown, { host }: Run): string {
  return answerSchemas.error.safeParse(answer).data?.error ?? `its host ${host} does not answer`;
}

function clip(reason: string): string {
  const { read } = new TextEncoder().encodeInto(reason, new Uint8Array(MAX_REASON_BYTES));
  return reason.slice(0, read);
}

/** The questions in old output were answered long ago. A terminal that answered again would type into the guest. */
const replayOf = (output: Buffer): Buffer => Buffer.from(drawingOnly(output.toString('latin1')), 'latin1');

export class ConsoleSession {
  private readonly id = randomUUID();
  private readonly closed = new AbortController();
  private typed = Promise.resolve();
  private backlog = 0;
  /** This end has closed. What a client typed before it left is still delivered. */
  private cutOff = false;

  constructor(
    private readonly socket: WebSocket,
    private readonly target: ConsoleTarget,
  ) {}

  /** Resolves once the socket has closed or is closing. */
  async relay(): Promise<void> {
    const { socket } = this;
    const pings = setInterval(() => socket.bufferedAmount === 0 && socket.ping(), PING_MS).unref();
    socket.on('close', () => this.closed.abort()).on('error', () => this.closed.abort());
    socket.on('message', (input: Buffer) => this.queue(input));
    await this.relayOutput().finally(() => clearInterval(pings));
    await this.leave();
  }

  close(code: number, reason: string): void {
    this.cutOff = true;
    this.closed.abort();
    this.socket.close(code, clip(reason));
    this.socket.resume();
  }

  private async relayOutput(): Promise<void> {
    let cursor: string | null = null;
    while (!this.closed.signal.aborted) {
      const chunk: Readonly<{ output: string; cursor: string }> | undefined = await this.ask(
        (instance, run) => this.read(instance, run, cursor),
        answerSchemas.consoleRead,
        () => !this.closed.signal.aborted,
      );
      if (!chunk) return;
      const printed = Buffer.from(chunk.output, 'base64');
      const output = cursor === null ? replayOf(printed) : printed;
      cursor = chunk.cursor;
      if (output.length === 0) await pause(RETRY_MS, this.closed.signal);
      else await new Promise((sent) => this.socket.send(output, sent));
    }
  }

  /** Lets another viewer's terminal answer the guest from now on. */
  private async leave(): Promise<void> {
    await this.typed;
    const run = this.target.instance()?.run;
    if (run) await this.send(run, '');
  }

  private send({ host, id }: Run, input: string): Promise<unknown> {
    return this.target.call(host, { call: 'console-write', run: id, input, viewer: this.id }, ANSWER_MS);
  }

  /** A migration's source prints no more, so the wait for it is given up at the switch-over. */
  private async read(instance: Instance, run: Run, cursor: string | null): Promise<unknown> {
    const done = new AbortController();
    const stop = (): void => done.abort();
    const timeoutMs = READ_WAIT_MS + ANSWER_MS;
    // The first read is the replay, so it must not wait for new output.
    const waitMs = cursor === null ? 0 : READ_WAIT_MS;
    this.closed.signal.addEventListener('abort', stop);
    try {
      return await Promise.race([
        this.target.call(run.host, { call: 'console-read', run: run.id, cursor, waitMs }, timeoutMs),
        this.target.runEnded(instance, run.id, timeoutMs, done.signal).then(() => undefined),
      ]);
    } finally {
      this.closed.signal.removeEventListener('abort', stop);
      stop();
    }
  }

  /** The socket is not read while input waits, which holds back a client that types faster than the guest reads. */
  private queue(input: Buffer): void {
    if (this.cutOff) return;
    this.backlog += 1;
    this.socket.pause();
    this.typed = this.typed.then(async () => {
      for (let at = 0; at < input.length && !this.cutOff; at += WRITE_BYTES) {
        await this.write(input.toString('base64', at, at + WRITE_BYTES));
      }
      this.backlog -= 1;
      if (this.backlog === 0) this.socket.resume();
    });
  }

  /** Input that the host has refused is sent again. Input without an answer may have been typed, so it is not. */
  private async write(input: string): Promise<void> {
    await this.ask(
      (_instance, run) => this.send(run, input),
      answerSchemas.consoleWrite.strict(),
      (answer) => answer !== undefined,
    );
  }

  /** Asks whichever host has the guest, until one gives a good answer. Otherwise it closes the socket, and says why. */
  private async ask<T>(
    call: (instance: Instance, run: Run) => Promise<unknown>,
    schema: ZodType<T>,
    mayRepeat: (answer: unknown) => boolean,
  ): Promise<T | undefined> {
    let deadline = performance.now() + TIMEOUT_MS;
    while (!this.cutOff) {
      const instance = this.target.instance();
      if (!instance?.run) {
        this.close(CLOSE.normal, `the instance is ${instance?.state ?? 'destroyed'}`);
        break;
      }
      const answer = await call(instance, instance.run);
      const { data } = schema.safeParse(answer);
      if (data !== undefined) return data;
      // A host that is still fetching the image has no console yet. The start has a deadline of its own.
      if (instance.state === 'starting' || instance.state === 'resuming') deadline = performance.now() + TIMEOUT_MS;
      if (mayRepeat(answer) && performance.now() < deadline) await sleep(RETRY_MS);
      else if (this.closed.signal.aborted) break;
      else this.close(CLOSE.failed, errorOf(answer, instance.run));
    }
    return undefined;
  }
}
