import { monthStartsIn, periodOf, type PeriodQuery, stepOf, stepsOf } from './period';

const NOW = Date.parse('2027-03-31T22:30Z');
const iso = (ms: number) => new Date(ms).toISOString().replace(':00.000', '');

test.each<[PeriodQuery, string]>([
  [{}, '2027-03-01T00:00Z 2027-03-31T22:30Z UTC'],
  [{ to: '2027-01-01' }, '2026-12-01T00:00Z 2027-01-01T00:00Z UTC'],
  [{ to: '2027-01-01T00:00:00-05:00' }, '2026-12-01T05:00Z 2027-01-01T05:00Z -05:00'],
  [{ to: '2026-11-01 Europe/Paris' }, '2026-09-30T22:00Z 2026-10-31T23:00Z Europe/Paris'],
  [{ zone: 'Europe/Paris' }, '2027-03-31T22:00Z 2027-03-31T22:30Z Europe/Paris'],
  [{ from: 'yesterday', to: 'today', zone: ' 05:30' }, '2027-03-30T18:30Z 2027-03-31T18:30Z +05:30'],
  [{ from: '7d ago', zone: 'Europe/Paris' }, '2027-03-24T23:30Z 2027-03-31T22:30Z Europe/Paris'],
  [{ from: '2027-01-01T00:00+01:00' }, '2026-12-31T23:00Z 2027-03-31T22:30Z +01:00'],
  [{ to: '2027-01-01T05:00Z', zone: 'America/New_York' }, '2026-12-01T05:00Z 2027-01-01T05:00Z America/New_York'],
])("a period goes by its zone's calendar, and starts by default with the month in which it ends: %j", (query, due) => {
  const { from, to, zone } = periodOf(query, NOW);
  expect(`${iso(from)} ${iso(to)} ${zone.name}`).toBe(due);
});

test('a period cannot start after it ends', () => {
  expect(() => periodOf({ from: '2027-04' }, NOW)).toThrow('is later than now');
});

test('months and days begin at midnight in the zone, also where the clocks change', () => {
  const paris = (from: string, to: string) => periodOf({ from, to, zone: 'Europe/Paris' }, NOW);
  expect(monthStartsIn(paris('2026-09-15', '2026-12')).map(iso)).toEqual(['2026-09-30T22:00Z', '2026-10-31T23:00Z']);
  const period = paris('2026-10-24', '2026-10-27');
  const hoursOf = (step: string) =>
    stepsOf(period, stepOf(period, step)).map(({ from, to }) => (to - from) / 3_600_000);
  expect([hoursOf('1d'), hoursOf('24h')]).toEqual([
    [24, 25, 24],
    [24, 24, 24, 1],
  ]);
});

test('the usual step is a round one', () => {
  const hoursOf = (days: number) => stepOf({ from: 0, to: days * 86_400_000 }, undefined).ms / 3_600_000;
  expect([1, 7, 31, 60, 365].map(hoursOf)).toEqual([0.5, 3, 12, 24, 168]);
});
