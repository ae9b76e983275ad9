// The cluster as it was, from the cluster as it was later. What has not changed between the two is shared. The rest is
// folded from its own stream, from its last milestone on, so the cost follows the cluster's size and not the log's.
import { Cluster, type Entities, foldInto, type Head, idOf, type Kind, kindOf, KINDS, streamOf } from '#libs/domain';
import type { Database, Sql } from '../database';
import { EVENT_TEXT, eventIn, EventReader, type EventRow } from '../event-reader';
import { insistOnIndexes, tableOf, withProjections } from '../projections/checkpoint';
import { fromRow, MILESTONE_SPACING, type Milestone, type Row } from '../projections/tables';
import { readAhead } from '../read-ahead';

const STREAMS_AT_ONCE = 500;
const PAGE = 1000;

/** Ids are random, so in a long log each lookup of a stream may wait for the disk. That costs more than passing over this many events. */
const EVENTS_A_LOOKUP = 50;

/** How far behind the projections may be. What they have yet to see is looked for in the log itself. */
const MAX_TAIL = 50_000;

/** Gives nothing while the projections are too far behind. `later` may go on changing. */
export function rewind(database: Database, later: Cluster, head: Head): Promise<Cluster | undefined> {
  const [position, end] = [head.position, later.position];
  const alive = KINDS.map((kind) => [kind, [...later.all(kind).values()]] as const);
  return withProjections(database, async (sql, { head: { position: projected } }) => {
    if (end - Math.max(position, projected) > MAX_TAIL || position - projected > MAX_TAIL) return undefined;
    await insistOnIndexes(sql);
    const touched = await streamsTouched(sql, Math.max(position, projected), end);
    const cluster = new Cluster(head);
    for (const [kind, entities] of alive) {
      const known = new Set(entities.map(({ id }) => id));
      const serials = new Map([
        ...touched.flatMap((stream) =>
          kindOf(stream) === kind && !known.has(idOf(stream)) ? [[idOf(stream), 0] as const] : [],
        ),
        ...entities.flatMap(({ id, serial, position: last }) =>
          serial <= position && last > position ? [[id, serial] as const] : [],
        ),
        ...(await endedSince(sql, tableOf(database, kind), position, end)),
      ]);
      const unchanged = entities.filter((each) => each.position <= position);
      const all = [...unchanged, ...(await refold(sql, kind, serials, position))];
      for (const entity of all.sort((a, b) => a.serial - b.serial)) cluster.all(kind).put(entity);
    }
    return cluster;
  });
}

async function streamsTouched(sql: Sql, after: number, upTo: number): Promise<string[]> {
  const select = 'SELECT stream FROM events WHERE position > $1 AND position <= $2';
  return (await sql.query<{ stream: string }>(select, [after, upTo])).map(({ stream }) => stream);
}

async function endedSince(sql: Sql, table: string, position: number, upTo: number): Promise<[string, number][]> {
  const select = `SELECT id, serial FROM ${table} WHERE ended_in > $1 AND ended_in <= $2 AND serial <= $1`;
  return (await sql.query<Pick<Row, 'id' | 'serial'>>(select, [position, upTo])).map(({ id, serial }) => [id, serial]);
}

/** `serials` has each entity's, or 0 if that is not known. One that had not begun by then is left out. */
async function refold<K extends Kind>(
  sql: Sql,
  kind: K,
  serials: ReadonlyMap<string, number>,
  position: number,
): Promise<Entities[K][]> {
  const young = youngOf(serials, position);
  const old = [...serials.keys()].filter((id) => !young.ids.has(id));
  return [...(await foldTogether(sql, kind, young, position)), ...(await foldEach(sql, kind, old, position))];
}

type Cohort = Readonly<{ ids: ReadonlySet<string>; since: number }>;

/** As many of the newest as it pays to pass over the log for. */
function youngOf(serials: ReadonlyMap<string, number>, position: number): Cohort {
  const newestFirst = [...serials].filter(([, serial]) => serial > 0).sort(([, a], [, b]) => b - a);
  let best = { count: 0, since: position, saving: 0 };
  for (const [index, [, since]] of newestFirst.entries()) {
    const saving = (index + 1) * EVENTS_A_LOOKUP - (position - since);
    if (saving > best.saving) best = { count: index + 1, since, saving };
  }
  return { ids: new Set(newestFirst.slice(0, best.count).map(([id]) => id)), since: best.since };
}

/** `IS TRUE` keeps the planner off the index of streams. */
async function foldTogether<K extends Kind>(
  sql: Sql,
  kind: K,
  { ids, since }: Cohort,
  upTo: number,
): Promise<Iterable<Entities[K]>> {
  if (ids.size === 0) return [];
  await sql.query(
    `DECLARE cohort NO SCROLL CURSOR FOR SELECT ${EVENT_TEXT} FROM events
     WHERE position >= $1 AND position <= $2 AND (stream = ANY ($3)) IS TRUE ORDER BY position`,
    [since, upTo, Array.from(ids, (id) => streamOf(kind, id))],
  );
  const entities = new Map<string, Entities[K]>();
  const pages = readAhead<EventRow[]>(async (last) =>
    last && last.length < PAGE ? undefined : sql.query(`FETCH ${PAGE} FROM cohort`),
  );
  for await (const rows of pages) foldInto(entities, kind, rows.map(eventIn));
  await sql.query('CLOSE cohort');
  return entities.values();
}

async function foldEach<K extends Kind>(sql: Sql, kind: K, ids: string[], position: number): Promise<Entities[K][]> {
  if (ids.length === 0) return [];
  const reader = new EventReader(sql);
  const entities = new Map((await lastMilestones(sql, kind, ids, position)).map((entity) => [entity.id, entity]));
  const versionOf = (id: string): number => entities.get(id)?.version ?? 0;
  // Neighbours in the index of streams share its pages.
  for (let due = ids.toSorted(); due.length > 0;) {
    const spans = due.map((id) => ({ stream: streamOf(kind, id), after: versionOf(id) }));
    const unread = [...spans];
    const pages = readAhead(async () =>
      unread.length > 0 ? reader.readSpans(unread.splice(0, STREAMS_AT_ONCE), MILESTONE_SPACING, position) : undefined,
    );
    for await (const events of pages) foldInto(entities, kind, events);
    // A span that comes back full may go on, where the projections have yet to reach its next milestone.
    due = due.filter((id, index) => versionOf(id) - MILESTONE_SPACING === spans[index]?.after);
  }
  return [...entities.values()];
}

async function lastMilestones<K extends Kind>(sql: Sql, kind: K, ids: string[], upTo: number): Promise<Entities[K][]> {
  const rows = await sql.query<Milestone>(
    `SELECT entity, secrets FROM unnest($1::text[]) stream,
       LATERAL (SELECT * FROM milestones WHERE id = stream AND position <= $2 ORDER BY position DESC LIMIT 1) newest`,
    [ids.map((id) => streamOf(kind, id)), upTo],
  );
  return rows.map((row) => fromRow(kind, row));
}
