// The views that need nothing but the log.
import type { EventView, NetworkView, TenantView } from '#libs/contract';
import { type Cluster, type ClusterEvent, type Network, publicData, type Root, type Tenant } from '#libs/domain';

export const isoTime = (ms: number): string => new Date(ms).toISOString();

export const tenantView = ({ id, name, constraints, createdAt }: Tenant): TenantView => ({
  id,
  name,
  constraints,
  createdAt: isoTime(createdAt),
});

export function networkView({ instances }: Cluster, network: Network): NetworkView {
  const { id, name, kind, bridge, vlan, cidr, gateway, dns, projects } = network;
  const nics = instances.nicsOn(name);
  return { id, name, kind, bridge, vlan, cidr, gateway, dns, projects, nics, createdAt: isoTime(network.createdAt) };
}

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
