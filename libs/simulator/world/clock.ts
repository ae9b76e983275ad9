import { Heap } from 'mnemonist';

/** Virtual time in whole milliseconds, which jumps from one task to the next. */
export class Clock {
  now = 0;
  private readonly moments = new Heap<number>((a, b) => a - b);
  private readonly tasks = new Map<number, (() => void)[]>();

  /** Tasks of one moment are done in the order that they were given. */
  after(ms: number, work: () => void): void {
    const at = this.now + Math.ceil(ms);
    if (this.tasks.get(at)?.push(work)) return;
    this.tasks.set(at, [work]);
    this.moments.push(at);
  }

  pass(ms: number): void {
    const end = this.now + ms;
    for (let at = this.moments.peek(); at !== undefined && at <= end; at = this.moments.peek()) {
      this.moments.pop();
      this.now = at;
      for (const work of this.tasks.get(at) ?? []) work();
      this.tasks.delete(at);
    }
    this.now = end;
  }
}
