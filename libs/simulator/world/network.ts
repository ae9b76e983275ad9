import type { Clock } from './clock';
import type { Random } from './random';
import { Outages } from './outages';

export type LinkQuality = Readonly<{ loss: number; doubling: number; lateness: number }>;

export const RELIABLE: LinkQuality = { loss: 0, doubling: 0, lateness: 0 };

const LATEST_MS = 20_000;

export const linkOf = (from: string, to: string): string => `${from}>${to}`;

/** NATS, and worse: any message may be lost, doubled, or overtaken by later ones. */
export class Network {
  quality = RELIABLE;
  /** NATS itself is away until then. */
  awayUntil = 0;
  /** The processes that cannot send, and those that cannot receive. */
  readonly mute = new Outages(this.clock);
  readonly deaf = new Outages(this.clock);
  /** One-way links that lose all, and those that hold it back until they mend. */
  readonly cut = new Outages(this.clock);
  readonly clogged = new Outages(this.clock);
  /** Those whose message was lost or held up, though NATS and its receiver were well. */
  readonly unheard = new Outages(this.clock);
  /** Those at either end of a message that was lost or held up, for any cause. */
  readonly disturbed = new Outages(this.clock);

  constructor(
    private readonly clock: Clock,
    private readonly random: Random,
  ) {}

  send(from: string, to: string, deliver: () => void): void {
    const { clock, random, quality, cut, clogged } = this;
    if (clock.now < this.awayUntil || this.deaf.has(to)) return this.disturb(from, to, 0);
    if (this.mute.has(from) || (!cut.isEmpty && cut.has(linkOf(from, to)))) return this.hinder(from, to, 0);
    if (quality === RELIABLE && clogged.isEmpty) return clock.after(1, deliver);
    if (random.chance(quality.loss)) return this.hinder(from, to, 0);
    for (let copies = random.chance(quality.doubling) ? 2 : 1; copies > 0; copies--) {
      const lateMs = random.chance(quality.lateness) ? random.duration(5, LATEST_MS) : 0;
      const delayMs = Math.max(lateMs, clogged.endOf(linkOf(from, to)) - clock.now);
      if (delayMs > 0) this.hinder(from, to, delayMs);
      clock.after(1 + delayMs, deliver);
    }
  }

  private hinder(from: string, to: string, ms: number): void {
    this.unheard.add(from, ms);
    this.disturb(from, to, ms);
  }

  private disturb(from: string, to: string, ms: number): void {
    this.disturbed.add(from, ms);
    this.disturbed.add(to, ms);
  }
}
