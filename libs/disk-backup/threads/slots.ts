type Waiter = Readonly<{ group: string; admit(): void }>;

/** Bounds how much runs at once. A free slot goes to the group that has fewest, and within it to who has waited longest. */
export class Slots {
  private readonly waiting = new Set<Waiter>();
  private readonly holders: string[] = [];

  constructor(private readonly count: number) {}

  /** The signal ends only the wait. */
  async use<T>(group: string, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    signal.throwIfAborted();
    const isAdmitted = await new Promise<boolean>((resolve) => {
      const settle = (admitted: boolean): void => {
        this.waiting.delete(waiter);
        signal.removeEventListener('abort', leave);
        resolve(admitted);
      };
      const leave = (): void => settle(false);
      const waiter = { group, admit: () => settle(true) };
      signal.addEventListener('abort', leave);
      this.waiting.add(waiter);
      this.admitNext();
    });
    if (!isAdmitted) signal.throwIfAborted();
    try {
      return await work();
    } finally {
      this.holders.splice(this.holders.indexOf(group), 1);
      this.admitNext();
    }
  }

  private admitNext(): void {
    if (this.holders.length >= this.count) return;
    const heldBy = ({ group }: Waiter): number => this.holders.filter((holder) => holder === group).length;
    const [next] = [...this.waiting].sort((a, b) => heldBy(a) - heldBy(b));
    if (!next) return;
    this.holders.push(next.group);
    next.admit();
  }
}
