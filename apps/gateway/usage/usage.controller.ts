import type { Readable } from 'node:stream';
import { Controller } from '@nestjs/common';
import { Platform } from '#libs/bus';
import { HEADERS, isoTime, MAX_SERIES_ITEMS, routes, type UsageQuery } from '#libs/contract';
import { currenciesOf } from '#libs/domain';
import { labelsOf } from '#libs/event-log';
import { holderOf } from '../http/admission';
import { type Parts, streamOf } from '../http/long-lists';
import { ApiProblem } from '../http/problems';
import { type Exchange, hangUpSignal, In, type Input, Serve } from '../http/serve';
import { SharedLimit } from '../http/shared-limit';
import { withPostgresTimeout, ClusterReader } from '../shared/cluster-reader';
import { type FindLabels, usageCsv } from './csv';
import { usageFocus } from './focus';
import { seriesJson, usageJson } from './json';
import { monthStartsIn, periodOf, stepOf, stepsOf } from './period';
import { type StatementRequest, Statements, type Summary } from './statements';

const JSON_TYPE = 'application/json; charset=utf-8';
const CSV_TYPE = 'text/csv; charset=utf-8';

@Controller()
export class UsageController {
  /** A series is in memory until its caller has taken it all. */
  private readonly figures = new SharedLimit({
    what: 'figures of usage series under way',
    each: 500_000,
    all: 1_000_000,
  });

  constructor(
    private readonly platform: Platform,
    private readonly reader: ClusterReader,
    private readonly statements: Statements,
  ) {}

  @Serve(routes.getUsage)
  async usage(@In() input: Input<typeof routes.getUsage>): Promise<Readable> {
    const { format = 'json', limit, after } = input.query;
    const request = this.requestOf(input, input.query);
    if (format === 'json') {
      const statement = await this.statements.open({ ...request, after });
      return answer(input, statement, JSON_TYPE, usageJson(statement, this.currencyOf(statement), limit));
    }
    const statement = await this.statements.open(
      format === 'csv' ? request : { ...request, by: 'instance', cuts: monthStartsIn },
    );
    const findLabels: FindLabels = (lines) => withPostgresTimeout(labelsOf(this.platform.database, lines));
    const rows =
      format === 'csv'
        ? usageCsv(statement, this.currencyOf(statement), request.by, findLabels)
        : usageFocus(statement, this.reader.cluster.root.id, findLabels);
    return answer(input, statement, CSV_TYPE, rows);
  }

  @Serve(routes.getUsageSeries)
  async series(@In() input: Input<typeof routes.getUsageSeries>): Promise<Readable> {
    const request = this.requestOf(input, input.query);
    const { after, limit = MAX_SERIES_ITEMS } = input.query;
    const step = stepOf(request.period, input.query.step);
    const steps = stepsOf(request.period, step);
    const cuts = (): number[] => steps.map(({ from }) => from);
    const series = await this.statements.series({ ...request, after, cuts }, limit, (count) => {
      request.hangUp.throwIfAborted();
      request.hangUp.addEventListener('abort', this.figures.take(holderOf(input.request, input.request.caller), count));
    });
    return answer(input, series, JSON_TYPE, seriesJson(series, this.currencyOf(series), step, steps));
  }

  private requestOf(exchange: Exchange, query: UsageQuery): StatementRequest {
    return {
      period: periodOf(query, this.platform.now()),
      hasEnd: query.to !== undefined,
      actor: exchange.request.caller.name,
      by: query.by ?? 'project',
      project: query.project === undefined ? undefined : this.reader.recordedProject(query).id,
      hangUp: hangUpSignal(exchange),
    };
  }

  /** What cost nothing adds up with any currency. */
  private currencyOf({ terms, totals }: Summary): string {
    const [first, second] = currenciesOf(terms, totals);
    if (!first) return (terms.at(-1) ?? this.reader.cluster.settings).prices.currency;
    if (!second) return first[0];
    const cause = `this period has costs in ${first[0]} and, from ${isoTime(second[1])}, in ${second[0]}`;
    throw new ApiProblem('conflict', `${cause}; end it or start it there, or ask for the format focus`);
  }
}

function answer({ reply }: Exchange, { final }: Summary, type: string, text: Parts): Readable {
  reply.type(type).header(HEADERS.final, String(final));
  return streamOf(text);
}
