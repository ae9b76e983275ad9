// Serves one disk, read-only. A read that fails ends the connection and is never answered with an error: QEMU waits for
// another connection and asks again, where an error would reach the guest.
import { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { codeOf } from '#libs/runtime';
import { ByteReader, PeerLeft } from './byte-reader';
import { type Agreed, ALLOCATION_ID, breach, greet } from './server-handshake';
import {
  CHUNK,
  COMMAND,
  ERRNO,
  IS_HOLE,
  IS_ZERO,
  LAST_CHUNK,
  MAGIC,
  MAX_PAYLOAD_BYTES,
  ONE_EXTENT,
  readU64,
  REQUEST_BYTES,
  u16,
  u32,
  u64,
} from './wire';

export type ReadableDisk = Readonly<{
  bytes: number;
  read(offset: number, length: number): Promise<Buffer>;
  /** How far from `offset` the disk goes on being known zeros, or not. At least one byte, and at most `maxLength`. */
  extentAt(offset: number, maxLength: number): Readonly<{ length: number; isZero: boolean }>;
}>;

type Request = Readonly<{ flags: number; command: number; cookie: Buffer; offset: number; length: number }>;

const MAX_REQUESTS = 32;
const MAX_BYTES_IN_FLIGHT = 16 << 20;
const MAX_EXTENTS = 1024;

const hasLeft = (error: unknown): boolean =>
  error instanceof PeerLeft || ['ECONNRESET', 'EPIPE'].includes(codeOf(error) ?? '');

async function readRequest(reader: ByteReader): Promise<Request> {
  const head = await reader.read(REQUEST_BYTES);
  if (head.readUInt32BE(0) !== MAGIC.request) throw breach('a malformed request');
  const [flags, command] = [head.readUInt16BE(4), head.readUInt16BE(6)];
  if (command === COMMAND.write) throw breach('a write to a read-only disk');
  return { flags, command, cookie: head.subarray(8, 16), offset: readU64(head, 16), length: head.readUInt32BE(24) };
}

function statusOf(disk: ReadableDisk, { flags, offset, length }: Request): Buffer {
  const most = flags & ONE_EXTENT ? 1 : MAX_EXTENTS;
  const extents: Buffer[] = [];
  for (let done = 0; done < length && extents.length < most;) {
    const extent = disk.extentAt(offset + done, length - done);
    extents.push(Buffer.concat([u32(extent.length), u32(extent.isZero ? IS_HOLE | IS_ZERO : 0)]));
    done += extent.length;
  }
  return Buffer.concat([u32(ALLOCATION_ID), ...extents]);
}

async function answer(disk: ReadableDisk, agreed: Agreed, request: Request): Promise<Buffer[]> {
  const { command, cookie, offset, length } = request;
  const simple = (errno: number): Buffer => Buffer.concat([u32(MAGIC.simpleReply), u32(errno), cookie]);
  const chunk = (type: number, start: Buffer, moreBytes = 0): Buffer =>
    Buffer.concat([u32(MAGIC.chunk), u16(LAST_CHUNK), u16(type), cookie, u32(start.length + moreBytes), start]);
  const isInside = length > 0 && offset + length <= disk.bytes;

  if (command === COMMAND.read && isInside && length <= MAX_PAYLOAD_BYTES) {
    const data = await disk.read(offset, length);
    if (data.length !== length) throw new Error(`A read of ${length} bytes gave ${data.length}`);
    return [agreed.structured ? chunk(CHUNK.data, u64(offset), length) : simple(0), data];
  }
  if (command === COMMAND.blockStatus && isInside && agreed.allocation)
    return [chunk(CHUNK.blockStatus, statusOf(disk, request))];
  return [agreed.structured ? chunk(CHUNK.error, Buffer.concat([u32(ERRNO.EINVAL), u16(0)])) : simple(ERRNO.EINVAL)];
}

/** Resolves when the client leaves. The socket is closed however it ends. */
export async function serveDisk(socket: Duplex, disk: ReadableDisk): Promise<void> {
  if (socket instanceof Socket) socket.setNoDelay();
  const reader = new ByteReader(socket);
  const closed = new Promise<void>((resolve) => socket.once('close', () => resolve()));
  const inFlight = new Set<Promise<void>>();
  let bytesInFlight = 0;
  let failed: { error: unknown } | undefined;
  let wake = (): void => undefined;
  void closed.then(() => wake());

  const send = (parts: Buffer[]): Promise<unknown> =>
    Promise.all(parts.map((part) => new Promise((resolve) => socket.write(part, resolve))));
  const serve = async (agreed: Agreed, request: Request): Promise<void> => {
    const bytes = request.command === COMMAND.read ? request.length : 0;
    bytesInFlight += bytes;
    try {
      await send(await answer(disk, agreed, request));
    } catch (error) {
      failed ??= { error };
      socket.destroy();
    }
    bytesInFlight -= bytes;
  };

  try {
    const agreed = await greet(socket, reader, disk.bytes);
    while (!socket.destroyed) {
      if (inFlight.size >= MAX_REQUESTS || bytesInFlight >= MAX_BYTES_IN_FLIGHT) {
        await new Promise<void>((resolve) => (wake = resolve));
        continue;
      }
      const request = await readRequest(reader);
      if (request.command === COMMAND.disconnect) {
        await Promise.race([Promise.all(inFlight), closed]);
        break;
      }
      const serving: Promise<void> = serve(agreed, request).then(() => {
        inFlight.delete(serving);
        wake();
      });
      inFlight.add(serving);
    }
  } catch (error) {
    if (!hasLeft(error)) failed ??= { error };
  }
  socket.destroy();
  if (failed) throw failed.error;
}
