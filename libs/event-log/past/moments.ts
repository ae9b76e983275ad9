// Finds the end of the last whole command, at a position or at a time. Before the log began, that is its empty head.
import { EMPTY_HEAD, type Head } from '#libs/domain';
import type { Sql } from '../database';
import { AT_MS } from '../event-reader';

const HEAD = `SELECT position, stream, version, ${AT_MS} AS at FROM events`;

export async function headAtPosition(sql: Sql, position: number): Promise<Head> {
  const [head] = await sql.query<Head>(
    `${HEAD} WHERE position <= $1 AND command ? 'last' ORDER BY position DESC LIMIT 1`,
    [position],
  );
  return head ?? EMPTY_HEAD;
}

/** Times never go backward and positions have no gaps, so a binary search needs no index. A command has one time. */
export async function headAtTime(sql: Sql, ms: number, upTo: number): Promise<Head> {
  const [head] = await sql.query<Head>(
    `WITH RECURSIVE search (low, high) AS (
       SELECT 0::bigint, $2::bigint
       UNION ALL
       SELECT CASE WHEN passed THEN middle ELSE low END, CASE WHEN passed THEN high ELSE middle - 1 END
       FROM search, LATERAL (SELECT (low + high + 1) / 2 AS middle) halved,
         LATERAL (SELECT (SELECT ${AT_MS} <= $1 FROM events WHERE position = middle) AS passed OFFSET 0) probed
       WHERE low < high)
     ${HEAD} WHERE position = (SELECT max(low) FROM search)`,
    [ms, upTo],
  );
  return head ?? EMPTY_HEAD;
}
