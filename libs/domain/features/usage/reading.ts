// Usage is kept as an odometer keeps distance. What was used in a period is the difference of two values, so periods that
// adjoin add up exactly, and the work of a query does not grow with the period's length.

/** `orphanedMs` counts each orphaned instance once, whatever its size. */
export type Usage = Readonly<{ coreMs: bigint; memoryMiBMs: bigint; orphanedMs: bigint }>;

/** How fast usage grows. */
export type UsageRate = Readonly<{ cores: number; memoryMiB: number; orphans: number }>;

/** All that was used before `at`, and the rate from then on. */
export type Reading = Usage & UsageRate & Readonly<{ at: number }>;

export const NO_USAGE: Usage = { coreMs: 0n, memoryMiBMs: 0n, orphanedMs: 0n };
export const NO_RATE: UsageRate = { cores: 0, memoryMiB: 0, orphans: 0 };

export const isIdle = ({ cores, memoryMiB, orphans }: UsageRate): boolean => cores + memoryMiB + orphans === 0;

export const isUnused = (usage: Usage): boolean => usage.coreMs + usage.memoryMiBMs + usage.orphanedMs === 0n;

/** `at` is no earlier than the reading, and no later than the next one. */
export function usageAt(reading: Reading, at: number): Usage {
  if (at === reading.at || isIdle(reading)) return reading;
  const ms = BigInt(at - reading.at);
  return {
    coreMs: reading.coreMs + BigInt(reading.cores) * ms,
    memoryMiBMs: reading.memoryMiBMs + BigInt(reading.memoryMiB) * ms,
    orphanedMs: reading.orphanedMs + BigInt(reading.orphans) * ms,
  };
}

export const addUsage = (a: Usage, b: Usage): Usage => ({
  coreMs: a.coreMs + b.coreMs,
  memoryMiBMs: a.memoryMiBMs + b.memoryMiBMs,
  orphanedMs: a.orphanedMs + b.orphanedMs,
});

/**
 * What was used from each time to the next. Both lists ascend, and `readings` need hold no more than the latest one at or
 * before each time.
 */
export function usageBetween(readings: readonly Reading[], times: readonly number[]): Usage[] {
  const stretches: Usage[] = [];
  let passed = 0;
  let before: Usage | undefined;
  for (const time of times) {
    while ((readings[passed]?.at ?? Infinity) <= time) passed++;
    const reading = readings[passed - 1];
    const after = reading ? usageAt(reading, time) : NO_USAGE;
    if (before) stretches.push(after === before ? NO_USAGE : difference(after, before));
    before = after;
  }
  return stretches;
}

const difference = (a: Usage, b: Usage): Usage => ({
  coreMs: a.coreMs - b.coreMs,
  memoryMiBMs: a.memoryMiBMs - b.memoryMiBMs,
  orphanedMs: a.orphanedMs - b.orphanedMs,
});
