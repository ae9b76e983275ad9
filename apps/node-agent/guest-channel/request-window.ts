// The guest agent reads 4 KiB at a time, through a buffer that may read further. If that buffer holds anything when it
// answers, it does the work and drops the answer. So requests go side by side only while they all fit in one read, and
// a longer one goes alone.

const WINDOW_BYTES = 4096;

/** A request that was lost with its guest agent must not hold the others up for all of its own time. */
const LONGEST_HOLD_MS = 15_000;

type Waiter = Readonly<{ bytes: number; admit: () => void }>;

export class RequestWindow {
  private readonly waiting = new Set<Waiter>();
  private openBytes = 0;

  /** Calls `send` in its turn, with the time that is left. If the turn comes too late, nothing is sent. */
  async run<T>(bytes: number, timeoutMs: number, send: (leftMs: number) => Promise<T>): Promise<T> {
    const deadlineMs = performance.now() + timeoutMs;
    await this.turnFor(bytes, timeoutMs);
    let heldBytes = bytes;
    const release = (): void => {
      this.openBytes -= heldBytes;
      heldBytes = 0;
      this.admit();
    };
    const overdue = setTimeout(release, LONGEST_HOLD_MS);
    try {
      return await send(Math.max(0, Math.ceil(deadlineMs - performance.now())));
    } finally {
      clearTimeout(overdue);
      release();
    }
  }

  private turnFor(bytes: number, timeoutMs: number): Promise<void> {
    return new Promise((resolve, reject) => {
      const late = setTimeout(() => {
        this.waiting.delete(waiter);
        this.admit();
        reject(new Error(`no turn in ${timeoutMs} ms`));
      }, timeoutMs);
      const admit = (): void => {
        clearTimeout(late);
        resolve();
      };
      const waiter = { bytes, admit };
      this.waiting.add(waiter);
      this.admit();
    });
  }

  private admit(): void {
    for (const waiter of this.waiting) {
      if (this.openBytes > 0 && this.openBytes + waiter.bytes > WINDOW_BYTES) return;
      this.openBytes += waiter.bytes;
      this.waiting.delete(waiter);
      waiter.admit();
    }
  }
}
