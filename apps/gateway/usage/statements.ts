// Draws up statements: what was used in a period, term by term.
import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { Platform } from '#libs/bus';
import {
  addEach,
  type Charge,
  type MergedLine,
  Merger,
  type PriceChange,
  ranked,
  type StatementLine,
  statementLine,
  type Term,
  termsOf,
  totalsOf,
  type UsageGrouping,
} from '#libs/domain';
import type { AccountFilter, UsageQueries } from '#libs/event-log';
import { withPostgresTimeout } from '../shared/cluster-reader';
import type { Period } from './period';
import { type Basis, PAGE_ACCOUNTS, TIMEOUT_MS, UsageReader } from './usage-reader';

const CLOSE_MS = 4000;

export type StatementRequest = Readonly<{
  period: Period;
  /** Whether the caller named the period's end. One that runs up to now is never over. */
  hasEnd: boolean;
  actor: string;
  by: UsageGrouping;
  /** Its id. */
  project: string | undefined;
  /** Where else than at changes of price to cut the part of the period that can have any usage. */
  cuts?: (period: Period) => readonly number[];
  after?: number;
  hangUp: AbortSignal;
}>;

/** `totals` has one for each term. */
export type Summary = Period & Readonly<{ final: boolean; terms: readonly Term[]; totals: readonly Charge[] }>;

export type Statement = Summary &
  Readonly<{
    /** In order of serial. Some may have used nothing. Instances are read as they are taken. */
    pages: Iterable<readonly StatementLine[]> | AsyncIterable<readonly StatementLine[]>;
  }>;

/** `next` is how many lines rank ahead of the first that it leaves out, if there is one. */
export type Series = Summary & Readonly<{ lines: readonly StatementLine[]; next: number | null }>;

/** The part of a period that can have any usage, and the prices in it. */
type Opening = Readonly<{ position: number; final: boolean; changes: readonly PriceChange[]; counted: Period }>;

@Injectable()
export class Statements {
  private readonly reader: UsageReader;

  constructor(private readonly platform: Platform) {
    this.reader = new UsageReader(platform.database);
  }

  async open(request: StatementRequest): Promise<Statement> {
    const { period, by, project, after = 0 } = request;
    const opening = await this.opening(request);
    const basis = basisOf(opening, request);
    const head = { ...period, final: opening.final, terms: basis.terms };
    if (by === 'instance')
      return { ...head, totals: await this.totals(basis, project), pages: this.instances(basis, { project, after }) };
    const lines = await this.merged(basis, by, { project });
    return { ...head, totals: totalsOf(lines), pages: inPages(lines.filter(({ serial }) => serial > after)) };
  }

  /**
   * Ranks all lines over the whole period, and cuts only `limit` of them into steps. `hold` is told how many charges that
   * takes, and may refuse.
   */
  async series(request: StatementRequest, limit: number, hold: (charges: number) => void): Promise<Series> {
    const { period, by, project, after = 0 } = request;
    const opening = await this.opening(request);
    const all = ranked(await this.merged(basisOf(opening, { hangUp: request.hangUp }), by, { project }));
    const chosen = all.slice(after, after + limit);
    const basis = basisOf(opening, request);
    hold(chosen.length * basis.terms.length);
    const serials = chosen.flatMap(({ accounts }) => accounts);
    const byId = new Map((await this.merged(basis, by, { serials })).map((line) => [line.id, line]));
    return {
      ...period,
      final: opening.final,
      terms: basis.terms,
      totals: await this.totals(basis, project),
      lines: chosen.flatMap(({ id }) => byId.get(id) ?? []),
      next: after + limit < all.length ? after + limit : null,
    };
  }

  private opening(request: StatementRequest): Promise<Opening> {
    const deadline = performance.now() + TIMEOUT_MS;
    const [{ period }, now] = [request, this.platform.now()];
    const read = async (queries: UsageQueries): Promise<Opening> => {
      const { position, at } = queries.head;
      // The sink may have passed `now` meanwhile, and what is called final must be counted to its end.
      const to = Math.min(period.to, Math.max(now, at));
      const changes = await queries.priceChanges(period.from, to);
      const from = Math.max(period.from, changes[0]?.at ?? to);
      return { position, final: at > period.to, changes, counted: { ...period, from, to } };
    };
    return withPostgresTimeout(
      this.positionFor(request).then((position) => this.reader.read(position, deadline, read)),
    );
  }

  private async merged(basis: Basis, by: UsageGrouping, filter: Omit<AccountFilter, 'kind'>): Promise<MergedLine[]> {
    const merger = new Merger(basis.terms, by);
    for await (const page of this.reader.pages(basis, { ...filter, kind: by === 'host' ? 'host' : 'user' }))
      merger.take(page);
    return merger.lines;
  }

  private async totals(basis: Basis, project: string | undefined): Promise<readonly Charge[]> {
    let totals: readonly Charge[] = [];
    for await (const page of this.reader.pages(basis, { kind: project === undefined ? 'cluster' : 'user', project }))
      for (const excerpt of page) totals = addEach(statementLine(excerpt, basis.terms).charges, totals);
    return totals;
  }

  private async *instances(basis: Basis, filter: Omit<AccountFilter, 'kind'>): AsyncGenerator<StatementLine[]> {
    for await (const page of this.reader.pages(basis, { ...filter, kind: 'instance' }))
      yield page.map((excerpt) => statementLine(excerpt, basis.terms));
  }

  /** Closes a period that has ended. Without a manager the figures are still right, but not final. */
  private async positionFor({ period: { to }, hasEnd, actor }: StatementRequest): Promise<number> {
    const { replica, bus } = this.platform;
    if (!hasEnd || replica.cluster.head.at > to || this.platform.now() < to) return replica.cluster.position;
    if (this.platform.now() === to) await sleep(2);
    const [reply] = await bus.deliver([{ command: { type: 'ClosePeriod', to }, actor }], CLOSE_MS);
    return reply?.outcome === 'done' ? reply.position : replica.cluster.position;
  }
}

function basisOf(
  { position, changes, counted }: Opening,
  { cuts, hangUp }: Pick<StatementRequest, 'cuts' | 'hangUp'>,
): Basis {
  return { position, terms: termsOf(changes, counted.from, counted.to, cuts?.(counted) ?? []), hangUp };
}

function* inPages(lines: readonly StatementLine[]): Generator<StatementLine[]> {
  for (let start = 0; start < lines.length; start += PAGE_ACCOUNTS) yield lines.slice(start, start + PAGE_ACCOUNTS);
}
