// The main thread's end of one worker thread.
import { Worker } from 'node:worker_threads';
import { DamagedData } from '#libs/restic';
import { Failure, helperPath, messageOf } from '#libs/runtime';
import type { FromThread, Task, TaskName, Tasks, ToThread } from './messages';

export type Listener = Readonly<{
  signal: AbortSignal;
  advance?: (bytes: number) => void;
  /** Says whether the task is to store this blob. */
  claim?: (id: string) => boolean;
  /** Memory of the input that is moved to the thread, and not copied. */
  moved?: ArrayBuffer[];
}>;

type Running = Readonly<{ listener: Listener; resolve(result: unknown): void; reject(error: unknown): void }>;

const IDLE_MS = 30_000;
/** Buffers from the network are freed with the young generation, so a small one keeps few of them waiting. */
const LIMITS = { maxYoungGenerationSizeMb: 4 };

function errorOf({ message, isFailure, packs }: Extract<FromThread, { kind: 'failed' }>): Error {
  if (packs) return new DamagedData(message, packs);
  return isFailure ? new Failure(message) : new Error(message);
}

export class Thread {
  private readonly worker = new Worker(helperPath('backup-thread'), { resourceLimits: LIMITS });
  private readonly running = new Map<number, Running>();
  private readonly exited: Promise<void>;
  private readonly idle = setTimeout(() => this.running.size === 0 && void this.end(), IDLE_MS).unref();
  private lastNumber = 0;

  /** `onEnding` is called as soon as it takes no more tasks. */
  constructor(private readonly onEnding: (thread: Thread) => void) {
    let cause = 'it was told to';
    this.worker.on('message', (message: FromThread) => this.receive(message));
    this.worker.on('error', (error) => (cause = messageOf(error)));
    this.exited = new Promise((resolve) =>
      this.worker.once('exit', () => {
        clearTimeout(this.idle);
        onEnding(this);
        for (const task of this.running.values()) task.reject(new Failure(`A thread for backups ended: ${cause}`));
        resolve();
      }),
    );
  }

  get load(): number {
    return this.running.size;
  }

  /** After the signal it still waits for the task to end. */
  run<N extends TaskName>(task: Task<N>, listener: Listener): Promise<Tasks[N]['result']> {
    const number = ++this.lastNumber;
    const cancel = (): void => this.send({ kind: 'cancel', number });
    listener.signal.addEventListener('abort', cancel);
    return new Promise<Tasks[N]['result']>((resolve, reject) => {
      this.running.set(number, { listener, resolve, reject });
      this.send({ kind: 'run', number, task }, listener.moved);
    }).finally(() => {
      listener.signal.removeEventListener('abort', cancel);
      this.running.delete(number);
      this.idle.refresh();
    });
  }

  send(message: ToThread, moved?: ArrayBuffer[]): void {
    this.worker.postMessage(message, moved);
  }

  end(): Promise<void> {
    this.onEnding(this);
    this.send({ kind: 'end' });
    return this.exited;
  }

  private receive(message: FromThread): void {
    const task = this.running.get(message.number);
    if (!task) return;
    const { advance, claim = () => false } = task.listener;
    if (message.kind === 'done') task.resolve(message.result);
    else if (message.kind === 'failed') task.reject(errorOf(message));
    else if (message.kind === 'progress') advance?.(message.bytes);
    else this.send({ kind: 'answer', question: message.question, areNew: message.ids.map(claim) });
  }
}
