// Calls C libraries that are there anyway: the system's libzstd, and the OpenSSL that Node.js exports. Node.js 20 has no
// zstd, and no version offers Poly1305 alone. These calls also work in the caller's buffers, so a block is never copied.
//
// C checks nothing: each length that is passed must be that of the buffer beside it.
import { createRequire } from 'node:module';
import type * as Koffi from 'koffi' with { 'resolution-mode': 'import' };
import { Failure, messageOf } from '#libs/runtime';

export type Pointer = bigint;

/** `null` is this process. Koffi is loaded only now, so that what does no backups starts no slower. */
export function loadLibrary(name: string | null): Koffi.LibraryHandle {
  try {
    return (createRequire(__filename)('koffi') as typeof Koffi).load(name);
  } catch (error) {
    throw new Failure(`Cannot load ${name ?? 'OpenSSL'}, which backups need: ${messageOf(error)}`);
  }
}

/** Each thread has contexts of its own, which would outlive it. */
export function freeAtExit(context: Pointer | null, free: (context: Pointer) => unknown): Pointer {
  if (context === null) throw new Error('Out of memory');
  process.once('exit', () => free(context));
  return context;
}

export function lazily<T>(make: () => T): () => T {
  let made: T | undefined;
  return () => (made ??= make());
}
