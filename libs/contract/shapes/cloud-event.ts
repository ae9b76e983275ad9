import { type ClusterEvent, generationAt, publicData, type Root } from '#libs/domain';
import type { EventView } from './event';

let latest = { ms: 0, text: new Date(0).toISOString() };

/** The events of one commit have one time. */
function isoTime(ms: number): string {
  if (ms !== latest.ms) latest = { ms, text: new Date(ms).toISOString() };
  return latest.text;
}

/** An event as the world sees it, over HTTP and in the stream alike. */
export const eventView = (root: Root, event: ClusterEvent): EventView => ({
  specversion: '1.0',
  id: String(event.position),
  source: `/drover/${root.id}/${generationAt(root, event.position)}`,
  type: `drover.${event.type}`,
  subject: event.stream,
  time: isoTime(event.at),
  actor: event.actor,
  data: publicData(event),
});
