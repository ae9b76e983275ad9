// The cluster as it was, from the cluster as it was later. What has not changed between the two is shared. The rest is
// folded from its own stream, from its last milestone on, so the cost follows the cluster's size and not the log's.
import {
  Cluster,
  type Entities,
  foldInto,
  type Head,
  idOf,
  type Kind,
  kindOf,
  KINDS,
  OWNER_KINDS,
  streamOf,
} from '#libs/domain';
import { forEachYielding } from '#libs/runtime';
import type { Database, Sql } from '../database';
import { FORCE_INDEX_SCANS } from '../derived-tables';
import { EventReader } from '../event-reader';
import { tableOf, withProjections } from '../projections/checkpoint';
import { fromRow, hasMilestones, MILESTONE_SPACING, type Milestone } from '../projections/tables';
import { readAhead } from '../read-ahead';

const STREAMS_AT_ONCE = 500;

/** How many events to read at once from a stream that has no milestones. */
const LONG_SPAN = 256;

/** How far behind the projections may be. What they have yet to see is looked for in the log itself. */
const MAX_TAIL = 50_000;

/** Gives nothing while the projections are too far behind. `later` may go on changing. */
export function rewind(database: Database, later: Cluster, head: Head): Promise<Cluster | undefined> {
  const [position, end] = [head.position, later.position];
  const alive = KINDS.map((kind) => [kind, [...later.all(kind).values()]] as const);
  return withProjections(database, async (sql, { head: { position: projected } }) => {
    if (end - Math.max(position, projected) > MAX_TAIL || position - projected > MAX_TAIL) return undefined;
    await sql.query(FORCE_INDEX_SCANS);
    const touched = await streamsTouched(sql, Math.max(position, projected), end);
    const cluster = new Cluster(head);
    for (const [kind, entities] of alive) {
      const known = new Set(entities.map(({ id }) => id));
      const ids = new Set([
        ...entities.flatMap((each) => (each.serial <= position && each.position > position ? each.id : [])),
        ...(await endedSince(sql, tableOf(database, kind), position, end)),
        ...touched.flatMap((stream) => (kindOf(stream) === kind && !known.has(idOf(stream)) ? idOf(stream) : [])),
      ]);
      const unchanged = entities.filter((each) => each.position <= position);
      const all = [...unchanged, ...(await refold(sql, kind, [...ids], position))];
      all.sort((a, b) => a.serial - b.serial);
      await forEachYielding(all, (entity) => cluster.all(kind).put(entity));
    }
    for (const kind of OWNER_KINDS)
      for (const owner of later.former[kind].values()) if (owner.position <= position) cluster.former[kind].put(owner);
    return cluster;
  });
}

async function streamsTouched(sql: Sql, after: number, upTo: number): Promise<string[]> {
  const select = 'SELECT stream FROM events WHERE position > $1 AND position <= $2';
  return (await sql.query<{ stream: string }>(select, [after, upTo])).map(({ stream }) => stream);
}

async function endedSince(sql: Sql, table: string, position: number, upTo: number): Promise<string[]> {
  const select = `SELECT id FROM ${table} WHERE ended_in > $1 AND ended_in <= $2 AND serial <= $1`;
  return (await sql.query<{ id: string }>(select, [position, upTo])).map(({ id }) => id);
}

/** One that had not begun by then is left out. */
async function refold<K extends Kind>(sql: Sql, kind: K, ids: string[], position: number): Promise<Entities[K][]> {
  if (ids.length === 0) return [];
  const reader = new EventReader(sql);
  const entities = new Map((await lastMilestones(sql, kind, ids, position)).map((entity) => [entity.id, entity]));
  const versionOf = (id: string): number => entities.get(id)?.version ?? 0;
  const length = hasMilestones(kind) ? MILESTONE_SPACING : LONG_SPAN;
  // Neighbours in the index of streams share its pages.
  for (let due = ids.toSorted(); due.length > 0;) {
    const spans = due.map((id) => ({ stream: streamOf(kind, id), after: versionOf(id) }));
    const unread = [...spans];
    const pages = readAhead(async () =>
      unread.length > 0 ? reader.readSpans(unread.splice(0, STREAMS_AT_ONCE), length, position) : undefined,
    );
    for await (const events of pages) foldInto(entities, kind, events);
    // A span that comes back full may go on, where the projections have yet to reach its next milestone.
    due = due.filter((id, index) => versionOf(id) - length === spans[index]?.after);
  }
  return [...entities.values()];
}

async function lastMilestones<K extends Kind>(sql: Sql, kind: K, ids: string[], upTo: number): Promise<Entities[K][]> {
  const rows = await sql.query<Milestone>(
    `SELECT entity FROM unnest($1::text[]) stream,
       LATERAL (SELECT * FROM milestones WHERE id = stream AND position <= $2 ORDER BY position DESC LIMIT 1) newest`,
    [ids.map((id) => streamOf(kind, id)), upTo],
  );
  return rows.map((row) => fromRow(kind, row));
}
