// qemu-img sees only files that have passed inspection. It is always told their format, since a guess could take a raw
// disk's first sector for a header, and it has limits in case the inspection has missed a way to exhaust it.
import { stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import { messageOf, requireProgram, runProgram } from '#libs/runtime';
import { BadImage, type DiskFormat, MIB } from './disk';

const MAX_MEMORY_BYTES = 2048 * MIB;

/** The time allowed is this, and a second for each MiB of the file. */
const BASE_TIMEOUT_MS = 60_000;

/** Trouble of this machine's, for which the image is not to blame. */
const OUT_OF_SPACE = /No space left on device|Disk quota exceeded/;

async function qemuImg(args: readonly string[], path: string, signal: AbortSignal | undefined): Promise<string> {
  const timeoutMs = BASE_TIMEOUT_MS + 1000 * Math.ceil((await stat(path)).size / MIB);
  const limited = [`--data=${MAX_MEMORY_BYTES}`, '--core=0', '--', requireProgram('qemu-img'), ...args];
  return runProgram(requireProgram('prlimit'), limited, { timeoutMs, signal }).catch((error: unknown) => {
    signal?.throwIfAborted();
    const cause = messageOf(error).replace(/^prlimit failed: /, '');
    if (OUT_OF_SPACE.test(cause)) throw Object.assign(new Error(cause), { code: 'ENOSPC' });
    throw new BadImage(`is damaged: ${cause.replace(/'json:.*?\}\}'/g, 'it').replaceAll(path, 'it')}`);
  });
}

/** A file name that no path can change the meaning of, and that rules out a backing file once more. */
const nodeOf = (path: string, driver: DiskFormat): string =>
  `json:${JSON.stringify({ driver, ...(driver !== 'raw' && { backing: null }), file: { driver: 'file', filename: path } })}`;

/** Throws `BadImage` if the file's tables contradict each other. */
export async function checkQcow2(path: string, signal?: AbortSignal): Promise<void> {
  await qemuImg(['check', '-f', 'qcow2', nodeOf(path, 'qcow2')], path, signal).catch((error: unknown) => {
    // Leaked clusters fail a check, but only waste space.
    const onlyLeaks = error instanceof BadImage && /^is damaged: (Leaked cluster [^;]*(; |$))+$/.test(error.message);
    if (!onlyLeaks) throw error;
  });
}

/** The same input gives the same bytes, so a repeated upload has the same digest. */
export async function convertToQcow2(
  path: string,
  format: DiskFormat,
  to: string,
  signal?: AbortSignal,
): Promise<void> {
  await qemuImg(['convert', '-f', format, '-O', 'qcow2', nodeOf(path, format), resolve(to)], path, signal);
}
