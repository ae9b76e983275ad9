// An NBD client. The server may have been broken into, so every length is checked before it is read, and a read succeeds
// only if the server filled all of it: buffers are used again, and what was in them may be another guest's.
import { connect, type Socket } from 'node:net';
import { Failure, messageOf } from '#libs/runtime';
import { ByteReader } from './byte-reader';
import { type Export, type NbdTarget, nonsense, openExport, serverWords, startTls } from './handshake';
import { CHUNK, COMMAND, ERRNO, EXPORT_FLAG, LAST_CHUNK, MAGIC, readU64, REQUEST_BYTES } from './wire';

export type Extent = Readonly<{ context: string; offset: number; length: number; flags: number }>;

type Options = Readonly<{ contexts?: readonly string[]; signal?: AbortSignal; silenceMs?: number }>;
type Range = Readonly<{ offset: number; length: number }>;
type Request = Range & {
  readonly command: number;
  readonly into: Buffer | undefined;
  readonly filled: Range[];
  /** Each context's lengths and flags, as they came. */
  readonly statuses: Map<string, Buffer>;
  refusal?: string;
  settle(error?: Failure): void;
};

const SILENCE_MS = 60_000;
/** A flush may have gigabytes to write. */
const FLUSH_PATIENCE = 5;
/** QEMU takes a buffer for each read, and for larger ones it takes fresh pages each time. */
const READ_BYTES = 512 << 10;
const STATUS_SPAN_BYTES = 2 ** 31;
const MAX_STATUS_BYTES = 4 + (8 << 20);
const MAX_ERROR_BYTES = 8 << 10;
const MAX_CHUNKS = 1 << 16;

const errnoName = (errno: number): string =>
  Object.entries(ERRNO).find(([, number]) => number === errno)?.[0] ?? `error ${errno}`;

const failureAt = ({ address, port }: NbdTarget, cause: string): Failure =>
  new Failure(`The NBD server at ${address}:${port} failed: ${cause}`);

function isFilled({ offset, length, filled }: Request): boolean {
  let end = offset;
  for (const range of filled.sort((a, b) => a.offset - b.offset)) {
    if (range.offset !== end) return false;
    end += range.length;
  }
  return end === offset + length;
}

/** The last extent may reach past the request, and the first may be all there is. */
function* extentsOf(context: string, status: Buffer, from: number, to: number): Generator<Extent> {
  for (let at = 0, offset = from; at < status.length && offset < to; at += 8) {
    const length = Math.min(status.readUInt32BE(at), to - offset);
    yield { context, offset, length, flags: status.readUInt32BE(at + 4) };
    offset += length;
  }
}

function coveredBy(status: Buffer | undefined): number {
  let bytes = 0;
  for (let at = 0; status && at < status.length; at += 8) bytes += status.readUInt32BE(at);
  return bytes;
}

export class NbdClient {
  readonly bytes: number;
  private readonly requests = new Map<number, Request>();
  private lastCookie = 0;
  private fault: Failure | undefined;

  private constructor(
    private readonly target: NbdTarget,
    private readonly socket: Socket,
    private readonly reader: ByteReader,
    private readonly exported: Export,
    private readonly silenceMs: number,
  ) {
    this.bytes = exported.bytes;
    socket.setTimeout(silenceMs).on('timeout', () => {
      if (this.requests.size > 0) this.fail('it does not answer');
    });
    this.receive().catch((error: unknown) => this.fail(messageOf(error)));
  }

  /** The signal ends the connection, whenever it comes. A context that the server lacks is left out. */
  static async connect(target: NbdTarget, options: Options = {}): Promise<NbdClient> {
    const { contexts = [], signal, silenceMs = SILENCE_MS } = options;
    signal?.throwIfAborted();
    const plain = connect({ host: target.address, port: target.port, noDelay: true });
    let socket = plain;
    const abort = (): void => void socket.destroy(new Error('the work was stopped'));
    signal?.addEventListener('abort', abort);
    plain.once('close', () => signal?.removeEventListener('abort', abort));
    const timer = setTimeout(() => socket.destroy(new Error('it does not answer')), silenceMs);
    try {
      socket = await startTls(plain, target.key);
      const reader = ByteReader.forBulk(socket);
      const exported = await openExport(socket, reader, target.export, contexts);
      return new NbdClient(target, socket, reader, exported, silenceMs);
    } catch (error) {
      socket.destroy();
      throw failureAt(target, messageOf(error).trim());
    } finally {
      clearTimeout(timer);
    }
  }

  has(context: string): boolean {
    return [...this.exported.contexts.values()].includes(context);
  }

  async read(offset: number, into: Buffer): Promise<void> {
    const parts = Array.from({ length: Math.ceil(into.length / READ_BYTES) }, async (_, at) => {
      const part = into.subarray(at * READ_BYTES, (at + 1) * READ_BYTES);
      const request = await this.send(COMMAND.read, { offset: offset + at * READ_BYTES, length: part.length }, part);
      if (!isFilled(request)) throw this.fail('it sent only part of what was read');
    });
    // The buffer is the caller's again only when no part of it can still be written to.
    await Promise.allSettled(parts);
    await Promise.all(parts);
  }

  async write(offset: number, bytes: Buffer): Promise<void> {
    await this.send(COMMAND.write, { offset, length: bytes.length }, bytes);
  }

  async flush(): Promise<void> {
    if (!(this.exported.flags & EXPORT_FLAG.canFlush)) return;
    this.socket.setTimeout(this.silenceMs * FLUSH_PATIENCE);
    await this.send(COMMAND.flush, { offset: 0, length: 0 }).finally(() => this.socket.setTimeout(this.silenceMs));
  }

  /** Goes through the whole disk. Each context's extents come in order, and leave no gap. */
  async scan(visit: (extent: Extent) => void): Promise<void> {
    const contexts = [...this.exported.contexts.values()];
    for (let offset = 0; offset < this.bytes && contexts.length > 0;) {
      const length = Math.min(STATUS_SPAN_BYTES, this.bytes - offset);
      const { statuses } = await this.send(COMMAND.blockStatus, { offset, length });
      const covered = Math.min(length, ...contexts.map((context) => coveredBy(statuses.get(context))));
      if (covered === 0) throw this.fail('it sent a block status that covers nothing');
      for (const [context, status] of statuses) {
        for (const extent of extentsOf(context, status, offset, offset + covered)) visit(extent);
      }
      offset += covered;
    }
  }

  close(): void {
    if (!this.fault && this.requests.size === 0) this.writeRequest(COMMAND.disconnect, { offset: 0, length: 0 });
    this.fail('the connection was closed');
  }

  private writeRequest(command: number, { offset, length }: Range): void {
    const head = Buffer.alloc(REQUEST_BYTES);
    head.writeUInt32BE(MAGIC.request, 0);
    head.writeUInt16BE(command, 6);
    head.writeBigUInt64BE(BigInt(++this.lastCookie), 8);
    head.writeBigUInt64BE(BigInt(offset), 16);
    head.writeUInt32BE(length, 24);
    this.socket.write(head);
  }

  private send(command: number, range: Range, bytes?: Buffer): Promise<Request> {
    return new Promise((resolve, reject) => {
      if (this.fault) throw this.fault;
      const into = command === COMMAND.read ? bytes : undefined;
      const settle = (error?: Failure): void => (error ? reject(error) : resolve(request));
      const request: Request = { ...range, command, into, filled: [], statuses: new Map(), settle };
      this.writeRequest(command, range);
      this.requests.set(this.lastCookie, request);
      if (bytes && !into) this.socket.write(bytes);
    });
  }

  private fail(cause: string): Failure {
    this.fault ??= failureAt(this.target, cause);
    this.socket.destroy();
    // Their buffers go back to the callers, so nothing more may be put in them.
    this.reader.detach();
    for (const request of this.requests.values()) request.settle(this.fault);
    this.requests.clear();
    return this.fault;
  }

  private async receive(): Promise<never> {
    for (;;) {
      const head = await this.reader.read(16);
      const [magic, cookie] = [head.readUInt32BE(0), readU64(head, 8)];
      const request = this.requests.get(cookie);
      if (!request || (magic !== MAGIC.simpleReply && magic !== MAGIC.chunk)) throw nonsense('a reply to no request');
      if (magic === MAGIC.chunk) {
        await this.receiveChunk(request, head.readUInt16BE(6), (await this.reader.read(4)).readUInt32BE(0));
        if (!(head.readUInt16BE(4) & LAST_CHUNK)) continue;
      } else if (head.readUInt32BE(4) !== 0) request.refusal = errnoName(head.readUInt32BE(4));
      this.requests.delete(cookie);
      request.settle(request.refusal === undefined ? undefined : failureAt(this.target, request.refusal));
    }
  }

  private async receiveChunk(request: Request, type: number, length: number): Promise<void> {
    if (type === CHUNK.data && length > 8) {
      await this.reader.readInto(this.partOf(request, readU64(await this.reader.read(8), 0), length - 8));
    } else if (type === CHUNK.hole && length === 12) {
      const hole = await this.reader.read(length);
      this.partOf(request, readU64(hole, 0), hole.readUInt32BE(8)).fill(0);
    } else if (type === CHUNK.blockStatus && length % 8 === 4 && length <= MAX_STATUS_BYTES) {
      const status = await this.reader.read(length);
      const context = this.exported.contexts.get(status.readUInt32BE(0));
      if (context === undefined || request.command !== COMMAND.blockStatus || request.statuses.has(context))
        throw nonsense('a block status that was not asked for');
      request.statuses.set(context, status.subarray(4));
    } else if (type >= CHUNK.firstError && length >= 6 && length <= MAX_ERROR_BYTES) {
      const error = await this.reader.read(length);
      const words = serverWords(error.subarray(6, 6 + error.readUInt16BE(4)));
      request.refusal = `${errnoName(error.readUInt32BE(0))} ${words}`.trim();
    } else if (type !== CHUNK.none || length !== 0) throw nonsense('a malformed reply');
  }

  private partOf(request: Request, offset: number, length: number): Buffer {
    const start = offset - request.offset;
    if (this.fault || !request.into || start < 0 || start + length > request.length)
      throw nonsense('data that was not asked for');
    if (request.filled.push({ offset, length }) > MAX_CHUNKS) throw nonsense('a read in too many pieces');
    return request.into.subarray(start, start + length);
  }
}
