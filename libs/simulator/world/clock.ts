import { Heap } from 'mnemonist';

type Task = Readonly<{ at: number; order: number; work: () => void }>;

/** Virtual time, which jumps from one task to the next. */
export class Clock {
  now = 0;
  private readonly tasks = new Heap<Task>((a, b) => a.at - b.at || a.order - b.order);
  private scheduled = 0;

  after(ms: number, work: () => void): void {
    this.tasks.push({ at: this.now + ms, order: (this.scheduled += 1), work });
  }

  pass(ms: number): void {
    const end = this.now + ms;
    for (let task = this.tasks.peek(); task && task.at <= end; task = this.tasks.peek()) {
      this.tasks.pop();
      this.now = task.at;
      task.work();
    }
    this.now = end;
  }
}
