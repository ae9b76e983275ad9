import type { Duplex } from 'node:stream';
import { type Frame, messageOf, sendFrame } from '#libs/runtime';
import { FRAME, StreamEnd, type StreamLost } from './stream-end';

/**
 * Its readable side ends only if the gateway has sent all that it meant to. To end or destroy it tells the gateway
 * nothing: how the work turns out does.
 */
export class HostEnd extends StreamEnd {
  private readonly gone = new AbortController();

  /** Aborts when the gateway has gone. */
  get signal(): AbortSignal {
    return this.gone.signal;
  }

  /** Says something small about the bytes that follow. Those before it must have left. */
  announce(value: object): Promise<void> {
    return this.put(FRAME.announcement, Buffer.from(JSON.stringify(value)));
  }

  protected onFrame({ kind }: Frame): void {
    if (kind === FRAME.end) this.push(null);
  }

  protected onDisconnect(error: StreamLost): void {
    this.gone.abort(error);
    this.destroy(error);
  }
}

/** Tells the gateway what the work gives or throws. Never rejects. */
export async function serveStream(socket: Duplex, work: (stream: HostEnd) => Promise<unknown>): Promise<void> {
  const stream = new HostEnd(socket, 'the gateway');
  let last: readonly [number, string];
  try {
    const result = await work(stream);
    if (stream.writableLength > 0) await flushed(stream);
    last = [FRAME.result, JSON.stringify(result ?? {})];
  } catch (error) {
    last = [FRAME.refusal, messageOf(error)];
  }
  // What still comes is read and dropped. A socket that closed with bytes unread would take the last frame with it.
  stream.destroy();
  await sendFrame(socket, last[0], 0, Buffer.from(last[1])).catch(() => socket.destroy());
  // The gateway hangs up once it has read that. One that reads slowly still sends pings.
  await stream.disconnected;
}

const flushed = (stream: HostEnd): Promise<void> =>
  new Promise((resolve, reject) => stream.end((error?: Error | null) => (error ? reject(error) : resolve())));
