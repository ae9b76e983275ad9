// Reads the sink's tables, once those have all that this gateway has answered for. All requests take turns, a small page
// each, so that usage has one connection at most, and never the processor for long.
import { setTimeout as sleep } from 'node:timers/promises';
import { boundariesOf, type Excerpt, type Term } from '#libs/domain';
import { type AccountFilter, type Database, readUsage, type UsageQueries } from '#libs/event-log';
import { ApiProblem } from '../http/problems';
import { withPostgresTimeout } from '../shared/cluster-reader';
import { oneAtATime } from '../shared/one-at-a-time';

/** A little under the patience with Postgres, so that a sink that is behind is named as the cause. */
export const TIMEOUT_MS = 7000;
const POLL_MS = 40;

export const PAGE_ACCOUNTS = 1000;
/** The work of a page grows with its accounts times its terms. */
const PAGE_CHARGES = 5000;

/** `position` is one that the sink has reached. Reading ends when `hangUp` aborts. */
export type Basis = Readonly<{ position: number; terms: readonly Term[]; hangUp: AbortSignal }>;

export class UsageReader {
  private readonly inTurn = oneAtATime();

  constructor(private readonly database: Database) {}

  async read<T extends object>(
    position: number,
    deadline: number,
    work: (queries: UsageQueries) => Promise<T>,
  ): Promise<T> {
    const attempt = (): Promise<T | number | undefined> =>
      withPostgresTimeout(
        readUsage<T | number>(this.database, (queries) =>
          queries.head.position < position ? queries.head.position : work(queries),
        ),
      );
    for (let pauseMs = POLL_MS; ; pauseMs += POLL_MS / 4) {
      const result = (await this.inTurn(attempt)) ?? 0;
      if (typeof result !== 'number') return result;
      if (performance.now() > deadline) {
        throw new ApiProblem('unavailable', `the accounting-sink has counted ${result} of ${position} events`);
      }
      await sleep(pauseMs);
    }
  }

  /** In order of serial. */
  async *pages({ position, terms, hangUp }: Basis, filter: AccountFilter): AsyncGenerator<Excerpt[]> {
    const limit = Math.min(PAGE_ACCOUNTS, Math.ceil(PAGE_CHARGES / terms.length));
    const times = boundariesOf(terms);
    for (let after: number | undefined = filter.after ?? 0; after !== undefined && times.length > 0;) {
      hangUp.throwIfAborted();
      const part: AccountFilter = { ...filter, after, limit };
      const deadline = performance.now() + TIMEOUT_MS;
      const page = await withPostgresTimeout(this.read(position, deadline, (queries) => queries.excerpts(part, times)));
      yield page;
      after = page[limit - 1]?.account.serial;
    }
  }
}
