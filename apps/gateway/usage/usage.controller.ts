import { Readable } from 'node:stream';
import { Controller } from '@nestjs/common';
import { Platform } from '#libs/bus';
import { HEADERS, isoTime, routes, type UsageQuery } from '#libs/contract';
import { currenciesOf } from '#libs/domain';
import { labelsOf } from '#libs/event-log';
import { confinementOf } from '../access/caller';
import { ApiProblem } from '../http/problems';
import { type Exchange, In, type Input, Serve } from '../http/serve';
import { patiently, Reads } from '../reads';
import { type FindLabels, usageCsv } from './csv';
import { usageFocus } from './focus';
import { seriesJson, usageJson } from './json';
import { monthStartsIn, stepMsOf, stepsOf } from './period';
import { type Request, type Statement, Statements } from './statements';

const JSON_TYPE = 'application/json; charset=utf-8';
const CSV_TYPE = 'text/csv; charset=utf-8';

@Controller()
export class UsageController {
  constructor(
    private readonly platform: Platform,
    private readonly reads: Reads,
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
    const findLabels: FindLabels = (lines) =>
      patiently(
        labelsOf(
          this.platform.database,
          lines.map(({ key }) => key),
        ),
      );
    const rows =
      format === 'csv'
        ? usageCsv(statement, this.currencyOf(statement), request.by, findLabels)
        : usageFocus(statement, this.reads.cluster.root.id, findLabels);
    return answer(input, statement, CSV_TYPE, rows);
  }

  @Serve(routes.getUsageSeries)
  async series(@In() input: Input<typeof routes.getUsageSeries>): Promise<Readable> {
    const request = this.requestOf(input, input.query);
    const stepMs = stepMsOf(request.period, input.query.step);
    const statement = await this.statements.open({
      ...request,
      cuts: () => stepsOf(request.period, stepMs).map(({ from }) => from),
    });
    return answer(input, statement, JSON_TYPE, seriesJson(statement, this.currencyOf(statement), stepMs));
  }

  private requestOf({ request: { caller } }: Exchange, query: UsageQuery): Request {
    const project = query.project === undefined ? undefined : this.reads.project(query);
    return {
      period: this.statements.period(query),
      hasEnd: query.to !== undefined,
      actor: caller.name,
      since: confinementOf(caller)?.createdAt,
      by: query.by ?? 'project',
      project,
    };
  }

  /** What cost nothing adds up with any currency. */
  private currencyOf({ terms, totals }: Statement): string {
    const [first, second] = currenciesOf(terms, totals);
    if (!first) return (terms.at(-1) ?? this.reads.cluster.settings).prices.currency;
    if (!second) return first[0];
    const cause = `this period has costs in ${first[0]} and, from ${isoTime(second[1])}, in ${second[0]}`;
    throw new ApiProblem('conflict', `${cause}; end it or start it there, or ask for the format focus`);
  }
}

/** A failure on the way cuts the connection, so a part is never taken for the whole. */
function answer({ reply }: Exchange, { final }: Statement, type: string, text: AsyncIterable<string>): Readable {
  reply.type(type).header(HEADERS.final, String(final));
  return Readable.from(text, { objectMode: false });
}
