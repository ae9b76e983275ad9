import type { Clock } from './clock';
import type { Listener } from './listener';

/** A program that can be killed, started again and frozen. Its `life` is all that it holds in memory. */
export class Program {
  life: Listener | undefined;
  hasPower = true;
  private incarnation = 0;
  private frozenUntil = 0;
  private startedAt = 0;

  constructor(
    readonly name: string,
    private readonly clock: Clock,
    private readonly boot: (self: Program) => Listener,
  ) {}

  start(): void {
    if (this.life !== undefined || !this.hasPower) return;
    this.startedAt = this.clock.now;
    this.life = this.boot(this);
  }

  /** It is dead or frozen, or was so within that time. */
  wasAway(withinMs: number): boolean {
    return this.life === undefined || Math.max(this.startedAt, this.frozenUntil) > this.clock.now - withinMs;
  }

  kill(): void {
    this.life = undefined;
    this.incarnation += 1;
    this.frozenUntil = 0;
  }

  freeze(ms: number): void {
    this.frozenUntil = Math.max(this.frozenUntil, this.clock.now + ms);
  }

  /** Gives a function that does work in this life of the process: never after its death, and not while it is frozen. */
  bind(): (work: () => void) => void {
    const { incarnation } = this;
    return (work) => {
      if (incarnation === this.incarnation) this.handle(work);
    };
  }

  after(ms: number, work: (life: Listener) => void): void {
    const { incarnation } = this;
    this.clock.after(ms, () => {
      if (incarnation === this.incarnation) this.handle(work);
    });
  }

  every(ms: number, work: () => void): void {
    const { incarnation } = this;
    const turn = (): void => {
      work();
      this.clock.after(ms, due);
    };
    const due = (): void => {
      if (incarnation === this.incarnation) this.handle(turn);
    };
    this.clock.after(ms, due);
  }

  handle(work: (life: Listener) => void): void {
    if (this.life === undefined) return;
    if (this.clock.now < this.frozenUntil) this.after(this.frozenUntil - this.clock.now, work);
    else work(this.life);
  }
}
