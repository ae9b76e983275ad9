// The numbers of the NBD protocol that drover uses. Everything on the wire is big-endian.

export const GREETING = Buffer.from('NBDMAGICIHAVEOPT');
export const OPTION_MAGIC = Buffer.from('IHAVEOPT');
export const OPTION_REPLY_MAGIC = Buffer.from('0003e889045565a9', 'hex');
export const MAGIC = { request: 0x25609513, simpleReply: 0x67446698, chunk: 0x668e33ef } as const;

export const HANDSHAKE = { fixedNewstyle: 1, noZeroes: 2 } as const;
export const OPTION = {
  exportName: 1,
  abort: 2,
  startTls: 5,
  info: 6,
  go: 7,
  structuredReply: 8,
  listContexts: 9,
  setContexts: 10,
} as const;
export const REPLY = { ack: 1, info: 3, context: 4, firstError: 2 ** 31, unsupported: 2 ** 31 + 1 } as const;
export const INFO = { export: 0, blockSize: 3 } as const;
export const EXPORT_FLAG = { hasFlags: 1, readOnly: 2, canFlush: 4 } as const;

export const COMMAND = { read: 0, write: 1, disconnect: 2, flush: 3, blockStatus: 7 } as const;
export const ONE_EXTENT = 8;
export const CHUNK = { none: 0, data: 1, hole: 2, blockStatus: 5, firstError: 2 ** 15, error: 2 ** 15 + 1 } as const;
export const LAST_CHUNK = 1;
export const ERRNO = { EPERM: 1, EIO: 5, ENOMEM: 12, EINVAL: 22, ENOSPC: 28, ESHUTDOWN: 108 } as const;

export const REQUEST_BYTES = 28;
export const MAX_OPTION_BYTES = 64 << 10;
export const MAX_PAYLOAD_BYTES = 32 << 20;

export const ALLOCATION = 'base:allocation';
export const IS_HOLE = 1;
/** Only this flag promises zeros. A hole may read as anything. */
export const IS_ZERO = 2;

export const dirtyBitmap = (name: string): string => `qemu:dirty-bitmap:${name}`;
export const IS_DIRTY = 1;

export function u16(value: number): Buffer {
  const bytes = Buffer.allocUnsafe(2);
  bytes.writeUInt16BE(value);
  return bytes;
}

export function u32(value: number): Buffer {
  const bytes = Buffer.allocUnsafe(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

export function u64(value: number): Buffer {
  const bytes = Buffer.allocUnsafe(8);
  bytes.writeBigUInt64BE(BigInt(value));
  return bytes;
}

export const readU64 = (bytes: Buffer, at: number): number => Number(bytes.readBigUInt64BE(at));

export const withLength = (bytes: Buffer): Buffer => Buffer.concat([u32(bytes.length), bytes]);
