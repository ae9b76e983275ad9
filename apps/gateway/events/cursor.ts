import type { EventsQuery } from '#libs/contract';
import { type ClusterEvent, isOfProject, type Owner, resumePoint } from '#libs/domain';
import type { Replica } from '#libs/event-log';

/** No index serves a filter by type, so one query looks at no more than this many events. */
const MAX_EXAMINED = 200_000;

/** `project` is the name of `owner`, which its namesakes have too. */
export type Selection = Readonly<{ stream?: string; types?: readonly string[]; project?: string; owner?: Owner }>;

export const selectionOf = ({ stream, type }: EventsQuery, owner: Owner | undefined): Selection => ({
  stream,
  types: type?.map((name) => name.slice('drover.'.length)),
  project: owner?.name,
  owner,
});

export const isSelected = (event: ClusterEvent, { stream, types, project }: Selection): boolean =>
  (stream === undefined || event.stream === stream) &&
  (types?.includes(event.type) ?? true) &&
  (project === undefined || isOfProject(event, project));

export const reachOf = (after: number, head: number, { stream }: Selection): number =>
  stream === undefined ? Math.min(head, after + MAX_EXAMINED) : head;

type Cursor = Readonly<{ after: number; generation?: number }>;

/** The caller may have come from a gateway that is further on, which is no reason to set it back. */
export const seemsAhead = ({ cluster }: Replica, { after, generation = 0 }: Cursor): boolean =>
  after > cluster.position || generation > cluster.root.generation;

/** Where to read on from. Without a generation, a cursor beyond the log's end is all that betrays a restore. */
export function startOf({ cluster: { root, position } }: Replica, { after, generation }: Cursor): number {
  if (generation !== undefined) return resumePoint(root, generation, after);
  return after > position ? (root.pastGenerations.at(-1)?.lastKept ?? after) : after;
}
