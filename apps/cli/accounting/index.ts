import { pipeline } from 'node:stream/promises';
import { HEADERS, routes, USAGE_FORMATS, type UsageQuery } from '#libs/contract';
import { UsageError } from '#libs/notation';
import { codeOf, Failure } from '#libs/runtime';
import { type Session, verb } from '../core';
import { option, optionOr } from '../core/input';
import { parseAtLeast, parseChoice } from '../core/input/values';
import { type Period, PERIOD_INPUTS, periodOf } from './period';
import { heading, usageChart, usageTable } from './views';

export const usage = verb({
  name: 'usage',
  summary: 'Show usage and its cost',
  details: 'The period is this month, unless you name another.',
  route: routes.getUsage,
  otherRoutes: [routes.getUsageSeries],
  inputs: {
    ...PERIOD_INPUTS,
    by: optionOr(
      'project',
      '--by <what>',
      'Add up by instance, project, user or host',
      parseChoice(['instance', 'project', 'user', 'host']),
    ),
    format: option(
      '--format <format>',
      'Print every row with exact figures, as json, csv or focus (FOCUS 1.2)',
      parseChoice(USAGE_FORMATS),
    ),
    limit: optionOr('50', '-n, --limit <n>', 'Show at most this many rows', parseAtLeast(1)),
  },
  examples: [
    'usage',
    'usage --last 7d --by instance',
    'usage --month 2026-01 --zone Europe/Paris --by user --format csv',
    'usage --from 2026-01-05 --to 2026-01-12 --format focus',
  ],
  async run(session, { by, format = session.globals.json ? 'json' : undefined, limit, ...given }) {
    if (session.globals.json && format !== 'json') throw new UsageError('Pass --format or --json, not both.');
    const period = periodOf(given);
    await (format ? copy(session, { ...period, by, format }) : summarize(session, period, by, limit));
  },
});

/** Byte for byte: parsed, the largest sums would lose digits. */
async function copy(session: Session, query: UsageQuery): Promise<void> {
  const { stream, header } = await (await session.client()).receive(routes.getUsage, { query });
  try {
    await pipeline(stream, process.stdout, { end: false });
  } catch (error) {
    if (codeOf(error) === 'EPIPE') return;
    throw codeOf(error) === 'ECONNRESET' ? new Failure('The answer was cut short. Run it again.') : error;
  }
  if (query.format !== 'json' && header(HEADERS.final) !== 'true')
    session.terminal.note('These figures are not final.');
}

type By = NonNullable<UsageQuery['by']>;

async function summarize(session: Session, period: Period, by: By, limit: number): Promise<void> {
  const { terminal } = session;
  const chart = usageChart(await session.call(routes.getUsageSeries, { query: { ...period, limit: 1 } }));
  const view = await session.call(routes.getUsage, { query: { ...period, by } });
  const { items, total } = view;
  if (items.length === 0) {
    terminal.print([heading(view), 'Nothing was used.']);
    return;
  }
  terminal.print([heading(view), '', ...usageTable(view, by, limit), ...(chart.length > 0 ? ['', ...chart] : [])]);
  if (items.length > limit)
    terminal.note(`The total is of all ${items.length}. For more rows pass --limit, or --format csv.`);
  if (total.cost !== '0') return;
  const { prices } = await session.call(routes.getSettings);
  if (!Number(prices?.coreHour) && !Number(prices?.memoryGiBHour))
    terminal.note(
      'No prices are set. An admin sets them with `drover settings set currency=EUR coreHour=0.02 memoryGiBHour=0.005`.',
    );
}
