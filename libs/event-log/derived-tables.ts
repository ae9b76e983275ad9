// What the projections and the usage tables have in common: they may be dropped and made again at any time.
import { codeOf } from '#libs/runtime';
import type { Database, Sql } from './database';

const UNDEFINED_TABLE = '42P01';

/** Tables that have just been built have no statistics, and the planner would read whole ones. It lasts a transaction. */
export const FORCE_INDEX_SCANS =
  'SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off';

export async function tablesExist(sql: Sql, tables: readonly string[]): Promise<boolean> {
  const missing = await sql.query('SELECT FROM unnest($1::text[]) name WHERE to_regclass(name) IS NULL', [tables]);
  return missing.length === 0;
}

/** Reads as of one moment. Gives nothing if a table has just been dropped, to be rebuilt. */
export const readSnapshot = <T>(database: Database, read: (sql: Sql) => Promise<T>): Promise<T | undefined> =>
  database.transaction('REPEATABLE READ', read).catch((error: unknown) => {
    if (codeOf(error) === UNDEFINED_TABLE) return undefined;
    throw error;
  });
