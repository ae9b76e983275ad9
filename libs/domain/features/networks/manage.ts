import { differences } from '../../basics/differences';
import { streamOf } from '../../basics/entity';
import { isRefused, notFound, refuse, type Refused, theOne } from '../../basics/refusal';
import { listNames } from '../../basics/text';
import type { Cluster } from '../../cluster/cluster';
import { accept, type Context, type Decision } from '../../cluster/decision';
import { faultOfCidr, isUsable, overlap, rangeOf } from '../../entities/network/ipv4';
import {
  DEFAULT_NETWORK,
  type Network,
  type NetworkOptions,
  type NetworkSpec,
  NO_OPTIONS,
} from '../../entities/network/network';
import type { InstanceRequest } from '../../values/instance-spec';
import { checkSharing, isSameWire } from './sharing';

export type CreateNetwork = Readonly<{ request: Partial<NetworkSpec> & Pick<NetworkSpec, 'name'> }>;
export type NetworkRef = Readonly<{ network: string }>;
export type ChangeNetwork = NetworkRef & Readonly<{ changes: Partial<NetworkOptions> }>;

export const findNetwork = (cluster: Cluster, ref: string, field?: string): Network | Refused =>
  theOne(cluster.networks.matching(ref), 'network', ref, field);

export const kindOfNic = ({ networks }: Cluster, nic: Readonly<{ network: string }>): Network['kind'] | undefined =>
  networks.named(nic.network)[0]?.kind;

export function createNetwork(cluster: Cluster, { request }: CreateNetwork, { newId }: Context): Decision {
  const network: NetworkSpec = { kind: request.bridge ? 'bridge' : 'user', ...NO_OPTIONS, ...request };
  if (cluster.networks.named(network.name).length > 0)
    return refuse('name-taken', `there is already a network "${network.name}"`, 'name');
  const stream = streamOf('network', newId());
  return check(cluster, network) ?? accept([{ type: 'network.created', stream, data: network }], [stream]);
}

export function changeNetwork(cluster: Cluster, command: ChangeNetwork): Decision {
  const network = findNetwork(cluster, command.network);
  if (isRefused(network)) return network;
  const stream = streamOf('network', network.id);
  const changes = differences<NetworkOptions>(network, command.changes);
  if (!changes) return accept([], [stream]);
  const rewired = (['bridge', 'vlan', 'cidr'] as const).find((field) => field in changes);
  const refusal = (rewired && inUse(cluster, network, rewired)) ?? check(cluster, { ...network, ...changes });
  return refusal ?? accept([{ type: 'network.changed', stream, data: { name: network.name, ...changes } }], [stream]);
}

export function deleteNetwork(cluster: Cluster, command: NetworkRef): Decision {
  const network = findNetwork(cluster, command.network);
  if (isRefused(network)) return network;
  const stream = streamOf('network', network.id);
  return (
    inUse(cluster, network) ??
    inTemplates(cluster, network) ??
    accept([{ type: 'network.deleted', stream, data: { name: network.name } }], [stream])
  );
}

/** A later network of that name would get their instances, though it may not be for their project. */
function inTemplates({ groups, services, networks }: Cluster, { id, name }: Network): Refused | null {
  const namesIt = ({ nics = [{}] }: Pick<InstanceRequest, 'nics'>): boolean =>
    nics.some(({ network = DEFAULT_NETWORK }) => networks.matching(network)[0]?.id === id);
  const users = [
    ...[...groups.values()].filter(({ secrets }) =>
      secrets.revisions.some(({ blueprint }) => namesIt(blueprint.template)),
    ),
    ...[...services.values()].filter(({ template }) => namesIt(template)),
  ];
  if (users.length === 0) return null;
  const names = listNames(users.map((each) => `${each.project}/${each.name}`));
  return refuse('in-use', `the network ${name} is in a template, or a kept revision, of ${names}`);
}

function inUse(cluster: Cluster, { name }: Network, field?: string): Refused | null {
  const nics = cluster.instances.nicsOn(name);
  return nics === 0
    ? null
    : refuse('in-use', `the network ${name} has ${nics === 1 ? 'a NIC' : `${nics} NICs`} on it`, field);
}

function check(cluster: Cluster, network: NetworkSpec): Refused | null {
  const unknown = network.projects?.find((project) => cluster.projects.named(project)[0]?.name !== project);
  if (unknown !== undefined) return notFound('project', unknown, 'projects');
  if (network.kind === 'bridge' && network.allowHost.length > 0)
    return refuse('invalid', 'is only for a user network', 'allowHost');
  if (network.kind === 'bridge')
    return network.bridge === null
      ? refuse('invalid', 'is needed for a bridge network', 'bridge')
      : (checkAddresses(cluster, network) ?? checkSharing(cluster, network));
  const field =
    (['bridge', 'vlan', 'cidr', 'gateway'] as const).find((each) => network[each] !== null) ??
    (network.dns.length > 0 && 'dns');
  return field ? refuse('invalid', 'is only for a bridge network', field) : null;
}

function checkAddresses(cluster: Cluster, { name, bridge, vlan, cidr, gateway }: NetworkSpec): Refused | null {
  if (cidr === null) return gateway === null ? null : refuse('invalid', 'needs a cidr', 'gateway');
  const fault = faultOfCidr(cidr);
  if (fault !== null) return refuse('invalid', fault, 'cidr');
  const range = rangeOf(cidr);
  if (gateway !== null && !isUsable(range, gateway))
    return refuse('invalid', `must be an address in ${cidr}`, 'gateway');
  if (gateway !== null && cluster.instances.hasAddress(name, gateway))
    return refuse('in-use', `an instance has ${gateway}`, 'gateway');
  const rival = [...cluster.networks.values()].find(
    (other) =>
      other.name !== name &&
      isSameWire(other, { bridge, vlan }) &&
      other.cidr !== null &&
      overlap(range, rangeOf(other.cidr)),
  );
  return rival ? refuse('conflict', `overlaps the network ${rival.name}, which is on the same wire`, 'cidr') : null;
}
