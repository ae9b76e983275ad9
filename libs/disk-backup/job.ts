// What the parts of a session share, and how they hand work to the threads.
import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import type { NbdTarget } from '#libs/nbd';
import { type BlobIndex, type IndexCache, type Lock, openBackend, Repository } from '#libs/restic';
import type { Logger } from '#libs/runtime';
import type { Access, Link, TaskName, Tasks } from './threads/messages';
import type { Pool, Queue } from './threads/pool';
import type { Listener } from './threads/thread';
import type { Watch } from './types';

export type Locked = Readonly<{
  access: Access;
  pool: Pool;
  lock: Lock;
  indexCache: IndexCache;
  /** As it was loaded after the lock was taken, or later. */
  index: BlobIndex;
  damagedPacks: ReadonlySet<string>;
  /** How many bulk tasks to have under way. */
  lanes: number;
  logger: Logger;
}>;

export function anyOf(...signals: AbortSignal[]): AbortSignal {
  const signal = AbortSignal.any(signals);
  setMaxListeners(0, signal);
  return signal;
}

export const repositoryOf = ({ place, key }: Access, signal: AbortSignal): Repository =>
  new Repository(openBackend(place, signal), key);

/** Reports at once, and gives what adds to the count. */
export function meter(watch: Watch, totalBytes: number | null): (bytes: number) => void {
  let doneBytes = 0;
  watch.onProgress(doneBytes, totalBytes);
  return (bytes) => watch.onProgress((doneBytes += bytes), totalBytes);
}

/** Enough for each lane to have a share, but not so few that packs are tiny or so many that other jobs wait. */
export const batchSizeOf = (count: number, lanes: number): number =>
  Math.min(Math.max(Math.ceil(count / lanes), 8), 32);

export function* batchesOf<T>(items: Iterable<T>, size: number): Generator<T[]> {
  let batch: T[] = [];
  for (const item of items) {
    if (batch.push(item) < size) continue;
    yield batch;
    batch = [];
  }
  if (batch.length > 0) yield batch;
}

export class Job {
  readonly repository: Repository;

  constructor(
    readonly locked: Locked,
    readonly signal: AbortSignal,
  ) {
    this.repository = repositoryOf(locked.access, signal);
  }

  /** A part of this job, with a signal of its own too. Whatever it began is cancelled when it ends. */
  async part<T>(signal: AbortSignal, work: (job: Job) => Promise<T>): Promise<T> {
    const ending = new AbortController();
    const job = new Job(this.locked, anyOf(this.signal, signal, ending.signal));
    try {
      return await work(job);
    } catch (error) {
      job.signal.throwIfAborted();
      throw error;
    } finally {
      ending.abort();
    }
  }

  run<N extends TaskName>(
    queue: Queue,
    name: N,
    input: Tasks[N]['input'],
    listener: Omit<Listener, 'signal'> = {},
  ): Promise<Tasks[N]['result']> {
    return this.locked.pool.run(queue, { ...this.locked.access, name, input }, { ...listener, signal: this.signal });
  }

  async withLink(target: NbdTarget, bytes: number, work: (link: Link) => Promise<unknown>): Promise<void> {
    const id = randomUUID();
    await work({ id, target, bytes }).finally(() => this.locked.pool.hangUp(id));
  }
}
