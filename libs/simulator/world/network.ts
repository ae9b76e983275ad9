import type { Clock } from './clock';
import type { Dice } from './dice';

export const overTheWire = <T>(value: T): T => JSON.parse(JSON.stringify(value)) as T;

export type Weather = Readonly<{ loss: number; doubling: number; lateness: number }>;

export const CALM: Weather = { loss: 0, doubling: 0, lateness: 0 };

const LATEST_MS = 20_000;

/** NATS, and worse: any message may be lost, doubled, or overtaken by later ones. */
export class Network {
  weather = CALM;
  /** The processes that cannot send, and those that cannot receive. */
  readonly mute = new Set<string>();
  readonly deaf = new Set<string>();

  constructor(
    private readonly clock: Clock,
    private readonly dice: Dice,
  ) {}

  send(from: string, to: string, deliver: () => void): void {
    const { dice, weather } = this;
    if (this.mute.has(from) || dice.chance(weather.loss)) return;
    for (let copies = dice.chance(weather.doubling) ? 2 : 1; copies > 0; copies--) {
      const delayMs = dice.chance(weather.lateness) ? dice.duration(5, LATEST_MS) : 1;
      this.clock.after(delayMs, () => {
        if (!this.deaf.has(to)) deliver();
      });
    }
  }
}
