// Reads the usage tables, as of one checkpoint.
import { type AccountKind, type Excerpt, type Head, type PriceChange } from '#libs/domain';
import type { Database, Sql } from '../database';
import { FORCE_INDEX_SCANS, readSnapshot } from '../derived-tables';
import {
  type AccountRow,
  fromAccountRow,
  fromReadingRow,
  type ReadingRow,
  validUsageCheckpoint,
  USAGE_TABLES,
} from './tables';

/** The lock comes ahead of the snapshot, so the tables cannot be replaced under it. */
const BEGIN = `LOCK ${USAGE_TABLES.join(', ')} IN ACCESS SHARE MODE; ${FORCE_INDEX_SCANS}`;

const EXCERPTS = `
  SELECT account.*, (
    SELECT json_agg(reading ORDER BY reading.at) FROM unnest($1::bigint[]) AS time, LATERAL (
      SELECT at, cores, memory_mib, orphans, core_ms::text, memory_mib_ms::text, orphaned_ms::text
      FROM usage_readings WHERE usage_readings.account = account.serial AND at <= time ORDER BY at DESC LIMIT 1
    ) reading
    WHERE time >= account.opened_at AND time < account.at
  ) AS earlier
  FROM usage_accounts account
  WHERE kind = $2 AND serial > $3 AND used_until > $4 AND opened_at < $5 AND ($6::text IS NULL OR project_id = $6)
    AND ($8::bigint[] IS NULL OR serial = ANY ($8))
  ORDER BY serial LIMIT $7`;

/** `project` is an id. */
export type AccountFilter = Readonly<{
  kind: AccountKind;
  project?: string;
  serials?: readonly number[];
  after?: number;
  limit?: number;
}>;

export class UsageQueries {
  constructor(
    private readonly sql: Sql,
    /** The last event that is counted. */
    readonly head: Head,
  ) {}

  /** The prices that held at `from`, and those set after it and before `to`. */
  priceChanges(from: number, to: number): Promise<PriceChange[]> {
    return this.sql.query<PriceChange>(
      `SELECT at, prices FROM usage_prices
       WHERE at >= (SELECT coalesce(max(at), $1) FROM usage_prices WHERE at <= $1) AND (at <= $1 OR at < $2) ORDER BY at`,
      [from, to],
    );
  }

  /** The accounts that may have been used between these times, with what it takes to read them at each. */
  async excerpts(filter: AccountFilter, times: readonly number[]): Promise<Excerpt[]> {
    const { kind, project, serials, after = 0, limit } = filter;
    if (times.length === 0) return [];
    const parameters = [times, kind, after, times[0], times.at(-1), project, limit, serials];
    const rows = await this.sql.query<AccountRow & { earlier: ReadingRow[] | null }>(EXCERPTS, parameters);
    return rows.map((row) => ({ account: fromAccountRow(row), earlier: row.earlier?.map(fromReadingRow) ?? [] }));
  }
}

/** Gives nothing while the tables are unsound. */
export function readUsage<T>(
  database: Database,
  read: (queries: UsageQueries) => T | Promise<T>,
): Promise<T | undefined> {
  return readSnapshot(database, async (sql) => {
    await sql.query(BEGIN);
    const checkpoint = await validUsageCheckpoint(sql);
    return checkpoint && read(new UsageQueries(sql, checkpoint.head));
  });
}

/** How far the sink has come; 0 while its tables are unsound. */
export const usagePosition = async (database: Database): Promise<number> =>
  (await readUsage(database, ({ head }) => head.position)) ?? 0;
