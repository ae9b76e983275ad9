import { type ChildProcess, fork } from 'node:child_process';
import { helperPath } from '#libs/runtime';
import type { FileAnswer, FileRequest } from './calls';

const MAIN = helperPath('worker');

/** Enough that a few slow calls, such as the deletion of large disks, do not hold up the rest. */
const THREADS = 16;

/** A pool that is in use is asked for its space far more often than this. */
const IDLE_MS = 15_000;

/** A process that makes file calls. It starts when it is needed, and ends when it is idle or this process ends. */
export class FileWorker {
  private readonly waiting = new Map<number, (answer: FileAnswer) => void>();
  private child: ChildProcess | undefined;
  private calls = 0;
  private refusal: string | undefined;
  private idle: NodeJS.Timeout | undefined;

  get isAbandoned(): boolean {
    return this.refusal !== undefined;
  }

  call(request: Omit<FileRequest, 'id'>): Promise<unknown> {
    if (this.refusal !== undefined) return Promise.reject(new Error(this.refusal));
    const child = (this.child ??= this.start());
    const id = ++this.calls;
    clearTimeout(this.idle);
    return new Promise((resolve, reject) => {
      this.waiting.set(id, ({ result, error }) => {
        this.waiting.delete(id);
        if (this.waiting.size === 0) this.rest(child);
        if (error) reject(Object.assign(new Error(error.message), { code: error.code }));
        else resolve(result);
      });
      child.channel?.ref();
      child.send({ id, ...request });
    });
  }

  /** Fails every call, present and future, with this reason. */
  abandon(reason: string): void {
    this.refusal = reason;
    if (this.child) this.lose(this.child, reason);
  }

  private rest(child: ChildProcess): void {
    child.channel?.unref();
    this.idle = setTimeout(() => this.lose(child, 'it was idle'), IDLE_MS).unref();
  }

  private start(): ChildProcess {
    const child = fork(MAIN, {
      // A Ctrl-C is for the agent, which has work to finish here.
      detached: true,
      env: { UV_THREADPOOL_SIZE: String(THREADS) },
      execArgv: [],
      serialization: 'advanced',
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    });
    const lose = (): void => this.lose(child, 'the process that reaches the shared folder has ended');
    child.unref();
    return child
      .on('message', (answer: FileAnswer) => this.waiting.get(answer.id)?.(answer))
      .on('disconnect', lose)
      .on('error', lose);
  }

  private lose(child: ChildProcess, message: string): void {
    if (this.child !== child) return;
    this.child = undefined;
    child.kill('SIGKILL');
    this.waiting.forEach((settle, id) => settle({ id, error: { message } }));
  }
}
