// One WebSocket on a guest's serial console or screen. It outlives the streams that serve it: when the guest moves or
// its agent restarts, another is opened to whichever host has the guest then.
import { on } from 'node:events';
import type { WebSocket } from 'ws';
import { type GatewayEnd, StreamLost, StreamRefused } from '#libs/byte-stream';
import type { StreamPurpose } from '#libs/control';
import type { Instance } from '#libs/domain';
import { Failure, pause } from '#libs/runtime';
import { ApiProblem } from '../http/problems';
import { HostUnreachable } from '../shared/host-streams';

const RETRY_MS = 100;

/** Long enough for an agent to restart. */
const TIMEOUT_MS = 30_000;

/** A host sees its guest stop or leave before this gateway does. */
const NEWS_MS = 5000;

/** Proxies close a connection that is quiet. */
const PING_MS = 25_000;

const MAX_REASON_BYTES = 123;

export const CLOSE = { normal: 1000, goingAway: 1001, badInput: 1002, failed: 1011 } as const;

export type ViewedGuest = Readonly<{
  /** The instance as it is now, unless it has been destroyed. */
  instance(): Instance | undefined;
  /** Resolves once `run` is not the instance's, or on the signal, or after the time. */
  runEnded(run: string, signal: AbortSignal, timeoutMs?: number): Promise<unknown>;
  open(host: string, purpose: StreamPurpose): Promise<GatewayEnd>;
}>;

/** What is spoken on the socket. */
export interface Session {
  purposeFor(run: string): StreamPurpose;
  /** Relays the host's output until the stream is over. It calls `attached` once the stream may be given input. */
  relay(stream: GatewayEnd, attached: () => void): Promise<void>;
}

type Run = NonNullable<Instance['run']>;

function clip(reason: string): string {
  const { read } = new TextEncoder().encodeInto(reason, new Uint8Array(MAX_REASON_BYTES));
  return reason.slice(0, read);
}

/** The next host, or the same one a moment later, may do better. */
const isPassing = (error: unknown): boolean =>
  error instanceof StreamLost || (error instanceof ApiProblem && error.code === 'unavailable');

export class Viewer {
  /** Aborts when this end closes, or when the client has left and all that it sent has been passed on. */
  private readonly over = new AbortController();
  /** The socket is not read while these wait, which holds back a client that sends faster than the guest reads. */
  private readonly inbox = on(this.socket, 'message', { close: ['close'], highWaterMark: 1, signal: this.over.signal });
  /** The stream that takes input just now. */
  private stream: GatewayEnd | undefined;
  private wasAttached = false;
  private wakeSender = (): void => undefined;

  constructor(
    private readonly socket: WebSocket,
    private readonly guest: ViewedGuest,
  ) {
    const pings = setInterval(() => socket.bufferedAmount === 0 && socket.ping(), PING_MS).unref();
    socket.on('error', () => undefined).once('close', () => clearInterval(pings));
    this.over.signal.addEventListener('abort', () => this.wakeSender());
  }

  async *messages(): AsyncGenerator<Buffer, void> {
    try {
      for await (const [message] of this.inbox as AsyncIterable<[Buffer]>) yield message;
    } catch {
      // The socket has closed, or is closing.
    }
  }

  /** Resolves once the bytes have left, so a slow client holds one piece here. */
  show(bytes: Buffer): Promise<unknown> {
    return new Promise((sent) => this.socket.send(bytes, sent));
  }

  /**
   * Waits for a stream that takes input, and then asks for that. What is lost with a stream may have arrived, so it is
   * not sent again.
   */
  async sendToGuest(input: () => Buffer): Promise<void> {
    while (!this.stream && !this.over.signal.aborted) await new Promise<void>((wake) => (this.wakeSender = wake));
    await this.stream?.send(input()).catch(() => undefined);
  }

  /** Resolves once the socket has closed or is closing. `input` is the work of passing on all that the client sends. */
  async follow(session: Session, input: Promise<void>): Promise<void> {
    await Promise.all([this.followGuest(session), input.finally(() => this.over.abort())]);
  }

  close(code: number, reason: string): void {
    this.stream?.destroy();
    this.over.abort();
    this.socket.close(code, clip(reason));
    this.socket.resume();
  }

  private async followGuest(session: Session): Promise<void> {
    const { signal } = this.over;
    for (let servedAt = performance.now(); !signal.aborted;) {
      const instance = this.guest.instance();
      if (!instance?.run) {
        this.close(CLOSE.normal, `the instance is ${instance?.state ?? 'destroyed'}`);
        return;
      }
      const { run, state } = instance;
      const { error, attached } = await this.attach(session, run);
      // A host may have yet to hear of a start, which has a deadline of its own.
      const isStarting = state === 'starting' || state === 'resuming';
      const isEarly = isStarting && !attached && error instanceof StreamRefused;
      if (attached || isStarting) servedAt = performance.now();
      if (error instanceof StreamRefused && !isEarly) await this.guest.runEnded(run.id, signal, NEWS_MS);
      if (this.over.signal.aborted || this.guest.instance()?.run?.id !== run.id) continue;
      const isCutOff = error instanceof HostUnreachable && !this.wasAttached;
      if (isEarly || (isPassing(error) && !isCutOff && performance.now() - servedAt < TIMEOUT_MS))
        await pause(RETRY_MS, signal);
      else if (error instanceof Failure || error instanceof ApiProblem) this.close(CLOSE.failed, error.message);
      else throw error;
    }
  }

  /** Serves the viewer from one stream, until that fails, its run ends, or the viewer leaves. */
  private async attach(session: Session, run: Run): Promise<Readonly<{ error: unknown; attached: boolean }>> {
    const done = new AbortController();
    let attached = false;
    let stream: GatewayEnd | undefined;
    // The host passes on what it has been sent before it gives its result.
    const leave = (): unknown => (attached ? stream?.end() : stream?.destroy());
    try {
      const opened = (stream = await this.guest.open(run.host, session.purposeFor(run.id)));
      this.over.signal.throwIfAborted();
      this.over.signal.addEventListener('abort', leave);
      void this.guest.runEnded(run.id, done.signal).then(() => opened.destroy());
      await session.relay(opened, () => {
        [attached, this.wasAttached, this.stream] = [true, true, opened];
        this.wakeSender();
      });
      throw new StreamRefused('its host has closed the stream');
    } catch (error) {
      return { error, attached };
    } finally {
      this.stream = undefined;
      this.over.signal.removeEventListener('abort', leave);
      done.abort();
      stream?.destroy();
    }
  }
}
