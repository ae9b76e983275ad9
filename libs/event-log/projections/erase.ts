// The one change that is ever made to the log's rows. An erasure is stored with the checkpoint that has passed its
// cause, so no row of the projections can miss what goes, and a rebuild finds all that an earlier release has left.
import { type Database, LOCKS } from '../database';

const AT_ONCE = 500;

/** An event may match several. The one that takes the most wins, and any others would take the same field. */
const ERASE = `
  WITH due AS (
    DELETE FROM erasures WHERE ctid = ANY (ARRAY(
      SELECT ctid FROM erasures WHERE due_at <= $1 AND (SELECT pg_try_advisory_xact_lock($2)) LIMIT ${AT_ONCE}))
    RETURNING *),
  remains AS (
    SELECT DISTINCT ON (position) position,
      CASE WHEN revision IS NOT NULL THEN jsonb_build_object('revision', revision)
        ELSE nullif(private - field, '{}') END AS kept
    FROM (SELECT DISTINCT stream FROM due) streams,
      LATERAL (SELECT stream, position, private, data ->> 'unit' AS about FROM events
        WHERE stream = streams.stream AND private IS NOT NULL OFFSET 0) event
      JOIN due USING (stream)
    WHERE position <= up_to AND (field IS NULL OR private ? field) AND (unit IS NULL OR unit = about)
      AND (revision IS NULL OR revision -> 'number' = private #> '{revision,number}')
    ORDER BY position, field NULLS FIRST),
  erased AS (
    UPDATE events SET private = kept FROM remains
    WHERE events.position = ANY (ARRAY(SELECT position FROM remains)) AND events.position = remains.position
      AND private IS DISTINCT FROM kept)
  SELECT count(*) FROM due`;

type Erased = Readonly<{ hasMore: boolean; nextDueAt: number }>;

/** Erases some of what is due, unless a backup or a verification is reading the log. */
export async function eraseSecrets(database: Database, now: number): Promise<Erased> {
  const [done] = await database.query<{ count: number }>(ERASE, [now, LOCKS.erasure]);
  const [next] = await database.query<{ at: number | null }>('SELECT min(due_at) AS at FROM erasures');
  return { hasMore: done?.count === AT_ONCE, nextDueAt: next?.at ?? Infinity };
}
