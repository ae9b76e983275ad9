// The threads that all jobs share. Bulk work comes in tasks of a few dozen blocks, each of which needs a slot. That bounds
// memory however many jobs there are, and lets them take turns. What someone waits for, such as a guest's read, needs none.
import { availableParallelism } from 'node:os';
import { Failure, unlessAborted } from '#libs/runtime';
import type { Task, TaskName, Tasks } from './messages';
import { Slots } from './slots';
import { type Listener, Thread } from './thread';

/** `large` is for a task that needs so much memory that only one may run. */
export type Queue = 'at-once' | 'bulk' | 'large';

/** Each takes about 40 MiB at work, and a worker is to stay under 512 MiB. */
const MAX_THREADS = 6;
/** One can work while the other waits for a disk. */
const TASKS_PER_THREAD = 2;
/** No job can take these, so one whose host or store hangs does not stop the others. */
const SPARE_SLOTS = 2;

/** On a thread of its own, whose end gives the memory back at once. */
async function runAlone<N extends TaskName>(task: Task<N>, listener: Listener): Promise<Tasks[N]['result']> {
  const thread = new Thread(() => undefined);
  return thread.run(task, listener).finally(() => thread.end());
}

export class Pool {
  private readonly size = Math.min(availableParallelism(), MAX_THREADS);
  /** How many bulk tasks one job should have under way. */
  readonly lanes = this.size * TASKS_PER_THREAD;
  private readonly slots = { bulk: new Slots(this.lanes + SPARE_SLOTS), large: new Slots(1) };
  private readonly threads = new Set<Thread>();
  private isClosed = false;

  async run<N extends TaskName>(queue: Queue, task: Task<N>, listener: Listener): Promise<Tasks[N]['result']> {
    const { signal } = listener;
    const start = async (): Promise<Tasks[N]['result']> => {
      signal.throwIfAborted();
      if (this.isClosed) throw new Failure('The worker is stopping.');
      return queue === 'large' ? runAlone(task, listener) : this.leastBusy().run(task, listener);
    };
    try {
      // A task that hangs in the kernel keeps its slot, but not its job.
      return await unlessAborted(
        signal,
        queue === 'at-once' ? start() : this.slots[queue].use(task.place.url, signal, start),
      );
    } catch (error) {
      signal.throwIfAborted();
      throw error;
    }
  }

  /** Starts the threads ahead of work that is about to come. */
  warmUp(): void {
    while (!this.isClosed && this.threads.size < this.size) this.startThread();
  }

  hangUp(link: string): void {
    for (const thread of this.threads) thread.send({ kind: 'hang-up', link });
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await Promise.all([...this.threads].map((thread) => thread.end()));
  }

  private leastBusy(): Thread {
    const [best] = [...this.threads].sort((a, b) => a.load - b.load);
    return best && (best.load === 0 || this.threads.size >= this.size) ? best : this.startThread();
  }

  private startThread(): Thread {
    const thread = new Thread((ending) => this.threads.delete(ending));
    this.threads.add(thread);
    return thread;
  }
}
