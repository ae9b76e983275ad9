import { type ClusterEvent, generationAt, publicData, type Root } from '#libs/domain';
import { isoTime } from '../time/iso-time';
import type { EventView } from './shapes';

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
