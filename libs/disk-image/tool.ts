// Runs a program on a file from outside, with limits in case that file has found a way to exhaust it.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { stat } from 'node:fs/promises';
import { lastWords, requireProgram } from '#libs/runtime';
import { MIB } from './disk';

const MAX_MEMORY_BYTES = 2048 * MIB;
const MAX_OUTPUT_LENGTH = 32 * MIB;

/** The time allowed is this, and a second for each MiB of the file. */
const BASE_TIMEOUT_MS = 60_000;
const MAX_TIMEOUT_MS = 24 * 3600_000;

const OUT_OF_SPACE = /No space left on device|Disk quota exceeded|File too large|SIGXFSZ/;

export type Limits = Readonly<{ timeoutMs: number; maxFileBytes?: number; signal?: AbortSignal | undefined }>;

/** A file to write, and the most that it may hold. */
export type Target = Readonly<{ path: string; maxBytes: number }>;

/** `status` is null if it was killed. */
export type Exit = Readonly<{ status: number | null; words: string; output: string }>;

export async function timeoutMsFor(path: string): Promise<number> {
  return Math.min(MAX_TIMEOUT_MS, BASE_TIMEOUT_MS + 1000 * Math.ceil((await stat(path)).size / MIB));
}

/**
 * Settles only once the process is gone, so that nothing writes to a draft after it has been cleared away. Fails with
 * ENOSPC if it ran out of room. `files` are descriptors for its standard input and output.
 */
export async function runTool(
  [program, ...args]: readonly [string, ...string[]],
  { timeoutMs, maxFileBytes, signal }: Limits,
  files?: readonly [number, number],
): Promise<Exit> {
  signal?.throwIfAborted();
  const limits = [`--data=${MAX_MEMORY_BYTES}`, '--core=0', `--fsize=${maxFileBytes ?? 0}`];
  const child = spawn(requireProgram('prlimit'), [...limits, '--', requireProgram(program), ...args], {
    env: { LC_ALL: 'C' },
    stdio: [...(files ?? (['ignore', 'pipe'] as const)), 'pipe'],
  });
  const seen = { output: '', errors: '', fault: '' };
  const kill = (fault: string): void => {
    seen.fault = fault;
    child.kill('SIGKILL');
  };
  const onAbort = (): void => kill('it was cancelled');
  const timer = setTimeout(kill, timeoutMs, `it took over ${timeoutMs / 1000} s`);
  signal?.addEventListener('abort', onAbort);
  child.stdout?.setEncoding('utf8').on('data', (text: string) => {
    if (seen.output.length > MAX_OUTPUT_LENGTH) kill('it has an absurd number of parts');
    else seen.output += text;
  });
  child.stderr?.setEncoding('utf8').on('data', (text: string) => (seen.errors = (seen.errors + text).slice(-4096)));
  await once(child, 'close').finally(() => {
    clearTimeout(timer);
    signal?.removeEventListener('abort', onAbort);
  });
  signal?.throwIfAborted();
  const words = seen.fault || (child.signalCode ?? lastWords(seen.errors));
  if (child.exitCode !== 0 && OUT_OF_SPACE.test(words)) throw Object.assign(new Error(words), { code: 'ENOSPC' });
  return { status: child.exitCode, words, output: seen.output };
}
