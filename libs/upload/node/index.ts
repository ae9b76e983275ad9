// What Node does faster than a browser can.
const ZEROS = Buffer.alloc(1 << 16);

/** For a block of `withoutZeros`. */
export const isBlank = (block: Uint8Array): boolean => ZEROS.compare(block, 0, block.length, 0, block.length) === 0;
