const BLOCK = 512;
const PIECE_BYTES = 2 ** 20;

/** From a tar header. The largest sizes are in binary, and the others in octal. */
function sizeIn(header: Buffer): number {
  const field = header.subarray(124, 136);
  return (field[0] ?? 0) & 0x80 ? field.readUIntBE(6, 6) : parseInt(field.toString('latin1'), 8) || 0;
}

/**
 * The same bytes, in pieces that begin where each entry's data does. An image or an old part of the log then gives the
 * same pieces in every backup, wherever in the archive it lies, and a store keeps them once.
 */
export async function* cutAtEntries(tar: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let held: Buffer = Buffer.alloc(0);
  /** Of the present entry's data, with its padding. */
  let leftBytes = 0;
  for await (const chunk of tar) {
    held = Buffer.concat([held, chunk]);
    for (let length; held.length >= (length = leftBytes > 0 ? Math.min(leftBytes, PIECE_BYTES) : BLOCK);) {
      const piece = held.subarray(0, length);
      leftBytes = leftBytes > 0 ? leftBytes - length : Math.ceil(sizeIn(piece) / BLOCK) * BLOCK;
      held = held.subarray(length);
      yield piece;
    }
  }
  if (held.length > 0) yield held;
}
