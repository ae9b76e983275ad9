// A client's side of the handshake. Nothing but the request for TLS is sent in the clear.
import type { Socket } from 'node:net';
import { connect, type TLSSocket } from 'node:tls';
import { escapeControls, keyedTlsClient } from '#libs/runtime';
import { acknowledging } from './acknowledge';
import { ByteReader } from './byte-reader';
import {
  GREETING,
  HANDSHAKE,
  INFO,
  MAX_OPTION_BYTES,
  OPTION,
  OPTION_MAGIC,
  OPTION_REPLY_MAGIC,
  readU64,
  REPLY,
  u16,
  u32,
  withLength,
} from './wire';

/** `key` is the pre-shared key of the user `drover`, in hex. */
export type NbdTarget = Readonly<{ address: string; port: number; key: string; export: string }>;

/** `contexts` has the name of each one that the server granted, by its number. */
export type Export = Readonly<{ bytes: number; flags: number; contexts: ReadonlyMap<number, string> }>;

type OptionReply = Readonly<{ type: number; data: Buffer }>;

const MAX_REPLIES = 64;

export const nonsense = (what: string): Error => new Error(`it sent ${what}`);

export const serverWords = (bytes: Buffer): string => escapeControls(bytes.toString('utf8', 0, 300));

/** Gives the replies that came before the server agreed. */
async function ask(socket: Socket, reader: ByteReader, option: number, ...parts: Buffer[]): Promise<OptionReply[]> {
  socket.write(Buffer.concat([OPTION_MAGIC, u32(option), withLength(Buffer.concat(parts))]));
  const replies: OptionReply[] = [];
  while (replies.length < MAX_REPLIES) {
    const head = await reader.read(20);
    const [type, length] = [head.readUInt32BE(12), head.readUInt32BE(16)];
    const isReply = head.subarray(0, 8).equals(OPTION_REPLY_MAGIC) && head.readUInt32BE(8) === option;
    if (!isReply || length > MAX_OPTION_BYTES) throw nonsense('a malformed reply to an option');
    const data = await reader.read(length);
    if (type === REPLY.ack) return replies;
    if (type >= REPLY.firstError) throw new Error(`it refused: ${serverWords(data) || `option ${option}`}`);
    replies.push({ type, data });
  }
  throw nonsense('too many replies to an option');
}

export async function startTls(socket: Socket, key: string): Promise<TLSSocket> {
  const reader = new ByteReader(socket, acknowledging(socket));
  const greeting = await reader.read(18);
  if (!greeting.subarray(0, 16).equals(GREETING) || !(greeting.readUInt16BE(16) & HANDSHAKE.fixedNewstyle))
    throw nonsense('no NBD greeting');
  socket.write(u32(HANDSHAKE.fixedNewstyle));
  await ask(socket, reader, OPTION.startTls);
  if (reader.detach()) throw nonsense('more in the clear than was asked for');
  return connect({ socket, ...keyedTlsClient(key, 'drover') });
}

export async function openExport(
  socket: Socket,
  reader: ByteReader,
  name: string,
  wanted: readonly string[],
): Promise<Export> {
  const text = (value: string): Buffer => withLength(Buffer.from(value));
  await ask(socket, reader, OPTION.structuredReply);
  const granted =
    wanted.length === 0
      ? []
      : await ask(socket, reader, OPTION.setContexts, text(name), u32(wanted.length), ...wanted.map(text));
  const contexts = granted
    .filter(({ type, data }) => type === REPLY.context && wanted.includes(data.toString('utf8', 4)))
    .map(({ data }) => [data.readUInt32BE(0), data.toString('utf8', 4)] as const);

  const facts = await ask(socket, reader, OPTION.go, text(name), u16(0));
  const found = facts.find(
    ({ type, data }) => type === REPLY.info && data.length === 12 && data.readUInt16BE(0) === INFO.export,
  );
  if (!found || !Number.isSafeInteger(readU64(found.data, 2))) throw nonsense('no size that makes sense');
  return { bytes: readU64(found.data, 2), flags: found.data.readUInt16BE(10), contexts: new Map(contexts) };
}
