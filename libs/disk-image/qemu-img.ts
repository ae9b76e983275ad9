// qemu-img sees only files that have passed inspection. It is always told their format, since a guess could take a raw
// disk's first sector for a header, and it has limits in case the inspection has missed a way to exhaust it.
import { execFile } from 'node:child_process';
import { stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import { lastWords, requireProgram } from '#libs/runtime';
import { BadImage, type DiskFormat, MIB } from './disk';

const MAX_MEMORY_BYTES = 2048 * MIB;

/** The time allowed is this, and a second for each MiB of the file. */
const BASE_TIMEOUT_MS = 60_000;
const MAX_TIMEOUT_MS = 24 * 3600_000;

/** The exit status of a check that found leaked clusters, which only waste space. */
const ONLY_LEAKS = 3;

const OUT_OF_SPACE = /No space left on device|Disk quota exceeded|File too large|SIGXFSZ/;

type Limits = Readonly<{ timeoutMs: number; maxFileBytes?: number; signal: AbortSignal | undefined }>;

/** `status` is null if it was killed. */
type Exit = Readonly<{ status: number | null; words: string }>;

async function timeoutMsFor(path: string): Promise<number> {
  return Math.min(MAX_TIMEOUT_MS, BASE_TIMEOUT_MS + 1000 * Math.ceil((await stat(path)).size / MIB));
}

/** Settles only once the process is gone, so that nothing writes to a draft after it has been cleared away. */
async function qemuImg(args: readonly string[], { timeoutMs, maxFileBytes, signal }: Limits): Promise<Exit> {
  signal?.throwIfAborted();
  const limits = [
    `--data=${MAX_MEMORY_BYTES}`,
    '--core=0',
    ...(maxFileBytes === undefined ? [] : [`--fsize=${maxFileBytes}`]),
  ];
  const exit = await new Promise<Exit>((done, fail) => {
    const kill = (): boolean => child.kill('SIGKILL');
    const child = execFile(
      requireProgram('prlimit'),
      [...limits, '--', requireProgram('qemu-img'), ...args],
      { timeout: timeoutMs, killSignal: 'SIGKILL', env: { LC_ALL: 'C' } },
      (error, _stdout, stderr) => {
        signal?.removeEventListener('abort', kill);
        if (error && child.pid === undefined) return fail(new Error(`cannot run qemu-img: ${error.message}`));
        const cause = error?.killed ? `it took over ${timeoutMs / 1000} s` : (error?.signal ?? lastWords(stderr));
        done({ status: child.exitCode, words: cause });
      },
    );
    signal?.addEventListener('abort', kill);
  });
  signal?.throwIfAborted();
  return exit;
}

/** A file name whose meaning no path can change, and that rules out a backing file once more. */
function nodeOf(filename: string, driver: DiskFormat): string {
  const node = { driver, ...(driver !== 'raw' && { backing: null }), file: { driver: 'file', filename } };
  return `json:${JSON.stringify(node)}`;
}

const withoutPaths = (words: string): string => words.replace(/'json:.*?\}\}'/g, 'it').replaceAll('qemu-img: ', '');

/** Throws `BadImage` if the file's tables contradict each other. */
export async function checkQcow2(path: string, signal?: AbortSignal): Promise<void> {
  const limits = { timeoutMs: await timeoutMsFor(path), signal };
  const { status, words } = await qemuImg(['check', '-f', 'qcow2', nodeOf(path, 'qcow2')], limits);
  if (status === 0 || status === ONLY_LEAKS) return;
  throw new BadImage(`is damaged, and fails \`qemu-img check\`: ${withoutPaths(words)}`);
}

/** The same input gives the same bytes, so a repeated upload has the same digest. Past `maxBytes`, it fails with ENOSPC. */
export async function convertToQcow2(
  path: string,
  format: DiskFormat,
  target: Readonly<{ path: string; maxBytes: number }>,
  signal?: AbortSignal,
): Promise<void> {
  const args = ['convert', '-f', format, '-O', 'qcow2', nodeOf(path, format), resolve(target.path)];
  const { status, words } = await qemuImg(args, {
    timeoutMs: await timeoutMsFor(path),
    maxFileBytes: target.maxBytes,
    signal,
  });
  if (status === 0) return;
  if (OUT_OF_SPACE.test(words)) throw Object.assign(new Error(words), { code: 'ENOSPC' });
  throw new BadImage(`is damaged, and cannot be converted: ${withoutPaths(words)}`);
}
