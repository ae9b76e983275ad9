// The views that need nothing but their entity.
import type { EventView, ImageView, TenantView } from '#libs/contract';
import { type ClusterEvent, type Image, publicData, type Root, type Tenant } from '#libs/domain';

export const isoTime = (ms: number): string => new Date(ms).toISOString();

export const tenantView = ({ id, name, createdAt }: Tenant): TenantView => ({
  id,
  name,
  createdAt: isoTime(createdAt),
});

export const imageView = ({ id, name, project, digest, sizeBytes, createdAt }: Image): ImageView => ({
  id,
  name,
  project,
  digest,
  sizeBytes,
  createdAt: isoTime(createdAt),
});

export const eventView = (root: Root, event: ClusterEvent): EventView => ({
  specversion: '1.0',
  id: String(event.position),
  source: `/drover/${root.id}/${root.generation}`,
  type: `drover.${event.type}`,
  subject: event.stream,
  time: isoTime(event.at),
  actor: event.actor,
  data: { ...publicData(event) },
});
