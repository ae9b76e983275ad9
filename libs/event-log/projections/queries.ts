import { Cluster, FOLD_VERSION, headOf, type Instance, isSame, type Kind, KINDS, type Labels } from '#libs/domain';
import { codeOf } from '#libs/runtime';
import type { Database, Sql } from '../database';
import { EventReader } from '../event-reader';
import { type Checkpoint, fromRow, PROJECTIONS, type Row } from './tables';

const PAGE = 5000;
const UNDEFINED_TABLE = '42P01';

export const tableOf = ({ source }: Database, kind: Kind): string =>
  source.getMetadata(PROJECTIONS[kind].row).tableName;

/** Gives nothing if any table is missing, or another release's folds made them. */
export async function readCheckpoint(database: Database, sql: Sql): Promise<Checkpoint | undefined> {
  const tables = [...KINDS.map((kind) => tableOf(database, kind)), 'projection_checkpoint'];
  const missing = await sql.query('SELECT FROM unnest($1::text[]) name WHERE to_regclass(name) IS NULL', [tables]);
  if (missing.length > 0) return undefined;
  const [row] = await sql.query<Checkpoint>('SELECT * FROM projection_checkpoint WHERE fold_version = $1', [
    FOLD_VERSION,
  ]);
  return row;
}

/** The checkpoint, if the tables are whole and were made from this log by this release's folds. */
export async function soundCheckpoint(database: Database, sql: Sql): Promise<Checkpoint | undefined> {
  const checkpoint = await readCheckpoint(database, sql);
  if (!checkpoint) return undefined;
  const counts = KINDS.map((kind) => `(SELECT count(*) FROM ${tableOf(database, kind)} WHERE NOT ended)`);
  const [counted] = await sql.query<{ live: number }>(`SELECT ${counts.join(' + ')} AS live`);
  const { position } = checkpoint.head;
  const [event] = await new EventReader(sql).read({ after: position - 1, upTo: position });
  const followsLog = position === 0 || (event && isSame(headOf(event), checkpoint.head));
  return followsLog && counted?.live === checkpoint.live ? checkpoint : undefined;
}

/** The cluster as of the checkpoint. Without sound projections it is empty, and the caller folds the whole log. */
export async function loadProjections(database: Database): Promise<Cluster> {
  const load = async (sql: Sql): Promise<Cluster> => {
    const checkpoint = await soundCheckpoint(database, sql);
    const cluster = new Cluster(checkpoint?.head);
    for (const kind of checkpoint ? KINDS : []) {
      const select = `SELECT entity, secrets FROM ${tableOf(database, kind)} WHERE NOT ended ORDER BY serial`;
      await sql.query(`DECLARE live CURSOR FOR ${select}`);
      for (let more = true; more;) {
        const rows = await sql.query<Row>(`FETCH ${PAGE} FROM live`);
        for (const row of rows) cluster.all(kind).put(fromRow(kind, row));
        more = rows.length === PAGE;
      }
      await sql.query('CLOSE live');
    }
    return cluster;
  };
  return database.transaction('REPEATABLE READ', load).catch((error: unknown) => {
    // The projector has just dropped them, to rebuild.
    if (codeOf(error) === UNDEFINED_TABLE) return new Cluster();
    throw error;
  });
}

/** How far the projections have come; 0 while they are being made. */
export const projectedPosition = async (database: Database): Promise<number> =>
  (await readCheckpoint(database, database))?.head.position ?? 0;

export type DestroyedFilter = Readonly<{
  project: string;
  labels: readonly Labels[];
  group?: string;
  after: number;
  limit: number;
}>;

export async function destroyedInstances(sql: Sql, filter: DestroyedFilter): Promise<Instance[]> {
  const rows = await sql.query<Row>(
    `SELECT entity, '{}'::jsonb AS secrets FROM instances
     WHERE ended AND serial > $1 AND project = $2 AND entity -> 'spec' -> 'labels' @> ALL ($3::jsonb[])
       AND ($5::text IS NULL OR lower(entity -> 'member' ->> 'group') = lower($5))
     ORDER BY serial LIMIT $4`,
    [filter.after, filter.project, filter.labels, filter.limit, filter.group ?? null],
  );
  return rows.map((row) => fromRow('instance', row));
}
