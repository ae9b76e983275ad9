import { Cluster, type Entities, type Instance, type Kind, KINDS, type Labels, OWNER_KINDS } from '#libs/domain';
import type { Database, Sql } from '../database';
import { FORCE_INDEX_SCANS } from '../derived-tables';
import { readAhead } from '../read-ahead';
import { tableOf, withProjections } from './checkpoint';
import { ERA, fromRow, type Row } from './tables';

const PAGE = 2000;

/** The rows of the live entities, oldest to newest, a page at a time. Call it in a transaction. */
async function* liveRows(database: Database, sql: Sql, kind: Kind, columns: string): AsyncGenerator<Row[]> {
  await sql.query(
    `DECLARE live CURSOR FOR SELECT ${columns} FROM ${tableOf(database, kind)} WHERE NOT ended ORDER BY serial`,
  );
  yield* readAhead<Row[]>(async (last) =>
    last && last.length < PAGE ? undefined : sql.query<Row>(`FETCH ${PAGE} FROM live`),
  );
  await sql.query('CLOSE live');
}

/** The cluster as of the checkpoint. Without sound projections it is empty, and the caller folds the whole log. */
export async function loadProjections(database: Database): Promise<Cluster> {
  const loaded = await withProjections(database, async (sql, { head, live }) => {
    await sql.query(FORCE_INDEX_SCANS);
    const cluster = new Cluster(head);
    for (const kind of KINDS) {
      for await (const rows of liveRows(database, sql, kind, 'entity, secrets'))
        for (const row of rows) cluster.all(kind).put(fromRow(kind, row));
    }
    for (const kind of OWNER_KINDS) {
      const select = `SELECT entity FROM ${tableOf(database, kind)} WHERE ended ORDER BY ended_in`;
      for (const row of await sql.query<Row>(select)) cluster.former[kind].put(fromRow(kind, row));
    }
    return KINDS.reduce((sum, kind) => sum + cluster.all(kind).size, 0) === live ? cluster : undefined;
  });
  return loaded ?? new Cluster();
}

export async function projectedEntities<K extends Kind>(
  database: Database,
  kind: K,
  ids: readonly string[],
): Promise<Entities[K][]> {
  const select = `SELECT entity, secrets FROM ${tableOf(database, kind)} WHERE id = ANY ($1)`;
  return (await database.query<Row>(select, [ids])).map((row) => fromRow(kind, row));
}

export type DestroyedFilter = Readonly<{
  /** Without one, those of all. */
  project?: string;
  labels: readonly Labels[];
  group?: string;
  after: number;
  limit: number;
  /** Only those that had been destroyed by this position. */
  upTo: number;
}>;

/** Call it in a transaction. */
export async function destroyedInstances(sql: Sql, filter: DestroyedFilter): Promise<Instance[]> {
  await sql.query(FORCE_INDEX_SCANS);
  const rows = await sql.query<Row>(
    `SELECT entity, secrets FROM instances
     WHERE ended AND serial > $1 AND serial <= $6 AND ended_in + 0 <= $6
       AND ($2::text IS NULL OR project = $2) AND entity -> 'spec' -> 'labels' @> ALL ($3::jsonb[])
       AND ($5::text IS NULL OR lower(entity -> 'member' ->> 'group') = lower($5))
     ORDER BY serial LIMIT $4`,
    [filter.after, filter.project ?? null, filter.labels, filter.limit, filter.group ?? null, filter.upTo],
  );
  return rows.map((row) => fromRow('instance', row));
}

/** The instance or volume of that name that was destroyed last, if one was by that position. */
export async function lastDestroyed<K extends 'instance' | 'volume'>(
  sql: Sql,
  kind: K,
  project: string,
  name: string,
  upTo: number,
): Promise<Entities[K][]> {
  const rows = await sql.query<Row>(
    `SELECT entity, secrets FROM generate_series(0, $3::bigint / ${ERA}) era,
       LATERAL (SELECT * FROM ${kind}s WHERE ended AND ended_in / ${ERA} = era AND lower(name) COLLATE "C" = lower($2)
         AND project = $1 AND ended_in + 0 <= $3 ORDER BY ended_in + 0 DESC LIMIT 1) newest
     ORDER BY era DESC LIMIT 1`,
    [project, name, upTo],
  );
  return rows.map((row) => fromRow(kind, row));
}
