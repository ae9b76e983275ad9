// Whether the projections can be trusted, and how far they have come.
import { FOLD_VERSION, headOf, isSame, type Kind, KINDS } from '#libs/domain';
import type { Database, Sql } from '../database';
import { FORCE_INDEX_SCANS, readSnapshot, tablesExist } from '../derived-tables';
import { EventReader } from '../event-reader';
import { type Checkpoint, PROJECTIONS } from './tables';

export const tableOf = ({ source }: Database, kind: Kind): string =>
  source.getMetadata(PROJECTIONS[kind].row).tableName;

/** Gives nothing if a table is missing or was emptied, or if they were made from another log or by other folds. */
export async function readCheckpoint(database: Database, sql: Sql): Promise<Checkpoint | undefined> {
  const tables = [...KINDS.map((kind) => tableOf(database, kind)), 'milestones', 'erasures', 'projection_checkpoint'];
  if (!(await tablesExist(sql, tables))) return undefined;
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

/** The checkpoint, if besides no live entity is missing. Call it in a transaction. */
export async function validCheckpoint(database: Database, sql: Sql): Promise<Checkpoint | undefined> {
  const checkpoint = await readCheckpoint(database, sql);
  if (!checkpoint) return undefined;
  await sql.query(FORCE_INDEX_SCANS);
  const counts = KINDS.map((kind) => `(SELECT count(*) FROM ${tableOf(database, kind)} WHERE NOT ended)`);
  const [counted] = await sql.query<{ live: number }>(`SELECT ${counts.join(' + ')} AS live`);
  return counted?.live === checkpoint.live ? checkpoint : undefined;
}

/** Reads the tables as of one checkpoint. Gives nothing while there is none that can be trusted. */
export function withProjections<T>(
  database: Database,
  read: (sql: Sql, checkpoint: Checkpoint) => Promise<T | undefined>,
): Promise<T | undefined> {
  return readSnapshot(database, async (sql) => {
    const checkpoint = await readCheckpoint(database, sql);
    return checkpoint && read(sql, checkpoint);
  });
}

/** How far the projections have come; 0 if they have to begin again. */
export const projectedPosition = async (database: Database): Promise<number> =>
  (await withProjections(database, (_sql, { head }) => Promise.resolve(head.position))) ?? 0;
