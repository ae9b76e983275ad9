// The views that need nothing but the log.
import type { NetworkView } from '#libs/contract';
import type { Cluster, Network } from '#libs/domain';

export const isoTime = (ms: number): string => new Date(ms).toISOString();

export function networkView({ instances }: Cluster, network: Network): NetworkView {
  const { id, name, kind, bridge, vlan, cidr, gateway, dns, projects } = network;
  const nics = instances.nicsOn(name);
  return { id, name, kind, bridge, vlan, cidr, gateway, dns, projects, nics, createdAt: isoTime(network.createdAt) };
}
