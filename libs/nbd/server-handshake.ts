// A server's side of the handshake. It has one disk, whatever name the client asks for.
import type { Duplex } from 'node:stream';
import { Failure } from '#libs/runtime';
import { type ByteReader, PeerLeft } from './byte-reader';
import {
  ALLOCATION,
  EXPORT_FLAG,
  GREETING,
  HANDSHAKE,
  INFO,
  MAX_OPTION_BYTES,
  OPTION,
  OPTION_MAGIC,
  OPTION_REPLY_MAGIC,
  REPLY,
  u16,
  u32,
  u64,
  withLength,
} from './wire';

export type Agreed = { structured: boolean; allocation: boolean };

export const ALLOCATION_ID = 1;

const MAX_OPTIONS = 64;
/** The smallest, the best and the largest size of a read. */
const BLOCK_SIZES = [1, 4096, 4 << 20];

export const breach = (what: string): Failure => new Failure(`The NBD client sent ${what}.`);

function queriesOf(data: Buffer): string[] {
  let at = 0;
  const take = (length: number): Buffer => {
    if (at + length > data.length) throw breach('a malformed list of contexts');
    return data.subarray(at, (at += length));
  };
  const text = (): string => take(take(4).readUInt32BE(0)).toString();
  text();
  const queries: string[] = [];
  for (let left = take(4).readUInt32BE(0); left > 0; left--) queries.push(text());
  return queries;
}

export async function greet(socket: Duplex, reader: ByteReader, diskBytes: number): Promise<Agreed> {
  const agreed: Agreed = { structured: false, allocation: false };
  const facts = Buffer.concat([u64(diskBytes), u16(EXPORT_FLAG.hasFlags | EXPORT_FLAG.readOnly)]);
  socket.write(Buffer.concat([GREETING, u16(HANDSHAKE.fixedNewstyle | HANDSHAKE.noZeroes)]));
  const clientFlags = (await reader.read(4)).readUInt32BE(0);

  for (let count = 0; count < MAX_OPTIONS; count++) {
    const head = await reader.read(16);
    const [option, length] = [head.readUInt32BE(8), head.readUInt32BE(12)];
    if (!head.subarray(0, 8).equals(OPTION_MAGIC) || length > MAX_OPTION_BYTES) throw breach('a malformed option');
    const data = await reader.read(length);
    const reply = (type: number, ...parts: Buffer[]): void =>
      void socket.write(Buffer.concat([OPTION_REPLY_MAGIC, u32(option), u32(type), withLength(Buffer.concat(parts))]));

    if (option === OPTION.exportName) {
      socket.write(Buffer.concat([facts, Buffer.alloc(clientFlags & HANDSHAKE.noZeroes ? 0 : 124)]));
      return agreed;
    } else if (option === OPTION.info || option === OPTION.go) {
      reply(REPLY.info, u16(INFO.export), facts);
      reply(REPLY.info, u16(INFO.blockSize), ...BLOCK_SIZES.map(u32));
    } else if (option === OPTION.structuredReply) {
      agreed.structured = true;
    } else if (agreed.structured && (option === OPTION.setContexts || option === OPTION.listContexts)) {
      const queries = queriesOf(data);
      const wantsAll = option === OPTION.listContexts && (queries.length === 0 || queries.includes('base:'));
      const isWanted = wantsAll || queries.includes(ALLOCATION);
      if (isWanted) reply(REPLY.context, u32(ALLOCATION_ID), Buffer.from(ALLOCATION));
      if (option === OPTION.setContexts) agreed.allocation = isWanted;
    } else if (option !== OPTION.abort) {
      reply(REPLY.unsupported);
      continue;
    }
    reply(REPLY.ack);
    if (option === OPTION.go) return agreed;
    if (option === OPTION.abort) throw new PeerLeft();
  }
  throw breach('too many options');
}
