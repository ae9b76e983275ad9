import fc from 'fast-check';
import {
  type ClusterEvent,
  type Excerpt,
  Ledger,
  Merger,
  type PriceChange,
  type Reading,
  supersededBy,
  termsOf,
  writeCost,
} from '../..';
import { World } from '../../world.testing';

const step = fc.record({
  waitMs: fc.constantFrom(0, 0, 1, 2, 7),
  id: fc.integer({ min: 0, max: 4 }),
  meter: fc.constantFrom('on', 'on', 'orphaned', 'off'),
  host: fc.constantFrom('h1', 'h2'),
  cores: fc.constantFrom(1, 4),
  memoryMiB: fc.constantFrom(64, 2 ** 30),
  /** A price of this many times 3,600,000 costs that much for a millisecond. */
  price: fc.option(fc.integer({ min: 0, max: 9 }), { freq: 2 }),
});

function logOf(steps: (typeof step extends fc.Arbitrary<infer Step> ? Step : never)[]) {
  const pricesOf = (price: number) => ({
    currency: 'EUR',
    coreHour: `${price * 3_600_000}.0`,
    memoryGiBHour: '3686400000',
  });
  const changes: PriceChange[] = [{ at: 0, prices: pricesOf(1) }];
  let at = 0;
  const events = steps.map(({ waitMs, id, price, ...data }) => {
    at += waitMs;
    if (price !== null) changes.push({ at, prices: pricesOf(price) });
    return {
      at,
      stream: `instance/i${id}`,
      data: { ...data, id: `i${id}`, project: `p${id % 2}`, user: `u${id % 3}` },
    };
  });
  return { events, changes };
}

function excerptsOf(events: object[]): Excerpt[] {
  const earlier: Reading[][] = [];
  const ledger = new Ledger((before, after) => {
    const superseded = supersededBy(before, after);
    if (superseded) (earlier[after.serial] ??= []).push(superseded);
  });
  for (const event of events) ledger.take(event as ClusterEvent);
  return [...ledger.accounts.values()].map((account) => ({ account, earlier: earlier[account.serial] ?? [] }));
}

/** Goes through the period one millisecond at a time. */
function naively(
  { events, changes }: ReturnType<typeof logOf>,
  by: 'id' | 'project' | 'user' | 'host',
  from: number,
  to: number,
) {
  const sums: Record<string, number[]> = {};
  for (let ms = from; ms < to; ms++) {
    const price = Number(changes.findLast(({ at }) => at <= ms)!.prices.coreHour) / 3_600_000;
    const latest = new Map(events.filter(({ at }) => at <= ms).map(({ stream, data }) => [stream, data]));
    for (const { meter, cores, memoryMiB, ...keys } of latest.values()) {
      if (meter === 'off') continue;
      const used = meter === 'on' ? [cores, memoryMiB, 0, cores * price + memoryMiB] : [0, 0, 1, 0];
      sums[keys[by]] = used.map((amount, index) => amount + (sums[keys[by]]?.[index] ?? 0));
    }
  }
  return sums;
}

test('for any log, period and grouping, accounts give what a count of every millisecond gives', () => {
  const groupings = [
    ['id', 'instance'],
    ['project', 'user'],
    ['user', 'user'],
    ['host', 'host'],
  ] as const;
  const times = fc.array(fc.nat(120), { minLength: 2, maxLength: 5 }).map((all) => all.sort((a, b) => a - b));
  const holds = fc.property(fc.array(step, { maxLength: 50, size: 'max' }), times, (steps, cuts) => {
    const log = logOf(steps);
    const terms = termsOf(log.changes, cuts[0], cuts.at(-1)!, cuts);
    for (const [by, kind] of groupings) {
      const excerpts = excerptsOf(log.events).filter(({ account }) => account.kind === kind);
      const { lines } = new Merger(terms, by === 'project' ? by : kind).take(excerpts);
      for (const [index, { from, to }] of terms.entries()) {
        const sums = lines.map(
          ({
            id: key,
            charges: {
              [index]: { coreMs, memoryMiBMs, orphanedMs, cost },
            },
          }) => [key, [coreMs, memoryMiBMs, orphanedMs, writeCost(cost)].map(Number)] as const,
        );
        expect(Object.fromEntries(sums.filter(([, amounts]) => amounts.some(Boolean)))).toEqual(
          naively(log, by, from, to),
        );
      }
    }
    expect(terms.reduce((ms, { from, to }) => ms + to - from, 0)).toBe(cuts.at(-1)! - cuts[0]);
  });
  fc.assert(holds, { seed: 7, numRuns: 100 });
});

test('events that leave meter, size and host as they were change no account', () => {
  const world = new World('h1');
  world.launch('web');
  const changed = jest.fn();
  const ledger = new Ledger(changed);
  world.log.splice(0).forEach((event) => ledger.take(event));
  expect(changed.mock.calls.map(([, { kind }]) => kind)).toEqual(['instance', 'user', 'host', 'cluster']);

  world.act('Change', 'web', { changes: { labels: { a: 'b' } } });
  world.create('waiting');
  expect(world.log.map(({ type }) => type)).toEqual(['instance.changed', 'instance.created']);
  world.log.forEach((event) => ledger.take(event));
  expect(changed).toHaveBeenCalledTimes(4);
});

test('a period is closed by one event, and not while the clock has yet to pass its end', () => {
  const world = new World();
  const to = world.now + 10;
  const closeAt = (now: number) => Object.assign(world, { now }).send({ type: 'ClosePeriod', to });
  expect([to - 3_600_000, to, to + 1, to + 2].map(closeAt)).toEqual([[], [], ['command.noted'], []]);
});
