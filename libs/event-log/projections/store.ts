// All that changes the projection tables. Each change holds a lock, as a manager that has just lost its place may still
// be in the middle of one, and any gateway may discard the tables.
import { Table } from 'typeorm';
import { EMPTY_HEAD, FOLD_VERSION, isSame, type Kind, KINDS } from '#libs/domain';
import { asDatabaseError, type Database, LOCKS, type Sql, type Transaction } from '../database';
import { readCheckpoint, validCheckpoint, tableOf } from './checkpoint';
import type { ProjectionBatch } from './batch';
import { type Checkpoint, EXTRA_INDEXES, PROJECTION_ENTITIES, PROJECTIONS } from './tables';

const ROWS_AT_ONCE = 1000;

/** The tables are not as the projector left them. */
export class ProjectionsChanged extends Error {
  constructor() {
    super('the projections were discarded or damaged');
  }
}

function exclusively<T>(database: Database, work: (sql: Transaction) => Promise<T>): Promise<T> {
  return database.transaction('READ COMMITTED', async (sql) => {
    // A commit that a crash undoes takes its checkpoint with it, so there is no need to wait for the disk.
    await sql.query('SET LOCAL synchronous_commit = off');
    await sql.query('SELECT pg_advisory_xact_lock($1)', [LOCKS.projector]);
    return work(sql);
  });
}

async function recreate({ source }: Database, sql: Transaction): Promise<void> {
  for (const entity of PROJECTION_ENTITIES) {
    const metadata = source.getMetadata(entity);
    await sql.query(`DROP TABLE IF EXISTS ${metadata.tableName} CASCADE`);
    await sql.runner.createTable(Table.create(metadata, source.driver)).catch(asDatabaseError);
  }
  for (const index of EXTRA_INDEXES) await sql.query(index);
  await sql.query(`INSERT INTO projection_checkpoint (fold_version, head, live, witnesses) VALUES ($1, $2, 0, '{}')`, [
    FOLD_VERSION,
    EMPTY_HEAD,
  ]);
}

/** The projector then makes them again from the log. */
export const discardProjections = (database: Database): Promise<void> =>
  exclusively(database, (sql) => recreate(database, sql));

/** Starts the tables afresh unless they are sound, and says where in the log they stand. */
export const repairProjections = (database: Database): Promise<Checkpoint['head']> =>
  exclusively(database, async (sql) => {
    const checkpoint = await validCheckpoint(database, sql);
    if (!checkpoint) await recreate(database, sql);
    return checkpoint?.head ?? EMPTY_HEAD;
  });

async function insert(sql: Sql, table: string, rows: readonly string[], onConflict = ''): Promise<void> {
  const statement = `INSERT INTO ${table} SELECT * FROM jsonb_populate_recordset(NULL::${table}, $1) ${onConflict}`;
  for (let at = 0; at < rows.length; at += ROWS_AT_ONCE)
    await sql.query(statement, [`[${rows.slice(at, at + ROWS_AT_ONCE).join()}]`]);
}

/** A plain insert costs a quarter less than one that may have to update. */
async function storeKind(database: Database, sql: Sql, kind: Kind, batch: ProjectionBatch): Promise<void> {
  const { tableName, columns } = database.source.getMetadata(PROJECTIONS[kind].row);
  const updates = columns.map(({ databaseName: column }) => `${column} = excluded.${column}`);
  for (const { fresh, known } of batch.rowsOf(kind, ROWS_AT_ONCE)) {
    await insert(sql, tableName, fresh);
    await insert(sql, tableName, known, `ON CONFLICT (id) DO UPDATE SET ${updates.join(', ')}`);
  }
}

/** Writes the rows and the checkpoint together, if the tables stand where the batch begins. */
export const storeBatch = (database: Database, batch: ProjectionBatch): Promise<void> =>
  exclusively(database, async (sql) => {
    const checkpoint = await readCheckpoint(database, sql);
    if (!checkpoint || !isSame(checkpoint.head, batch.from)) throw new ProjectionsChanged();
    if (batch.length === 0) return;
    for (const kind of KINDS) await storeKind(database, sql, kind, batch);
    await insert(sql, 'milestones', batch.milestones);
    await insert(sql, 'erasures', batch.erasures);
    const witnesses = { ...checkpoint.witnesses };
    for (const [kind, id] of batch.samples)
      witnesses[kind === 'milestone' ? 'milestones' : tableOf(database, kind)] ??= id;
    await sql.query('UPDATE projection_checkpoint SET head = $1, live = live + $2, witnesses = $3', [
      batch.head,
      batch.growth,
      witnesses,
    ]);
  });
