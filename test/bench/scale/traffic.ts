// What users do meanwhile. Requests leave on a fixed beat whether or not earlier ones have been answered, so that a stall
// counts against every request that falls into it.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '#libs/client';
import { routes } from '#libs/contract';
import { Failure } from '#libs/runtime';
import { percentile } from '../report';

const PER_SECOND = { reads: 50, replacements: 10 };

type Spread = Readonly<{ count: number; p50Ms: number; p99Ms: number; worstMs: number }>;

export type Timings = Readonly<{ read: Spread; createToRunning: Spread }>;

export const INSTANCE = { driver: 'sim', cores: 1, memoryMiB: 1024 } as const;

const spreadOf = (times: readonly number[]): Spread => ({
  count: times.length,
  p50Ms: Math.round(percentile(times, 50)),
  p99Ms: Math.round(percentile(times, 99)),
  worstMs: Math.round(percentile(times, 100)),
});

async function repeat(perSecond: number, until: Promise<unknown>, work: () => Promise<number>): Promise<Spread> {
  const results: Promise<number>[] = [];
  const beat = setInterval(() => {
    const result = work();
    // It is awaited with the others at the end.
    result.catch(() => undefined);
    results.push(result);
  }, 1000 / perSecond);
  await until.finally(() => clearInterval(beat));
  return spreadOf(await Promise.all(results));
}

export class Traffic {
  private made = 0;

  /** `names` are those of the running instances. */
  constructor(
    private readonly client: Client,
    private readonly names: string[],
  ) {}

  async during(period: number | Promise<unknown>): Promise<Timings> {
    const end = typeof period === 'number' ? sleep(period) : period;
    const [read, createToRunning] = await Promise.all([
      repeat(PER_SECOND.reads, end, () => this.read()),
      repeat(PER_SECOND.replacements, end, () => this.replace()),
    ]);
    return { read, createToRunning };
  }

  /** Of the newer half, none of which is about to be destroyed. */
  private async read(): Promise<number> {
    const began = performance.now();
    const ref = this.names.at(-1 - Math.floor((Math.random() * this.names.length) / 2));
    await this.client.call(routes.getInstance, { ref });
    return performance.now() - began;
  }

  /** The new one has `ha`, which makes its host worth fencing. */
  private async replace(): Promise<number> {
    const began = performance.now();
    const name = `churn-${++this.made}`;
    const [old] = this.names.splice(Math.floor((Math.random() * this.names.length) / 4), 1);
    await Promise.all([
      this.client.call(routes.destroyInstance, { ref: old }),
      this.client.call(routes.createInstance, { body: { ...INSTANCE, name, ha: true } }),
    ]);
    const { state } = await this.client.call(routes.getInstance, {
      ref: name,
      query: { wait: ['running'], timeout: 60 },
    });
    if (state !== 'running') throw new Failure(`After a minute, ${name} is ${state}.`);
    this.names.push(name);
    return performance.now() - began;
  }
}
