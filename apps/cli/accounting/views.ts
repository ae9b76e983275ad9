import { type UsageAmounts, type UsageItem, type UsageSeriesView, type UsageView, Zone } from '#libs/contract';
import { formatFor, toned } from '#libs/notation';
import { align, type Line } from '../core/output';

const HOUR_SECONDS = 3600;
const CHART_ROWS = 5;
const CHART_COLUMNS = 64;
const EIGHTHS = ' ▁▂▃▄▅▆▇█';

const timeOf = (iso: string, zone: string): string =>
  (Zone.read(zone) ?? Zone.UTC)
    .local(Date.parse(iso))
    .toFormat('yyyy-MM-dd HH:mm:ss')
    .replace(/ 00:00:00$|:00$/, '');

const coreHours = ({ coreSeconds }: UsageAmounts): number => coreSeconds / HOUR_SECONDS;

export const heading = ({ from, to, zone, final }: UsageView): Line => [
  toned('strong', `${timeOf(from, zone)} to ${timeOf(to, zone)} ${zone}`),
  final ? ' (final)' : toned('faint', ' (not final)'),
];

/** The `limit` costliest items, then the total of all. */
export function usageTable({ items, total, currency }: UsageView, by: string, limit: number): Line[] {
  const figures: Readonly<Record<string, (amounts: UsageAmounts) => number>> = {
    'CORE-HOURS': coreHours,
    'GIB-HOURS': ({ memoryMiBSeconds }) => memoryMiBSeconds / 1024 / HOUR_SECONDS,
    ...(total.orphanedSeconds > 0 && { 'ORPHANED-HOURS': ({ orphanedSeconds }) => orphanedSeconds / HOUR_SECONDS }),
    [`COST (${currency})`]: ({ cost }) => Number(cost),
  };
  const shown = items
    .toSorted((a, b) => Number(b.cost) - Number(a.cost) || b.coreSeconds - a.coreSeconds)
    .slice(0, limit);
  const columns = Object.entries(figures).map(([title, figureOf]) => {
    const cells = [title, ...[...shown, total].map(figureOf).map(formatFor(figureOf(total)))];
    const width = Math.max(title.length, cells.at(-1)?.length ?? 0);
    return cells.map((cell) => cell.padStart(width));
  });
  // Only their ids tell a deleted one from its namesake.
  const hasNamesakes = new Set(items.map(({ key }) => key.toLowerCase())).size < items.length;
  const namesOf = ({ key, id, name, project = '' }: UsageItem): string[] =>
    name === undefined ? [key, ...(hasNamesakes ? [id] : [])] : [name, id, project];
  const titles = [by.toUpperCase(), ...(by === 'instance' ? ['ID', 'PROJECT'] : hasNamesakes ? ['ID'] : [])];
  const totals = titles.map((_title, column) => (column === 0 ? 'Total' : ''));
  const rows = [titles, ...shown.map(namesOf), totals].map((names, row) => [
    ...names,
    ...columns.map((cells) => cells[row] ?? ''),
  ]);
  return align(
    rows.map((cells, row) => (row === 0 || row > shown.length ? cells.map((cell) => toned('strong', cell)) : cells)),
  );
}

function spanOf(seconds: number): string {
  const units = [['day', 86_400] as const, ['hour', HOUR_SECONDS] as const, ['minute', 60] as const];
  const [unit, length] = units.find(([, each]) => seconds % each === 0) ?? ['second', 1];
  return seconds === length ? unit : `${seconds / length} ${unit}s`;
}

/** A bar for each step. One that used anything shows, however small. */
export function usageChart({ from, to, zone, steps, stepSeconds }: UsageSeriesView): Line[] {
  const values = steps.map(({ total }) => coreHours(total));
  const peak = Math.max(0, ...values);
  if (peak === 0) return [];
  const barWidth = Math.min(4, Math.max(1, Math.floor(CHART_COLUMNS / values.length)));
  const top = formatFor(peak)(peak);
  const bars = (row: number): string =>
    values
      .map((value) => Math.ceil((value / peak) * CHART_ROWS * 8) - row * 8)
      .map((eighths) => EIGHTHS.charAt(Math.min(8, Math.max(0, eighths))).repeat(barWidth))
      .join('')
      .trimEnd();
  const axis = (label: string, mark: string): Line => toned('faint', `${label.padStart(top.length)} ${mark}`);
  const width = values.length * barWidth;
  const [start, end] = [timeOf(from, zone), timeOf(to, zone)];
  return [
    toned('strong', `Core-hours per ${spanOf(stepSeconds)}`),
    ...Array.from({ length: CHART_ROWS }, (_line, at) =>
      [at === 0 ? axis(top, '┤') : axis('', '│'), toned('good', bars(CHART_ROWS - 1 - at))].flat(),
    ),
    axis('0', `└${'─'.repeat(width)}`),
    axis('', ` ${start}  ${end.padStart(width - start.length - 2)}`),
  ];
}
