import { idOf, type Labels, streamOf } from '#libs/domain';
import type { Sql } from '../database';

/** The labels that an instance had just before a time. */
export type LabelsBefore = (instance: string, time: number) => Labels;

type LabelChange = Readonly<{ stream: string; at: number; labels: Labels }>;

/** From the log, so that a change of labels leaves the bills of earlier periods as they were. */
export async function labelsOf(sql: Sql, instances: readonly Readonly<{ id: string }>[]): Promise<LabelsBefore> {
  const rows = await sql.query<LabelChange>(
    `SELECT stream, (extract(epoch FROM at) * 1000)::float8 AS at, data #> '{spec,labels}' AS labels
     FROM events WHERE stream = ANY ($1) AND data #> '{spec,labels}' IS NOT NULL ORDER BY stream, version`,
    [instances.map(({ id }) => streamOf('instance', id))],
  );
  const histories = new Map<string, LabelChange[]>(instances.map(({ id }) => [id, []]));
  for (const row of rows) histories.get(idOf(row.stream))?.push(row);
  return (instance, time) => histories.get(instance)?.findLast(({ at }) => at < time)?.labels ?? {};
}
