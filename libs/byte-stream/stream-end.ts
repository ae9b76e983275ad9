// What both ends of a stream share. Bytes travel in frames, so that an end that was meant can be told from a connection
// that broke: half of a file must never pass for the whole. No frame is read until the one before it has been taken,
// which holds the sender back, and keeps an error behind the bytes that came before it.
import { Duplex } from 'node:stream';
import { Failure, type Frame, framesOf, MAX_FRAME_BYTES, messageOf, sendFrame } from '#libs/runtime';

export const FRAME = {
  data: 1,
  /** From the gateway: it sends no more. */
  end: 2,
  /** From the host: JSON about the bytes that follow. */
  announcement: 3,
  /** From the host, last: JSON. */
  result: 4,
  /** From the host, last: a sentence. */
  refusal: 5,
  ping: 6,
} as const;

const SILENCE_MS = 30_000;
const PING_MS = 5000;

/** The connection broke, or the other end fell silent. To try again may help. */
export class StreamLost extends Failure {}

type Done = (error?: Error | null) => void;

export abstract class StreamEnd extends Duplex {
  /** Resolves once the connection has closed. */
  readonly disconnected: Promise<void>;
  private wake = (): void => undefined;

  /** `peer` is the other end, as errors name it. */
  constructor(
    protected readonly socket: Duplex,
    private readonly peer: string,
  ) {
    super({ readableHighWaterMark: 0, autoDestroy: false });
    // Whoever waits for bytes, a write or the result is told.
    this.on('error', () => undefined);
    const pings = setInterval(() => {
      if (socket.writable && socket.writableLength === 0) sendFrame(socket, FRAME.ping, 0).catch(() => undefined);
    }, PING_MS).unref();
    socket.on('error', () => undefined).once('close', () => clearInterval(pings));
    for (const each of [this, socket]) each.once('close', () => this.wake());
    this.disconnected = this.receive().then((cause) => {
      socket.destroy();
      this.onDisconnect(this.lost(cause));
    });
  }

  /** Writes, and resolves once the bytes have left. */
  send(bytes: Buffer): Promise<void> {
    return new Promise((resolve, reject) => this.write(bytes, (error) => (error ? reject(error) : resolve())));
  }

  override _read(): void {
    this.wake();
  }

  override _write(bytes: Buffer, _encoding: string, done: Done): void {
    const sent: Promise<void>[] = [];
    for (let at = 0; at < bytes.length; at += MAX_FRAME_BYTES)
      sent.push(this.put(FRAME.data, bytes.subarray(at, at + MAX_FRAME_BYTES)));
    Promise.all(sent).then(() => done(), done);
  }

  protected put(kind: number, bytes?: Buffer): Promise<void> {
    return sendFrame(this.socket, kind, 0, bytes).catch((error: unknown) => {
      throw this.lost(messageOf(error));
    });
  }

  /** Gets every frame that is not data. */
  protected abstract onFrame(frame: Frame): void;

  protected abstract onDisconnect(error: StreamLost): void;

  private lost(cause: string): StreamLost {
    return new StreamLost(`the connection to ${this.peer} was lost: ${cause}`);
  }

  /** Gives why the connection ended. */
  private async receive(): Promise<string> {
    let isHeldBack = false;
    const silence = setTimeout(() => isHeldBack || this.socket.destroy(new Error('it fell silent')), SILENCE_MS);
    silence.unref();
    try {
      for await (const frame of framesOf(this.socket)) {
        isHeldBack = true;
        if (frame.kind === FRAME.data) await this.deliver(frame.bytes);
        else this.onFrame(frame);
        isHeldBack = false;
        silence.refresh();
      }
      return 'it was closed';
    } catch (error) {
      return messageOf(error);
    } finally {
      clearTimeout(silence);
    }
  }

  private deliver(bytes: Buffer): Promise<void> {
    return new Promise((resolve) => {
      this.wake = resolve;
      if (this.destroyed || this.push(bytes) || this.socket.destroyed) resolve();
    });
  }
}
