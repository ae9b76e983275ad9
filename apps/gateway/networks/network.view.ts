import { isoTime, type NetworkView } from '#libs/contract';
import type { Cluster, Network } from '#libs/domain';

export function networkView({ instances }: Cluster, network: Network): NetworkView {
  const { id, name, kind, bridge, vlan, cidr, gateway, dns, allowHost, projects } = network;
  const nics = instances.nicsOn(name);
  const createdAt = isoTime(network.createdAt);
  return { id, name, kind, bridge, vlan, cidr, gateway, dns, allowHost, projects, nics, createdAt };
}
