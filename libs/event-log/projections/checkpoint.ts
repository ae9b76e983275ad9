// Whether the projections can be trusted, and how far they have come.
import { FOLD_VERSION, headOf, isSame, type Kind, KINDS } from '#libs/domain';
import { codeOf } from '#libs/runtime';
import type { Database, Sql } from '../database';
import { EventReader } from '../event-reader';
import { type Checkpoint, PROJECTIONS } from './tables';

const UNDEFINED_TABLE = '42P01';

export const tableOf = ({ source }: Database, kind: Kind): string =>
  source.getMetadata(PROJECTIONS[kind].row).tableName;

/** Gives nothing if a table is missing or was emptied, or if they were made from another log or by other folds. */
export async function readCheckpoint(database: Database, sql: Sql): Promise<Checkpoint | undefined> {
  const tables = [...KINDS.map((kind) => tableOf(database, kind)), 'milestones', 'erasures', 'projection_checkpoint'];
  const missing = await sql.query('SELECT FROM unnest($1::text[]) name WHERE to_regclass(name) IS NULL', [tables]);
  if (missing.length > 0) return undefined;
  const [checkpoint] = await sql.query<Checkpoint>('SELECT * FROM projection_checkpoint WHERE fold_version = $1', [
    FOLD_VERSION,
  ]);
  if (!checkpoint || checkpoint.head.position === 0) return checkpoint;
  const { head, witnesses } = checkpoint;
  const [event] = await new EventReader(sql).read({ after: head.position - 1, upTo: head.position });
  if (!event || !isSame(headOf(event), head)) return undefined;
  const watched = tables.filter((table) => Object.hasOwn(witnesses, table));
  const present = watched.map((table, index) => `EXISTS (SELECT FROM ${table} WHERE id = $${index + 1})`);
  const ids = watched.map((table) => witnesses[table]);
  const [whole] = await sql.query(`SELECT WHERE ${['true', ...present].join(' AND ')}`, ids);
  return whole === undefined ? undefined : checkpoint;
}

/**
 * Tables that have just been built have no statistics, and the planner would read every ended row to find the live ones.
 * It lasts until the transaction ends.
 */
export const forceIndexScans = (sql: Sql): Promise<unknown> =>
  sql.query('SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off');

/** The checkpoint, if besides no live entity is missing. Call it in a transaction. */
export async function validCheckpoint(database: Database, sql: Sql): Promise<Checkpoint | undefined> {
  const checkpoint = await readCheckpoint(database, sql);
  if (!checkpoint) return undefined;
  await forceIndexScans(sql);
  const counts = KINDS.map((kind) => `(SELECT count(*) FROM ${tableOf(database, kind)} WHERE NOT ended)`);
  const [counted] = await sql.query<{ live: number }>(`SELECT ${counts.join(' + ')} AS live`);
  return counted?.live === checkpoint.live ? checkpoint : undefined;
}

/** Reads the tables as of one checkpoint. Gives nothing while there is none that can be trusted. */
export function withProjections<T>(
  database: Database,
  read: (sql: Sql, checkpoint: Checkpoint) => Promise<T | undefined>,
): Promise<T | undefined> {
  return database
    .transaction('REPEATABLE READ', async (sql) => {
      const checkpoint = await readCheckpoint(database, sql);
      return checkpoint && read(sql, checkpoint);
    })
    .catch((error: unknown) => {
      // They have just been dropped, to be rebuilt.
      if (codeOf(error) === UNDEFINED_TABLE) return undefined;
      throw error;
    });
}

/** How far the projections have come; 0 if they have to begin again. */
export const projectedPosition = async (database: Database): Promise<number> =>
  (await withProjections(database, (_sql, { head }) => Promise.resolve(head.position))) ?? 0;
