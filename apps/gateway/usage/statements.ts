// Gets statements from the sink's tables, once those have all that this gateway has answered for.
import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { Platform } from '#libs/bus';
import {
  boundariesOf,
  type Charge,
  mergedLines,
  type StatementLine,
  statementLine,
  type Term,
  termsOf,
  totalsOf,
  type UsageGrouping,
} from '#libs/domain';
import { readUsage, type UsageBook } from '#libs/event-log';
import { ApiProblem } from '../http/problems';
import { patiently } from '../reads';
import { type Period, periodOf } from './period';

/** A little under the patience with Postgres, so that a sink that is behind is named as the cause. */
const PATIENCE_MS = 7000;
const CLOSE_MS = 4000;
const POLL_MS = 40;
const PAGE_LINES = 2000;

export type Request = Readonly<{
  period: Period;
  /** Whether the caller named the period's end. One that runs up to now is never over. */
  hasEnd: boolean;
  actor: string;
  /** Usage before this time is not the caller's to see. */
  since?: number;
  by: UsageGrouping;
  project: string | undefined;
  /** Where else than at changes of price to cut the part of the period that can have any usage. */
  cuts?: (period: Period) => readonly number[];
  after?: number;
}>;

export type Statement = Period &
  Readonly<{
    final: boolean;
    terms: readonly Term[];
    /** One for each term. */
    totals: readonly Charge[];
    /** In order of serial. Some may have used nothing. Later pages are read as they are taken. */
    pages: Iterable<readonly StatementLine[]> | AsyncIterable<readonly StatementLine[]>;
  }>;

@Injectable()
export class Statements {
  constructor(private readonly platform: Platform) {}

  period(query: Readonly<{ from?: string; to?: string }>): Period {
    return periodOf(query, this.platform.now());
  }

  open(request: Request): Promise<Statement> {
    const deadline = performance.now() + PATIENCE_MS;
    const now = this.platform.now();
    const drawn = this.positionFor(request).then((position) =>
      this.read(position, deadline, (book) => this.draw(book, request, now)),
    );
    return patiently(drawn);
  }

  private async draw(book: UsageBook, request: Request, now: number): Promise<Statement> {
    const { period, by, project, cuts = () => [], after = 0 } = request;
    const { position, at } = book.head;
    // The sink may have passed `now` meanwhile, and what is called final must be counted to its end.
    const until = Math.min(period.to, Math.max(now, at));
    const changes = await book.priceChanges(period.from, until);
    const from = Math.max(period.from, request.since ?? 0, changes[0]?.at ?? until);
    const terms = termsOf(changes, from, until, cuts({ from, to: until }));
    const shared = await book.excerpts({ kind: by === 'host' ? 'host' : 'user', project }, boundariesOf(terms));
    const merged = mergedLines(shared, terms, (account) => (by === 'project' ? account.project : account.key));
    const statement = { ...period, final: at > period.to, terms, totals: totalsOf(merged) };
    if (by !== 'instance') return { ...statement, pages: [merged.filter(({ serial }) => serial > after)] };

    const pageOf = async (source: UsageBook, last: number): Promise<StatementLine[]> => {
      const excerpts = await source.excerpts(
        { kind: 'instance', project, after: last, limit: PAGE_LINES },
        boundariesOf(terms),
      );
      return excerpts.map((excerpt) => statementLine(excerpt, terms));
    };
    const more = (last: number): Promise<StatementLine[]> =>
      patiently(this.read(position, performance.now() + PATIENCE_MS, (later) => pageOf(later, last)));
    return { ...statement, pages: pagesFrom(await pageOf(book, after), more) };
  }

  /** Closes a period that has ended. Without a manager the figures are still right, but not final. */
  private async positionFor({ period: { to }, hasEnd, actor }: Request): Promise<number> {
    const { replica, bus } = this.platform;
    if (!hasEnd || replica.cluster.head.at > to || this.platform.now() < to) return replica.cluster.position;
    if (this.platform.now() === to) await sleep(2);
    const [reply] = await bus.deliver([{ command: { type: 'ClosePeriod', to }, actor }], CLOSE_MS);
    return reply?.outcome === 'done' ? reply.position : replica.cluster.position;
  }

  private async read<T extends object>(
    position: number,
    deadline: number,
    work: (book: UsageBook) => Promise<T>,
  ): Promise<T> {
    for (let pauseMs = POLL_MS; ; pauseMs += POLL_MS / 4) {
      const reading = readUsage<T | number>(this.platform.database, (book) =>
        book.head.position < position ? book.head.position : work(book),
      );
      const result = (await reading) ?? 0;
      if (typeof result !== 'number') return result;
      if (performance.now() > deadline) {
        throw new ApiProblem('unavailable', `the accounting-sink has counted ${result} of ${position} events`);
      }
      await sleep(pauseMs);
    }
  }
}

async function* pagesFrom(
  first: readonly StatementLine[],
  more: (after: number) => Promise<StatementLine[]>,
): AsyncGenerator<readonly StatementLine[]> {
  for (let page = first; ;) {
    yield page;
    const last = page[PAGE_LINES - 1];
    if (!last) return;
    page = await more(last.serial);
  }
}
