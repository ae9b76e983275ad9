import { ID_BYTES, idOf } from '#libs/restic';

/** Disks are cut at multiples of this. With another size, no backup would share a block with an older one. */
export const BLOCK_BYTES = 2 ** 20;

export const ZEROS = Buffer.alloc(BLOCK_BYTES);
export const ZERO_ID = idOf(ZEROS);
export const ZERO_ID_BYTES = Buffer.from(ZERO_ID, 'hex');
const ZERO_WORDS = new Uint32Array(Uint8Array.from(ZERO_ID_BYTES).buffer);

export const blockCountOf = (bytes: number): number => Math.ceil(bytes / BLOCK_BYTES);
export const blockLength = (block: number, diskBytes: number): number =>
  Math.min(BLOCK_BYTES, diskBytes - block * BLOCK_BYTES);

/** A large disk is mostly zeros, so this makes no object for each id. `ids` must begin at a multiple of 4. */
export function zeroTestOf(ids: Uint8Array): (number: number) => boolean {
  const words = new Uint32Array(ids.buffer, ids.byteOffset, ids.length / 4);
  return (number) => {
    for (let at = 0; at < ZERO_WORDS.length; at++)
      if (words[number * (ID_BYTES / 4) + at] !== ZERO_WORDS[at]) return false;
    return true;
  };
}

/** A Buffer that has been sent to another thread arrives as a plain array. */
export const bufferOf = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
