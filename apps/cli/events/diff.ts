import { type DifferenceView, type DiffList, type FieldChangeView, LARGEST_PAGE, routes } from '#libs/contract';
import { keyValues, mebibytes, type Tone, toned } from '#libs/notation';
import { allPages, allProjects, verb } from '../core';
import { option, required } from '../core/input';
import { type Line, table, withProjects } from '../core/output';
import { describeMoment, parsePoint } from './at';

const TONES: Readonly<Record<DifferenceView['change'], Tone>> = { came: 'good', went: 'bad', changed: 'busy' };

/** They follow from the rest, and would bury it. `--json` has them. */
const HIDDEN_FIELDS = ['run', 'stale'];

function valueOf(field: string, value: unknown): string {
  if (typeof value === 'number' && field.endsWith('MiB')) return mebibytes(value);
  if (typeof value === 'string') return value;
  if (typeof value !== 'object') return JSON.stringify(value);
  if (value === null || Object.keys(value).length === 0) return 'none';
  return Array.isArray(value) ? `[${value.map((item) => valueOf('', item)).join(', ')}]` : `{${keyValues(value)}}`;
}

function detailsOf({ change, fields }: DifferenceView): string {
  const said = fields.filter(({ field }) => !HIDDEN_FIELDS.includes(field));
  const describe = ({ field, from, to }: FieldChangeView): string => {
    const values = change === 'changed' ? [from, to] : [from ?? to];
    return `${field.replace(/MiB$/, '')} ${values.map((value) => valueOf(field, value)).join(' -> ')}`;
  };
  return (said.length > 0 ? said : fields).map(describe).join('; ');
}

const differenceTable = table<DifferenceView>({
  KIND: ({ kind }) => kind,
  NAME: ({ name }) => name,
  CHANGE: ({ change }) => toned(TONES[change], change),
  DETAILS: detailsOf,
});

export const diff = verb({
  name: 'diff',
  route: routes.diff,
  inputs: {
    from: required('--from <moment>', "Start: a time such as 'yesterday 22:00', or a position in the log", parsePoint),
    to: option('--to <moment>', 'End: a time or a position (default: now)', parsePoint),
    allProjects,
  },
  examples: ['diff --from yesterday', 'diff --from 2026-01-05T22:00 --to 2026-01-06T06:00', 'diff --from 1042 --json'],
  async run(session, period) {
    const read = (query: Readonly<{ from: string; to?: string; after?: number }>): Promise<DiffList> =>
      session.call(routes.diff, { query: { ...query, allProjects: period.allProjects, limit: LARGEST_PAGE } });
    const opening = await read(period);
    const { from, to } = opening;
    const all = await allPages(opening, (after) =>
      read({ from: String(from.position), to: String(to.position), after }),
    );
    session.remark(`From ${describeMoment(from)} to ${describeMoment(to)}`);
    const view = withProjects(differenceTable, period.allProjects);
    const hostsAhead = (items: readonly DifferenceView[]): Line[] =>
      view(items.toSorted((a, b) => a.kind.localeCompare(b.kind)));
    await session.showList(all, hostsAhead, 'No instance or host differs.');
  },
});
