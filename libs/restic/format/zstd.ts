// Node.js 20 has no zstd, and the npm packages for it either compile when they are installed or copy every block. So this
// calls the system's library, which works in the caller's buffers.
import { freeAtExit, lazily, loadLibrary, type Pointer } from '#libs/runtime';

type Code = (context: Pointer, into: Buffer, capacity: number, from: Buffer, length: number) => number;

const COMPRESSION_LEVEL = 100;
/** The levels below it save a sixth of the time, and take a seventh more space. */
const LEVEL = 1;

const zstd = lazily(() => {
  const library = loadLibrary('libzstd.so.1');
  const contextOf = (kind: string): Pointer => {
    const create: () => Pointer | null = library.func(`void *ZSTD_create${kind}()`);
    return freeAtExit(create(), library.func(`size_t ZSTD_free${kind}(void *)`));
  };
  // Read as signed, an error is a negative number.
  const coder = (name: string, context: Pointer) => {
    const code: Code = library.func(`intptr_t ${name}(void *, void *, size_t, const void *, size_t)`);
    return (from: Buffer, into: Buffer): number => code(context, into, into.length, from, from.length);
  };
  const compressing = contextOf('CCtx');
  library.func('intptr_t ZSTD_CCtx_setParameter(void *, int, int)')(compressing, COMPRESSION_LEVEL, LEVEL);
  return {
    compress: coder('ZSTD_compress2', compressing),
    decompress: coder('ZSTD_decompressDCtx', contextOf('DCtx')),
  };
});

const TOO_SMALL = -70;

export const compressedBound = (length: number): number => length + (length >>> 8) + 64;

/** Gives the compressed length. `into` must hold `compressedBound`. */
export function compressInto(from: Buffer, into: Buffer): number {
  const length = zstd().compress(from, into);
  if (length < 0) throw new Error(`zstd failed with the code ${-length}`);
  return length;
}

/** Says whether the result fills `into` exactly. */
export const decompressInto = (from: Buffer, into: Buffer): boolean => zstd().decompress(from, into) === into.length;

/** For a frame whose size is not known. Gives `undefined` if it is malformed or too large. */
export function decompress(from: Buffer, maxBytes: number): Buffer | undefined {
  for (let capacity = 4096 + from.length * 5; ; capacity *= 4) {
    const into = Buffer.allocUnsafe(Math.min(capacity, maxBytes));
    const length = zstd().decompress(from, into);
    if (length >= 0) return into.subarray(0, length);
    if (length !== TOO_SMALL || capacity >= maxBytes) return undefined;
  }
}
