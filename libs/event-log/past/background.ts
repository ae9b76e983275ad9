// Reads what a story needs from beyond its own stream.
import {
  BACKGROUND_TYPES,
  type ClusterEvent,
  COMPANION_TYPES,
  type Instance,
  type BackgroundScope,
} from '#libs/domain';
import type { Sql } from '../database';
import { EVENT_TEXT, eventIn, type EventRow } from '../event-reader';

const MAX_COMPANIONS = 20;

type Companions = Map<number, ClusterEvent[]>;

/** For each of these positions, the other events of its command that can explain it. */
export const readCompanions = (sql: Sql, { spec }: Instance, positions: readonly number[]): Promise<Companions> =>
  companionsWhere(sql, positions, `type = ANY ($2) OR (type = 'instance.destroyed' AND data ->> 'name' = $3)`, [
    COMPANION_TYPES,
    spec.name,
  ]);

/** The same for a volume: the events of these entities, and of the jobs that are about them. */
export const readVolumeCompanions = (
  sql: Sql,
  ids: readonly string[],
  positions: readonly number[],
): Promise<Companions> =>
  companionsWhere(
    sql,
    positions,
    `type = 'host.removed' OR split_part(stream, '/', 2) = ANY ($2) OR data #>> '{subject,id}' = ANY ($2)`,
    [ids],
  );

async function companionsWhere(
  sql: Sql,
  positions: readonly number[],
  condition: string,
  values: readonly unknown[],
): Promise<Companions> {
  const rows = await sql.query<EventRow & { step: number }>(
    `SELECT step, ${EVENT_TEXT} FROM unnest($1::bigint[]) step,
       LATERAL (SELECT coalesce(max(position), 0) AS opens FROM events WHERE position < step AND command ? 'last') a,
       LATERAL (SELECT min(position) AS closes FROM events WHERE position >= step AND command ? 'last') b,
       LATERAL (SELECT * FROM events WHERE position > opens AND position <= closes AND position <> step
         AND (${condition})
         ORDER BY position LIMIT ${MAX_COMPANIONS}) companion`,
    [positions, ...values],
  );
  const companions = new Map<number, ClusterEvent[]>();
  for (const row of rows) companions.set(row.step, [...(companions.get(row.step) ?? []), eventIn(row)]);
  return companions;
}

/** Oldest to newest. It needs the projections, as the host or the group may have ended since. */
export async function readBackground(
  sql: Sql,
  { project, serial, position }: Instance,
  scope: BackgroundScope,
): Promise<ClusterEvent[]> {
  const overlaps = 'serial <= $2 AND (NOT ended OR ended_in >= $1)';
  const rows = await sql.query<EventRow>(
    `SELECT ${EVENT_TEXT} FROM events WHERE type = ANY ($3) AND position + 0 <= $2 AND stream = ANY (ARRAY(
       SELECT 'host/' || id FROM hosts WHERE name = ANY ($4) AND ${overlaps}
       UNION ALL
       SELECT 'group/' || id FROM groups WHERE lower(name) = lower($5) AND project = $6 AND ${overlaps}))
     ORDER BY position + 0`,
    [serial, position, BACKGROUND_TYPES, scope.hosts, scope.group, project],
  );
  return rows.map(eventIn);
}
