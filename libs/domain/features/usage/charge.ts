import { isSame } from '../../basics/differences';
import type { ClusterEvent } from '../../cluster';
import type { Prices } from '../../entities/root/settings';
import { readDecimal, roundedQuotient, writeDecimal } from './decimal';
import { addUsage, NO_USAGE, type Reading, type Usage, usageBetween } from './reading';

/** A price is at most 32 characters long. */
export const PRICE_PLACES = 30;
export const HOUR_MS = 3_600_000n;
export const MIB_PER_GIB = 1024n;

const COST_PLACES = 9;
const COST_SHOWN_UNIT = 10n ** BigInt(PRICE_PLACES - COST_PLACES) * HOUR_MS * MIB_PER_GIB;

/** `cost` is in a unit so small that it is exact: what a MiB costs for a millisecond at the least price there can be. */
export type Charge = Usage & Readonly<{ cost: bigint }>;

export const NO_CHARGE: Charge = { ...NO_USAGE, cost: 0n };

export type PriceChange = Readonly<{ at: number; prices: Prices }>;

/** A stretch of time with one set of prices. */
export type Term = Readonly<{
  from: number;
  to: number;
  prices: Prices;
  pricedAt: number;
  perCoreMs: bigint;
  perMiBMs: bigint;
}>;

export function priceChangeIn({ type, at, data }: ClusterEvent): PriceChange | undefined {
  if (type !== 'cluster.created' && type !== 'cluster.opened' && type !== 'cluster.configured') return undefined;
  return data.settings.prices && { at, prices: data.settings.prices };
}

/** Cuts a period where prices change, and at `cuts`. It leaves out the time before the first prices. */
export function termsOf(changes: readonly PriceChange[], from: number, to: number, cuts: readonly number[]): Term[] {
  const real = changes.filter(({ prices }, index) => !isSame(prices, changes[index - 1]?.prices));
  const inside = [...real.map(({ at }) => at), ...cuts].filter((at) => at > from && at < to);
  const starts = from < to ? [...new Set([from, ...inside])].sort((a, b) => a - b) : [];
  return starts.flatMap((start, index) => {
    const change = real.findLast(({ at }) => at <= start);
    if (!change) return [];
    const { prices, at: pricedAt } = change;
    const perCoreMs = readDecimal(prices.coreHour, PRICE_PLACES) * MIB_PER_GIB;
    const perMiBMs = readDecimal(prices.memoryGiBHour, PRICE_PLACES);
    return { from: start, to: starts[index + 1] ?? to, prices, pricedAt, perCoreMs, perMiBMs };
  });
}

export const boundariesOf = (terms: readonly Term[]): number[] =>
  terms.flatMap(({ from, to }, index) => (index === 0 ? [from, to] : to));

/** One for each term. */
export function chargesOf(readings: readonly Reading[], terms: readonly Term[]): Charge[] {
  const used = usageBetween(readings, boundariesOf(terms));
  return terms.map(({ perCoreMs, perMiBMs }, index) => {
    const { coreMs, memoryMiBMs, orphanedMs } = used[index] ?? NO_USAGE;
    return { coreMs, memoryMiBMs, orphanedMs, cost: coreMs * perCoreMs + memoryMiBMs * perMiBMs };
  });
}

export const addCharges = (a: Charge, b: Charge): Charge => Object.assign(addUsage(a, b), { cost: a.cost + b.cost });

export const sumOfCharges = (charges: readonly Charge[]): Charge => charges.reduce(addCharges, NO_CHARGE);

export const writeCost = (cost: bigint): string => writeDecimal(roundedQuotient(cost, COST_SHOWN_UNIT), COST_PLACES);

export const writeSeconds = (ms: bigint): string => writeDecimal(ms, 3);
