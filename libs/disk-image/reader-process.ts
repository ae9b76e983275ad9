// Files from outside are parsed in a process of their own, so that one which is built to be slow or large costs only
// its own upload. An agent that stalled would lose its lease, and with it the guests of every project. It is no thread,
// since a thread that runs out of memory can end the whole process.
import { type ChildProcess, spawn } from 'node:child_process';
import { tiedToParent } from '#libs/jail';
import { codeOf, Failure, messageOf, requireProgram } from '#libs/runtime';
import { BadImage, MIB, TooLarge } from './disk';
import type { UnpackProgress } from './unpacker';

type Limits = Readonly<{ heapMiB: number; stallSeconds: number }>;

/** Reading takes as long as the files are large, so the limit is on each step of it. */
const LIMITS: Limits = { heapMiB: 512, stallSeconds: 30 };

/** A disk of 1000 extents takes 200 KiB. */
const MAX_ANSWER_LENGTH = 4 * MIB;
const MAX_MESSAGE_LENGTH = 4096;
const TICK_MS = 1000;
const PROGRESS_MS = 100;

/** After an upload that takes longer, the time of a start does not matter. */
const SPARE_MS = 30_000;

export class TooCostly extends BadImage {}

/** The narrowest comes first. */
const ERRORS = [TooCostly, TooLarge, BadImage, Failure, Error];

type Fault = Readonly<{ type: number; message: string; code: string | undefined }>;
type Ending<Output> = Readonly<{ kind: 'done'; output: Output } | { kind: 'failed'; fault: Fault }>;
type Message<Output> = Ending<Output> | Readonly<{ kind: 'alive'; progress?: UnpackProgress }>;

type Listener = Readonly<{ signal?: AbortSignal | undefined; onProgress?: (progress: UnpackProgress) => void }>;

const tooCostly = (what: string): BadImage => new TooCostly(`takes ${what} to read, which no disk or machine does`);

const faultOf = (error: unknown): Fault => ({
  type: ERRORS.findIndex((type) => error instanceof type),
  message: messageOf(error).slice(0, MAX_MESSAGE_LENGTH),
  code: codeOf(error),
});

const errorOf = ({ type, message, code }: Fault): Error =>
  Object.assign(new (ERRORS[type] ?? Error)(message), { code });

const isRunning = (child: ChildProcess): boolean =>
  child.pid !== undefined && child.exitCode === null && child.signalCode === null;

/** The programs that it has started are in its group. */
function kill(child: ChildProcess): void {
  if (child.pid !== undefined && isRunning(child)) process.kill(-child.pid, 'SIGKILL');
}

/** Runs a script that calls `serveReading`, once for each input. Input and output are plain JSON. */
export class ReaderProcess<Input extends object, Output> {
  private spare: Readonly<{ child: ChildProcess; timer: NodeJS.Timeout }> | undefined;

  constructor(
    private readonly script: string,
    private readonly limits: Limits = LIMITS,
  ) {}

  /** Lets the next process load while its files still arrive. */
  startAhead(): void {
    if (this.spare) return;
    const child = this.start();
    child.unref();
    child.channel?.unref();
    const timer = setTimeout(() => {
      this.spare = undefined;
      kill(child);
    }, SPARE_MS).unref();
    this.spare = { child, timer };
  }

  /** Settles only once the process is gone, so that nothing writes to a draft after it has been cleared away. */
  async read(input: Input, listener: Listener): Promise<Output> {
    listener.signal?.throwIfAborted();
    const child = this.takeSpare() ?? this.start();
    child.send(input, () => undefined);
    const ending = await this.watch(child, listener);
    listener.signal?.throwIfAborted();
    if (ending?.kind === 'done') return ending.output;
    if (ending) throw errorOf(ending.fault);
    // That is how V8 ends when its heap is full.
    if (child.signalCode === 'SIGABRT' || child.signalCode === 'SIGTRAP')
      throw tooCostly(`over ${this.limits.heapMiB} MiB of memory`);
    throw new Failure(`The process that reads uploaded files ended early (${child.signalCode ?? child.exitCode}).`);
  }

  private watch(child: ChildProcess, { signal, onProgress }: Listener): Promise<Ending<Output> | undefined> {
    const { stallSeconds } = this.limits;
    let ending: Ending<Output> | undefined;
    let silentTicks = 0;
    const end = (found?: Ending<Output>): void => {
      ending ??= found;
      kill(child);
    };
    const onAbort = (): void => end();
    // Ticks are counted, so a pause of the whole machine is not taken for a stall.
    const timer = setInterval(() => {
      if (++silentTicks > stallSeconds) end({ kind: 'failed', fault: faultOf(tooCostly(`over ${stallSeconds} s`)) });
    }, TICK_MS);
    signal?.addEventListener('abort', onAbort);
    child.on('error', (error) => end({ kind: 'failed', fault: faultOf(error) }));
    child.on('message', (message: Message<Output>) => {
      silentTicks = 0;
      if (message.kind !== 'alive') end(message);
      else if (message.progress) onProgress?.(message.progress);
    });
    return new Promise((resolve) =>
      child.once('close', () => {
        clearInterval(timer);
        signal?.removeEventListener('abort', onAbort);
        resolve(ending);
      }),
    );
  }

  private takeSpare(): ChildProcess | undefined {
    const { spare } = this;
    this.spare = undefined;
    clearTimeout(spare?.timer);
    return spare && isRunning(spare.child) ? spare.child : undefined;
  }

  private start(): ChildProcess {
    const node = [process.execPath, `--max-old-space-size=${this.limits.heapMiB}`, this.script];
    const { program, args } = tiedToParent({ program: requireProgram('prlimit'), args: ['--core=0', '--', ...node] });
    return spawn(program, args, {
      detached: true,
      // The rest of the environment may hold credentials.
      env: { PATH: process.env.PATH },
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    }).on('error', () => undefined);
  }
}

/** The script's end. Its parent kills it once it has answered. */
// eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- It names what the parent sends.
export function serveReading<Input>(
  read: (input: Input, onProgress: (progress: UnpackProgress) => void) => Promise<unknown>,
): void {
  const send = (message: Message<unknown>): void => void process.send?.(message);
  let toldAt = -Infinity;
  const onProgress = (progress: UnpackProgress): void => {
    if (performance.now() - toldAt < PROGRESS_MS) return;
    toldAt = performance.now();
    send({ kind: 'alive', progress });
  };
  const answer = async (input: Input): Promise<void> => {
    setInterval(() => send({ kind: 'alive' }), TICK_MS / 2);
    const output = await read(input, onProgress);
    if (JSON.stringify(output).length > MAX_ANSWER_LENGTH) throw tooCostly('an absurd number of parts');
    send({ kind: 'done', output });
  };
  process.on('disconnect', () => process.exit());
  process.on('message', (input: Input) => {
    answer(input).catch((error: unknown) => send({ kind: 'failed', fault: faultOf(error) }));
  });
}
