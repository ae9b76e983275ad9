// Runs Ceph's programs as the agent's user. They wait for ever on a cluster that is down, so each has a time limit.
import { type ChildProcess, spawn } from 'node:child_process';
import type { Readable } from 'node:stream';
import type { z } from 'zod';
import type { PoolOrder } from '#libs/control';
import { tiedToParent } from '#libs/jail';
import { Failure, lastWords, parseJson, requireProgram } from '#libs/runtime';
import { bytesMovedBy } from '../../../system/process';
import { withProgress } from '../../progress';

export type RbdOrder = Extract<PoolOrder, { kind: 'rbd' }>;

/** `ceph` is a Python program, and takes several times as long as the others to start. */
type Program = 'rbd' | 'rados' | 'ceph' | 'ceph-conf';

/** Work whose length depends on data. It has no time limit while it gets on, and shows as progress on `location`. */
export type LongWork = Readonly<{ location: string; doing: string; bytes: number }>;

export type CallOptions = Readonly<{
  limitMs?: number;
  long?: LongWork;
  signal?: AbortSignal | undefined;
  input?: Readable;
  /** Takes the output, which is then not collected. */
  pipeTo?: (output: Readable) => void;
}>;

/** Longer than the 30 s for which Ceph makes a client wait for the lock of one that has died. */
const LIMIT_MS = 60_000;
const STALL_LIMIT_MS = 30 * 60_000;
const CONNECT_LIMIT_SECONDS = 10;

/** On a busy machine, Ceph 16's `rbd du` aborts about once in 600 runs. */
const QUERY_ATTEMPTS = 3;

export const ERRNO = { absent: 2, busy: 16, exists: 17 } as const;

/** `errno` is the program's exit status, if it got as far as the pool. `fullText` has more of what it said. */
export class CephFailure extends Failure {
  constructor(
    message: string,
    readonly errno?: number,
    readonly fullText = message,
  ) {
    super(message);
  }
}

class CephCrash extends CephFailure {}

export const hasErrno = (error: unknown, ...errnos: number[]): boolean =>
  error instanceof CephFailure && errnos.some((errno) => errno === error.errno);

/** Gives nothing if the image or snapshot that the work is for is not there. */
export const unlessAbsent = <T>(work: Promise<T>): Promise<T | undefined> =>
  work.catch((error: unknown) => {
    if (hasErrno(error, ERRNO.absent)) return undefined;
    throw error;
  });

/** A missing keyring or pool ends `rbd` with the same status as a missing image. */
const NEVER_GOT_THERE = /couldn't connect to the cluster|error opening (default )?pool|global_init/;

function failureOf(program: Program, status: number | null, errors: string): CephFailure {
  const words = errors.replace(/^\d{4}-\S+ [\da-f]+ +-?\d+ /gm, '').replace(/[^\r\n]*% complete\.*(failed\.)?/g, '');
  const errno = status === null || NEVER_GOT_THERE.test(words) ? undefined : status;
  return new CephFailure(`${program} failed: ${lastWords(words) || 'it was cut short'}`, errno, words);
}

export class CephClient {
  private readonly running = new Set<ChildProcess>();

  constructor(readonly order: RbdOrder) {}

  async run(program: Program, args: readonly string[], options: CallOptions = {}): Promise<string> {
    const { long, signal, input, pipeTo, limitMs = long ? STALL_LIMIT_MS : LIMIT_MS } = options;
    signal?.throwIfAborted();
    const command = tiedToParent({ program: requireProgram(program), args: [...this.identity(), ...args] });
    // The agent's environment may hold credentials, or settings for Ceph or for another Python.
    const child = spawn(command.program, command.args, { cwd: '/', env: {} });
    let [output, errors] = ['', ''];
    child.stdin.on('error', () => undefined);
    if (input) input.pipe(child.stdin);
    else child.stdin.end();
    if (pipeTo) pipeTo(child.stdout);
    else child.stdout.setEncoding('utf8').on('data', (text: string) => (output += text));
    child.stderr.setEncoding('utf8').on('data', (text: string) => (errors = (errors + text).slice(-4000)));

    const doneBytes = (): number => (long ? doneBytesOf(long, errors, bytesMovedBy(child.pid)) : 0);
    const ending = this.awaitEnd(program, child, limitMs, doneBytes, signal);
    const status = await (long
      ? withProgress(
          [long.location],
          () => ({ doing: long.doing, doneBytes: doneBytes(), totalBytes: long.bytes }),
          ending,
        )
      : ending);
    signal?.throwIfAborted();
    if (child.signalCode === 'SIGABRT' || child.signalCode === 'SIGSEGV')
      throw new CephCrash(`${program} failed: it crashed with ${child.signalCode}`);
    if (status !== 0) throw failureOf(program, status, errors);
    return output;
  }

  /** Runs a command that changes nothing, and again if the program crashes. */
  async query(program: Program, args: readonly string[], options?: CallOptions): Promise<string> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.run(program, args, options);
      } catch (error) {
        if (!(error instanceof CephCrash) || attempt === QUERY_ATTEMPTS) throw error;
      }
    }
  }

  async json<T>(schema: z.ZodType<T>, program: Program, args: readonly string[], options?: CallOptions): Promise<T> {
    const parsed = schema.safeParse(parseJson(await this.query(program, [...args, '--format=json'], options)));
    if (!parsed.success) throw new Failure(`Cannot read what \`${program} ${args.slice(0, 2).join(' ')}\` printed.`);
    return parsed.data;
  }

  /** Ends every call that is under way. */
  close(): void {
    for (const child of this.running) child.kill('SIGKILL');
  }

  private identity(): string[] {
    const { conf, user } = this.order;
    return [`--conf=${conf}`, `--name=client.${user}`, `--client_mount_timeout=${CONNECT_LIMIT_SECONDS}`];
  }

  /** Kills it once `doneBytes` has stood still for the time limit. Gives its exit status. */
  private awaitEnd(
    program: Program,
    child: ChildProcess,
    limitMs: number,
    doneBytes: () => number,
    signal: AbortSignal | undefined,
  ): Promise<number | null> {
    const kill = (): void => void child.kill('SIGKILL');
    let [lastDone, isLate] = [0, false];
    const timer = setInterval(() => {
      const done = doneBytes();
      isLate = done === lastDone;
      lastDone = done;
      if (isLate) kill();
    }, limitMs);
    this.running.add(child);
    signal?.addEventListener('abort', kill);
    return new Promise<number | null>((resolve, reject) => {
      child.on('error', reject).on('close', (status) => {
        if (isLate) reject(new CephFailure(`${program} failed: Ceph did not answer within ${limitMs / 1000} s`));
        else resolve(status);
      });
    }).finally(() => {
      clearInterval(timer);
      this.running.delete(child);
      signal?.removeEventListener('abort', kill);
    });
  }
}

/** `rbd` prints whole percents, and one of a large disk takes minutes. So each MiB that it moves counts a byte more. */
function doneBytesOf({ bytes }: LongWork, errors: string, movedBytes: number): number {
  const percent = Number(/(\d+)% complete[^%]*$/.exec(errors)?.[1] ?? 0);
  return Math.min(bytes, Math.floor((bytes * percent) / 100) + movedBytes / 2 ** 20);
}
