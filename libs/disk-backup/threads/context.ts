// What a task has at hand on its thread.
import { NbdClient } from '#libs/nbd';
import type { Repository } from '#libs/restic';
import { Failure } from '#libs/runtime';
import { release } from '../release';
import type { Link } from './messages';

export type Context = Readonly<{
  repository: Repository;
  signal: AbortSignal;
  advance(bytes: number): void;
  /** Says of each blob whether this task is to store it. */
  claim(ids: readonly string[]): Promise<readonly boolean[]>;
  /** Has this memory moved with the result, and not copied. */
  handOver(bytes: Uint8Array): void;
}>;

/** Fresh memory costs a page fault for every 4 KiB, and is given back only by the garbage collector. */
class Spares {
  private readonly free: Buffer[] = [];

  constructor(private readonly bytes: number) {}

  /** The buffer holds whatever it last held. */
  async lend<T>(length: number, work: (buffer: Buffer) => Promise<T>): Promise<T> {
    if (length > this.bytes) return work(Buffer.allocUnsafeSlow(length));
    const buffer = this.free.pop() ?? Buffer.allocUnsafeSlow(this.bytes);
    try {
      return await work(buffer.subarray(0, length));
    } finally {
      this.free.push(buffer);
    }
  }

  releaseUnused(): void {
    for (const buffer of this.free.splice(0)) release(buffer);
  }
}

/** Large enough for a block, sealed or not. */
export const blockSpares = new Spares(2 ** 20 + 8192);

export const PACK_BYTES = 8 << 20;
export const packSpares = new Spares(PACK_BYTES);

const connections = new Map<string, { client: Promise<NbdClient>; ending: AbortController }>();

export function hangUp(link: string): void {
  const connection = connections.get(link);
  connections.delete(link);
  connection?.ending.abort();
  // The disk's tree comes next, which may need the room.
  if (connections.size === 0) packSpares.releaseUnused();
}

/** A task that is cancelled takes the connection with it, since its job is over. */
export async function withDisk<T>(link: Link, signal: AbortSignal, work: (disk: NbdClient) => Promise<T>): Promise<T> {
  let connection = connections.get(link.id);
  if (!connection) {
    const ending = new AbortController();
    connection = { ending, client: NbdClient.connect(link.target, { signal: ending.signal }) };
    connections.set(link.id, connection);
  }
  signal.addEventListener('abort', () => hangUp(link.id));
  const disk = await connection.client;
  if (disk.bytes !== link.bytes) throw new Failure('The disk changed its size during the job.');
  return work(disk);
}
