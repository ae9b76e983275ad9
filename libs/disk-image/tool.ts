// Runs a program on a file from outside: confined, and with limits in case that file has found a way to exhaust it.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { pipeline } from 'node:stream/promises';
import { type PassFile, tiedToParent } from '#libs/jail';
import { escapeControls, Failure, lastWords, requireProgram } from '#libs/runtime';
import { BadImage, MIB, outOfRoom, type Tools } from './disk';

const MAX_MEMORY_BYTES = 2048 * MIB;
const MAX_OUTPUT_BYTES = 32 * MIB;

/** The time allowed without output is this, and a second for each MiB of the file. */
const BASE_TIMEOUT_MS = 60_000;
const MAX_TIMEOUT_MS = 24 * 3600_000;

const OUT_OF_SPACE = /No space left on device|Disk quota exceeded|File too large|SIGXFSZ/;

type Arguments = (pass: PassFile) => readonly string[] | Promise<readonly string[]>;

type Options = Readonly<{
  /** How much it has to read. */
  workBytes?: number;
  maxFileBytes?: number;
  input?: AsyncIterable<Buffer>;
  /** Takes its output, which is otherwise given back as text. */
  onOutput?: (chunk: Buffer) => Promise<void>;
  /** An open file for it to write its output to. */
  outputFile?: number;
}>;

/** `status` is null if it was killed. */
type Exit = Readonly<{ status: number | null; words: string; output: string }>;

async function start(
  { jail, signal }: Tools,
  name: string,
  argsOf: Arguments,
  { maxFileBytes = 0, outputFile }: Options,
): Promise<ChildProcess> {
  const jailed = jail.newCommand();
  const { program, args } = tiedToParent(jailed.command(name, await argsOf(jailed.file)));
  signal?.throwIfAborted();
  const limits = [`--data=${MAX_MEMORY_BYTES}`, '--core=0', `--fsize=${Math.floor(maxFileBytes)}`];
  return spawn(requireProgram('prlimit'), [...limits, '--', program, ...args], {
    cwd: '/',
    env: { LC_ALL: 'C' },
    stdio: ['pipe', outputFile ?? 'pipe', 'pipe'],
  });
}

/** A program may end without reading all its input, and its status says whether that matters. A failed read does. */
async function feed({ stdin }: ChildProcess, input: Options['input'], fail: (error: unknown) => void): Promise<void> {
  async function* watched(): AsyncGenerator<Buffer> {
    const chunks = input?.[Symbol.asyncIterator]();
    try {
      for (;;) {
        const next = await chunks?.next().catch(fail);
        if (!next || next.done) return;
        yield next.value;
      }
    } finally {
      await chunks?.return?.();
    }
  }
  if (stdin) await pipeline(watched, stdin).catch(() => undefined);
}

/**
 * Settles only once the process is gone, so that nothing writes to a draft after it has been cleared away. Fails with
 * ENOSPC if it ran out of room.
 */
export async function runTool(tools: Tools, name: string, argsOf: Arguments, options: Options = {}): Promise<Exit> {
  const child = await start(tools, name, argsOf, options);
  const seen = { output: Array<Buffer>(), outputBytes: 0, errors: '', faults: Array<unknown>() };
  const fail = (error: unknown): void => {
    seen.faults.push(error);
    child.kill('SIGKILL');
  };
  const timeoutMs = Math.min(MAX_TIMEOUT_MS, BASE_TIMEOUT_MS + 1000 * Math.ceil((options.workBytes ?? 0) / MIB));
  const timer = setTimeout(
    () => fail(new BadImage(`cannot be read: ${name} took over ${timeoutMs / 1000} s`)),
    timeoutMs,
  );
  const onAbort = (): void => fail(tools.signal?.reason);
  tools.signal?.addEventListener('abort', onAbort);
  child.stderr?.setEncoding('utf8').on('data', (text: string) => (seen.errors = (seen.errors + text).slice(-4096)));
  const take = async (chunks: AsyncIterable<Buffer>): Promise<void> => {
    for await (const chunk of chunks) {
      timer.refresh();
      if (options.onOutput) await options.onOutput(chunk);
      else if ((seen.outputBytes += chunk.length) > MAX_OUTPUT_BYTES)
        throw new BadImage('has an absurd number of parts');
      else seen.output.push(chunk);
    }
  };
  await Promise.all([
    once(child, 'close').catch(fail),
    child.stdout && take(child.stdout).catch(fail),
    feed(child, options.input, fail),
  ]);
  clearTimeout(timer);
  tools.signal?.removeEventListener('abort', onAbort);
  tools.signal?.throwIfAborted();
  if (seen.faults.length > 0) throw seen.faults[0];
  const words = child.signalCode ?? escapeControls(lastWords(seen.errors));
  if (child.exitCode !== 0 && OUT_OF_SPACE.test(words)) throw outOfRoom(words);
  if (child.exitCode !== 0 && words.startsWith('jail: ')) throw new Failure(`Cannot confine ${name}: ${words}`);
  return { status: child.exitCode, words, output: Buffer.concat(seen.output).toString() };
}
