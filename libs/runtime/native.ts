// Calls C libraries that the system has anyway. C checks nothing: each length must be that of the buffer beside it.
import { createRequire } from 'node:module';
import type * as Koffi from 'koffi' with { 'resolution-mode': 'import' };
import { Failure, messageOf } from './failure';

export type Pointer = bigint;

/** `null` is what this process has loaded. Koffi is loaded only now, so that what never calls C starts no slower. */
export function loadLibrary(name: string | null): Koffi.LibraryHandle {
  try {
    return (createRequire(__filename)('koffi') as typeof Koffi).load(name);
  } catch (error) {
    throw new Failure(`Cannot load ${name ?? 'the npm package koffi'}: ${messageOf(error)}`);
  }
}

/** For memory of C's that a thread keeps, which would outlive it. */
export function freeAtExit(memory: Pointer | null, free: (memory: Pointer) => unknown): Pointer {
  if (memory === null) throw new Error('Out of memory');
  process.once('exit', () => free(memory));
  return memory;
}

export function lazily<T>(make: () => T): () => T {
  let made: T | undefined;
  return () => (made ??= make());
}
