import fc from 'fast-check';
import { keptBy } from './retention';

const kept = (times: string[], keep: object, zone = 'UTC') => {
  const backups = times.map((time) => ({ time, at: Date.parse(time) })).sort((a, b) => b.at - a.at);
  return backups.filter((each) => keptBy(backups, keep, zone).has(each)).map(({ time }) => time);
};

test('a rule keeps the newest backup of each period that has one, however long ago that is', () => {
  const times = ['2027-03-09T20:00Z', '2027-03-09T02:00Z', '2027-03-01T02:00Z', '2026-12-31T02:00Z'];
  expect(kept(times, { daily: 2 })).toEqual([times[0], times[2]]);
  expect(kept(times, { last: 2, yearly: 2 })).toEqual([times[0], times[1], times[3]]);
  expect(kept(times, { monthly: 5 })).toEqual([times[0], times[3]]);
});

test('days are those of the zone', () => {
  const times = ['2027-03-09T23:30Z', '2027-03-09T22:30Z', '2027-03-08T12:00Z'];
  expect(kept(times, { daily: 2 })).toEqual([times[0], times[2]]);
  expect(kept(times, { daily: 2 }, 'Europe/Paris')).toEqual([times[0], times[1]]);
});

test('a week begins on Monday, and runs on through a new year', () => {
  const [monday, sunday, thursday] = ['2027-01-04T00:00Z', '2027-01-03T23:59Z', '2026-12-31T12:00Z'];
  expect(kept([monday, sunday, thursday], { weekly: 9 })).toEqual([monday, sunday]);
});

test('the newest is always kept, and thinning as backups come keeps what thinning once would', () => {
  const count = fc.nat(4);
  const rules = fc.record({ last: count, hourly: count, daily: count, weekly: count, monthly: count });
  fc.assert(
    fc.property(fc.array(fc.integer({ min: 1, max: 300 }), { minLength: 1, maxLength: 25 }), rules, (gaps, keep) => {
      let [at, thinned] = [Date.parse('2027-03-01'), [] as { at: number }[]];
      const all = gaps.map((hours) => ({ at: (at += hours * 1800_000) }));
      for (const backup of all) thinned = [...keptBy([backup, ...thinned], keep, 'UTC')].sort((a, b) => b.at - a.at);
      expect(thinned[0]).toBe(all.at(-1));
      expect(new Set(thinned)).toEqual(keptBy(all.toReversed(), keep, 'UTC'));
    }),
    { seed: 1, numRuns: 60 },
  );
});
