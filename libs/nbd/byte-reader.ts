import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { acknowledging } from './acknowledge';
import { readIntoOneBuffer } from './reuse-buffer';

const MAX_HELD_BYTES = 256 << 10;

export class PeerLeft extends Error {
  override readonly message = 'it closed the connection';
}

type Wanted = { into: Buffer; filled: number; resolve(): void; reject(error: Error): void };

/** Reads exact counts of bytes from a stream, straight into the caller's buffers. One read at a time. */
export class ByteReader {
  private readonly held: Buffer[] = [];
  private heldBytes = 0;
  private wanted: Wanted | undefined;
  private fault: Error | undefined;
  private areChunksLent = false;

  constructor(
    private readonly stream: Duplex,
    private readonly onArrival?: () => void,
  ) {
    const left = (): void => this.end(new PeerLeft());
    stream.on('data', this.receive).on('end', left).on('close', left);
    stream.on('error', (error) => this.end(error)).resume();
    if (stream.destroyed || stream.readableEnded) left();
  }

  /** For a socket that will carry a lot, and has no other reader. */
  static forBulk(socket: Socket): ByteReader {
    const reader = new ByteReader(socket, acknowledging(socket));
    reader.areChunksLent = readIntoOneBuffer(socket, reader.receive);
    return reader;
  }

  async read(length: number): Promise<Buffer> {
    const bytes = Buffer.allocUnsafe(length);
    await this.readInto(bytes);
    return bytes;
  }

  readInto(into: Buffer): Promise<void> {
    return new Promise((resolve, reject) => {
      this.wanted = { into, filled: 0, resolve, reject };
      this.deliver();
      if (this.heldBytes < MAX_HELD_BYTES && this.stream.isPaused()) this.stream.resume();
    });
  }

  /** Leaves the stream to another reader. Says whether bytes came that nobody had asked for. */
  detach(): boolean {
    this.stream.off('data', this.receive);
    this.wanted = undefined;
    return this.heldBytes > 0;
  }

  private readonly receive = (chunk: Buffer): void => {
    const { wanted } = this;
    this.onArrival?.();
    // Most chunks fall in the middle of a large read.
    if (wanted && chunk.length < wanted.into.length - wanted.filled) {
      wanted.into.set(chunk, wanted.filled);
      wanted.filled += chunk.length;
      return;
    }
    this.held.push(this.areChunksLent ? Buffer.from(chunk) : chunk);
    this.heldBytes += chunk.length;
    this.deliver();
    if (this.heldBytes >= MAX_HELD_BYTES) this.stream.pause();
  };

  private end(fault: Error): void {
    this.fault ??= fault;
    this.deliver();
  }

  private deliver(): void {
    const { wanted, held } = this;
    if (!wanted) return;
    for (let chunk = held[0]; chunk && wanted.filled < wanted.into.length; chunk = held[0]) {
      const count = chunk.copy(wanted.into, wanted.filled);
      wanted.filled += count;
      this.heldBytes -= count;
      if (count === chunk.length) held.shift();
      else held[0] = chunk.subarray(count);
    }
    if (wanted.filled === wanted.into.length) wanted.resolve();
    else if (this.fault) wanted.reject(this.fault);
    else return;
    this.wanted = undefined;
  }
}
