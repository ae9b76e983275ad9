import { Zone } from '#libs/contract';
import { render } from '../core/output/text';
import { parseMonth } from './period';
import { usageChart, usageTable } from './views';

test('a month is read as people type it', () => {
  const now = Date.parse('2026-01-31T23:00Z');
  const fromOf = (text: string) => parseMonth(text, Zone.UTC, now).from!.slice(0, 7);
  expect(['2025-3', 'this', 'last', 'jan', 'Sept', 'March 2024'].map(fromOf).join(' ')).toBe(
    '2025-03 2026-01 2025-12 2026-01 2025-09 2024-03',
  );
  expect(parseMonth('2025-12').to).toBe('2026-01-01');
  expect(parseMonth('this', Zone.read('Europe/Paris'), now)).toEqual({ from: '2026-02-01', to: '2026-03-01' });
  for (const text of ['2026-13', '01-2026', 'ma', '']) expect(() => parseMonth(text)).toThrow('such as 2026-01');
});

const used = (hours: number) => ({
  coreSeconds: hours * 3600,
  memoryMiBSeconds: hours * 3600 * 512,
  orphanedSeconds: 0,
  cost: `${hours / 10_000}`,
});
const period = {
  from: '2026-01-05T00:00:00.000Z',
  to: '2026-01-05T04:00:00.000Z',
  zone: 'UTC',
  final: true,
  currency: 'EUR',
  next: null,
};

test('the table has the costliest items, and the total of all', () => {
  const items = [1, 1500, 20].map((hours) => ({ key: `p${hours}`, id: `${hours}`, ...used(hours) }));
  expect(
    usageTable({ ...period, items, total: used(1521), next: null }, 'project', 2).map((line) => render(line)),
  ).toEqual([
    'PROJECT  CORE-HOURS  GIB-HOURS  COST (EUR)',
    'p1500      1,500.00     750.00       0.150',
    'p20           20.00      10.00       0.002',
    'Total      1,521.00     760.50       0.152',
  ]);
});

test('the table tells namesakes apart by their ids', () => {
  const items = [2, 1].map((hours) => ({ key: 'shop', id: `id${hours}`, ...used(hours) }));
  const lines = usageTable({ ...period, items, total: used(3) }, 'project', 9).map((line) => render(line).slice(0, 12));
  expect(lines).toEqual(['PROJECT  ID ', 'shop     id2', 'shop     id1', 'Total       ']);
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
