// How a file travels without its zeros, and with checksums. A frame is 16 bytes and then its data:
//
//   8 bytes  where in the file the data goes
//   4 bytes  the length of the data, which may be 0
//   4 bytes  the CRC-32 of those 12 bytes and the data
//
// Numbers are big-endian. Frames come in the order of the file, and what lies between two of them is zeros.
// A browser runs this too.

export const HEAD_BYTES = 16;
export const MAX_FRAME_BYTES = 4 << 20;

const CHECKED_BYTES = 12;

/** Zeros are left out in blocks of this size. */
const BLOCK_BYTES = 1 << 16;

/** As zlib's, which goes on from an earlier value. */
export type Crc32 = (bytes: Uint8Array, earlier?: number) => number;

export type Piece = Readonly<{ offset: number; data: Uint8Array }>;

const viewOf = (head: Uint8Array): DataView => new DataView(head.buffer, head.byteOffset, HEAD_BYTES);

export function headOf({ offset, data }: Piece, crc32: Crc32): Uint8Array<ArrayBuffer> {
  const head = new Uint8Array(HEAD_BYTES);
  const view = viewOf(head);
  view.setBigUint64(0, BigInt(offset));
  view.setUint32(8, data.length);
  const checked = crc32(head.subarray(0, CHECKED_BYTES));
  view.setUint32(CHECKED_BYTES, data.length === 0 ? checked : crc32(data, checked));
  return head;
}

export function readHead(head: Uint8Array): Readonly<{ offset: number; length: number }> {
  const view = viewOf(head);
  return { offset: Number(view.getBigUint64(0)), length: view.getUint32(8) };
}

/** `data` starts at a multiple of 4 in its buffer. */
function isZeros(data: Uint8Array): boolean {
  const words = new Int32Array(data.buffer, data.byteOffset, data.length >> 2);
  for (let index = 0; index < words.length; index++) if (words[index] !== 0) return false;
  return data.subarray(4 * words.length).every((byte) => byte === 0);
}

/** The parts of a piece that are not zeros. If it ends in zeros, an empty part says how far it went. */
export function withoutZeros({ offset, data }: Piece, isBlank = isZeros): Piece[] {
  const parts: Piece[] = [];
  let start = 0;
  for (let at = 0; at < data.length; at += BLOCK_BYTES) {
    if (!isBlank(data.subarray(at, at + BLOCK_BYTES))) continue;
    if (at > start) parts.push({ offset: offset + start, data: data.subarray(start, at) });
    start = Math.min(at + BLOCK_BYTES, data.length);
  }
  return [...parts, { offset: offset + start, data: data.subarray(start) }];
}
