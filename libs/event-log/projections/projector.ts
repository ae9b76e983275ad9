// Keeps the projection tables in step with the log. It holds nothing between steps: each reads the checkpoint, the next
// events and the rows that they touch. So a rebuild is the same work from position 0, in the same flat memory.
import { Table } from 'typeorm';
import {
  type ClusterEvent,
  EMPTY_HEAD,
  FOLD_VERSION,
  foldInto,
  hasEnded,
  headOf,
  idOf,
  isEventOf,
  type Kind,
  KINDS,
} from '#libs/domain';
import { asDatabaseError, type Database, LOCKS, type Sql, type Transaction } from '../database';
import { EventReader } from '../event-reader';
import { readCheckpoint, soundCheckpoint } from './queries';
import { fromRow, PROJECTION_ENTITIES, PROJECTIONS, type Row, toRow } from './tables';

const PAGE = 5000;

export class Projector {
  constructor(private readonly database: Database) {}

  /** Starts the tables afresh unless they are sound, and says whether it did. */
  repair(): Promise<boolean> {
    return this.exclusively(async (sql) => {
      if (await soundCheckpoint(this.database, sql)) return false;
      await this.recreate(sql);
      return true;
    });
  }

  /** Projects the next page of the log, and says whether another whole page is waiting. */
  step(): Promise<boolean> {
    return this.exclusively(async (sql) => {
      const checkpoint = await readCheckpoint(this.database, sql);
      if (!checkpoint) throw new Error('a projection table is missing');
      const events = await new EventReader(sql).readCommands(checkpoint.head.position, PAGE);
      const last = events.at(-1);
      if (!last) return false;
      let { live } = checkpoint;
      for (const kind of KINDS) live += await this.project(sql, kind, events);
      await sql.query('UPDATE projection_checkpoint SET head = $1, live = $2', [headOf(last), live]);
      const [more] = await sql.query('SELECT FROM events WHERE position = $1', [last.position + PAGE]);
      return more !== undefined;
    });
  }

  /** Gives the change in the number of live entities. */
  private async project(sql: Sql, kind: Kind, page: readonly ClusterEvent[]): Promise<number> {
    const events = page.filter((event) => isEventOf(kind, event));
    if (events.length === 0) return 0;
    const { tableName, columns } = this.database.source.getMetadata(PROJECTIONS[kind].row);
    const ids = [...new Set(events.map(({ stream }) => idOf(stream)))];
    const rows = await sql.query<Row>(`SELECT id, entity, secrets FROM ${tableName} WHERE id = ANY ($1)`, [ids]);
    const before = new Map(rows.map((row) => [row.id, fromRow(kind, row)]));
    const after = [...foldInto(before, kind, events).values()];
    const updates = columns.map(({ databaseName: column }) => `${column} = excluded.${column}`);
    await sql.query(
      `INSERT INTO ${tableName} SELECT * FROM jsonb_populate_recordset(NULL::${tableName}, $1)
       ON CONFLICT (id) DO UPDATE SET ${updates.join(', ')}`,
      [JSON.stringify(after.map((entity) => toRow(kind, entity)))],
    );
    return after.filter((entity) => !hasEnded(entity)).length - rows.length;
  }

  private async recreate(sql: Transaction): Promise<void> {
    const { source } = this.database;
    for (const entity of PROJECTION_ENTITIES) {
      const metadata = source.getMetadata(entity);
      await sql.query(`DROP TABLE IF EXISTS ${metadata.tableName} CASCADE`);
      await sql.runner.createTable(Table.create(metadata, source.driver)).catch(asDatabaseError);
    }
    await sql.query('INSERT INTO projection_checkpoint (fold_version, head, live) VALUES ($1, $2, 0)', [
      FOLD_VERSION,
      EMPTY_HEAD,
    ]);
  }

  /** A manager that has just lost its place may still be in the middle of a step. */
  private exclusively<T>(work: (sql: Transaction) => Promise<T>): Promise<T> {
    return this.database.transaction('READ COMMITTED', async (sql) => {
      // A commit that a crash undoes takes its checkpoint with it, so there is no need to wait for the disk.
      await sql.query('SET LOCAL synchronous_commit = off');
      await sql.query('SELECT pg_advisory_xact_lock($1)', [LOCKS.projector]);
      return work(sql);
    });
  }
}
