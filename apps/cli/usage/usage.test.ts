import { render } from '../output/text';
import { parseMonth } from './period';
import { usageChart, usageTable } from './views';

test('a month is read as people type it', () => {
  const fromOf = (text: string) => parseMonth(text, new Date('2026-01-31T23:00Z')).from!.slice(0, 7);
  expect(['2025-3', 'this', 'last', 'jan', 'Sept', 'March 2024'].map(fromOf).join(' ')).toBe(
    '2025-03 2026-01 2025-12 2026-01 2025-09 2024-03',
  );
  expect(parseMonth('2025-12').to).toBe('2026-01-01T00:00:00.000Z');
  for (const text of ['2026-13', '01-2026', 'ma', '']) expect(() => parseMonth(text)).toThrow('such as 2026-01');
});

const used = (hours: number) => ({
  coreSeconds: hours * 3600,
  memoryMiBSeconds: hours * 3600 * 512,
  orphanedSeconds: 0,
  cost: `${hours / 10_000}`,
});
const period = { from: '2026-01-05T00:00:00.000Z', to: '2026-01-05T04:00:00.000Z', final: true, currency: 'EUR' };

test('the table has the costliest items, and the total of all', () => {
  const items = [1, 1500, 20].map((hours) => ({ key: `p${hours}`, ...used(hours) }));
  expect(
    usageTable({ ...period, items, total: used(1521), next: null }, 'project', 2).map((line) => render(line)),
  ).toEqual([
    'PROJECT  CORE-HOURS  GIB-HOURS  COST (EUR)',
    'p1500      1,500.00     750.00       0.150',
    'p20           20.00      10.00       0.002',
    'Total      1,521.00     760.50       0.152',
  ]);
});

test('the chart shows every step that used anything', () => {
  const steps = [0.001, 0, 5, 10].map((hours) => ({ ...period, total: used(hours), items: [] }));
  expect(usageChart({ ...period, total: used(15), stepSeconds: 3600, steps }).map((line) => render(line))).toEqual([
    'Core-hours per hour',
    '10.00 ┤            ████',
    '      │            ████',
    '      │        ▄▄▄▄████',
    '      │        ████████',
    '      │▁▁▁▁    ████████',
    '    0 └────────────────',
    '       2026-01-05  2026-01-05 04:00',
  ]);
});
