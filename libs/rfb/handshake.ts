// The opening of a connection. It has no authentication of its own: a viewer has shown a token to get this far.
import { type ByteReader, RfbError } from './byte-reader';
import { PIXEL_FORMAT_BYTES } from './encodings';

export type Size = Readonly<{ width: number; height: number }>;

/** `bytes` is the whole message. */
export type ServerInit = Size & Readonly<{ format: Buffer; bytes: Buffer }>;

type Send = (bytes: Buffer) => Promise<unknown>;

const VERSION = Buffer.from('RFB 003.008\n');
const NO_SECURITY = 1;
const SHARED = 1;
const SUCCESS = Buffer.alloc(4);
const MAX_NAME_BYTES = 1024;

/** As a server, up to where the viewer waits for a `ServerInit`. No viewer gets the screen to itself. */
export async function greetViewer(reader: ByteReader, send: Send): Promise<void> {
  await send(VERSION);
  const [, minor] = /^RFB 003\.(\d{3})\n$/.exec((await reader.read(VERSION.length)).toString('latin1')) ?? [];
  if (minor === undefined) throw new RfbError('this socket speaks RFB, so it needs a VNC viewer');
  // Any other version counts as 3.3, in which the server chooses.
  if (minor !== '007' && minor !== '008') await send(Buffer.of(0, 0, 0, NO_SECURITY));
  else {
    await send(Buffer.of(1, NO_SECURITY));
    if ((await reader.byte()) !== NO_SECURITY) throw new RfbError('the viewer must choose no security');
    if (minor === '008') await send(SUCCESS);
  }
  await reader.byte();
}

/** As a viewer. */
export async function greetServer(reader: ByteReader, send: Send): Promise<ServerInit> {
  await reader.read(VERSION.length);
  await send(Buffer.concat([VERSION, Buffer.of(NO_SECURITY, SHARED)]));
  await reader.read(await reader.byte());
  if (!SUCCESS.equals(await reader.read(SUCCESS.length))) throw new RfbError('QEMU has refused the viewer');
  const head = await reader.read(4 + PIXEL_FORMAT_BYTES + 4);
  const nameBytes = head.readUInt32BE(4 + PIXEL_FORMAT_BYTES);
  if (nameBytes > MAX_NAME_BYTES) throw new RfbError("the screen's name is too long");
  const bytes = Buffer.concat([head, await reader.read(nameBytes)]);
  const format = bytes.subarray(4, 4 + PIXEL_FORMAT_BYTES);
  return { width: bytes.readUInt16BE(0), height: bytes.readUInt16BE(2), format, bytes };
}
