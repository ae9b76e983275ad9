// A file that the guest agent has open. The handle is the guest's, so it outlasts a migration, but not a reboot.
import { z } from 'zod';
import { Failure } from '#libs/runtime';
import type { GuestAgent } from './guest-agent';

/**
 * The agent does one thing at a time, so this is what a health check may wait for: a tenth of a second under emulation.
 * Larger writes are no faster, as the time goes into reading their JSON. Nor are several at once, whose answers get lost.
 */
export const WRITE_BYTES = 256 << 10;
/** In base64 it fits in a line of the agent's socket. */
const READ_BYTES = 1 << 20;
/** Enough to sit out a freeze. */
const STEP_TIMEOUT_MS = 120_000;

const writtenSchema = z.object({ count: z.int() });
const readSchema = z.object({ 'buf-b64': z.string().default('') });
const soughtSchema = z.object({ position: z.int().nonnegative() });

export class GuestFile {
  /** After a reboot, the same number may be the handle of another file. */
  private readonly rebooted = this.agent.nextReset;
  private isClosed = false;

  constructor(
    private readonly agent: GuestAgent,
    readonly handle: number,
  ) {}

  static async open(agent: GuestAgent, path: string, mode: 'rb' | 'wb'): Promise<GuestFile> {
    return new GuestFile(agent, await agent.transfer('guest-file-open', { path, mode }, z.int(), STEP_TIMEOUT_MS));
  }

  async write(bytes: Buffer): Promise<void> {
    const { count } = await this.ask('guest-file-write', { 'buf-b64': bytes.toString('base64') }, writtenSchema);
    if (count !== bytes.length) throw new Failure(`The guest wrote only ${count} of ${bytes.length} bytes.`);
  }

  /** The next piece, which is empty at the end. */
  async read(): Promise<Buffer> {
    return Buffer.from((await this.ask('guest-file-read', { count: READ_BYTES }, readSchema))['buf-b64'], 'base64');
  }

  /** Gives the new position. */
  async seek(offset: number, whence: 'set' | 'end' = 'set'): Promise<number> {
    return (await this.ask('guest-file-seek', { offset, whence }, soughtSchema)).position;
  }

  /** A full disk may show only now. */
  async flush(): Promise<void> {
    await this.ask('guest-file-flush', {}, z.unknown());
  }

  /** It is tried only once: an agent that could not close a file keeps the handle, and would free it twice. */
  async close(): Promise<void> {
    if (this.isClosed) return;
    this.isClosed = true;
    await this.ask('guest-file-close', {}, z.unknown());
  }

  private ask<T>(command: string, args: object, schema: z.ZodType<T>): Promise<T> {
    return this.agent.transfer(command, { handle: this.handle, ...args }, schema, STEP_TIMEOUT_MS, this.rebooted);
  }
}

/** The same bytes, in pieces of the size that suits a write. */
export async function* piecesOf(source: AsyncIterable<Buffer> | Iterable<Buffer>): AsyncGenerator<Buffer> {
  let held: Buffer[] = [];
  let heldBytes = 0;
  for await (const chunk of source) {
    held.push(chunk);
    heldBytes += chunk.length;
    if (heldBytes < WRITE_BYTES) continue;
    let rest = Buffer.concat(held);
    for (; rest.length >= WRITE_BYTES; rest = rest.subarray(WRITE_BYTES)) yield rest.subarray(0, WRITE_BYTES);
    [held, heldBytes] = [[rest], rest.length];
  }
  if (heldBytes > 0) yield Buffer.concat(held);
}
