import { differences } from '../../basics/differences';
import { streamOf } from '../../basics/entity';
import { notFound, refuse, type Refused, theOne } from '../../basics/refusal';
import { listNames } from '../../basics/text';
import { acceptOne, type Cluster, type Context, decidersAbout, type Decision } from '../../cluster';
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
type NetworkRef = Readonly<{ network: string }>;
type ChangeNetwork = Readonly<{ changes: Partial<NetworkOptions> }>;

export const findNetwork = (cluster: Cluster, ref: string, field?: string): Network | Refused =>
  theOne(cluster.networks.matching(ref), 'network', ref, field);

export const kindOfNic = ({ networks }: Cluster, nic: Readonly<{ network: string }>): Network['kind'] | undefined =>
  networks.named(nic.network)[0]?.kind;

export const isOnUserNetwork = (cluster: Cluster, nic: Readonly<{ network: string }>): boolean =>
  kindOfNic(cluster, nic) !== 'bridge';

export function createNetwork(cluster: Cluster, { request }: CreateNetwork, { newId }: Context): Decision {
  const network: NetworkSpec = { kind: request.bridge ? 'bridge' : 'user', ...NO_OPTIONS, ...request };
  if (cluster.networks.named(network.name).length > 0)
    return refuse('name-taken', `there is already a network "${network.name}"`, 'name');
  const stream = streamOf('network', newId());
  return check(cluster, network) ?? acceptOne({ type: 'network.created', stream, data: network });
}

const aboutNetwork = decidersAbout('network', (cluster, { network }: NetworkRef) => findNetwork(cluster, network));

export const changeNetwork = aboutNetwork<ChangeNetwork>((network, command, cluster) => {
  const changes = differences<NetworkOptions>(network, command.changes);
  if (!changes) return [];
  const rewired = (['bridge', 'vlan', 'cidr'] as const).find((field) => field in changes);
  const refusal = (rewired && inUse(cluster, network, rewired)) ?? check(cluster, { ...network, ...changes });
  const data = { name: network.name, ...changes };
  return refusal ?? [{ type: 'network.changed', stream: streamOf('network', network.id), data }];
});

export const deleteNetwork = aboutNetwork((network, _command, cluster) => {
  const stream = streamOf('network', network.id);
  const refusal = inUse(cluster, network) ?? inTemplates(cluster, network);
  return refusal ?? [{ type: 'network.deleted', stream, data: { name: network.name } }];
});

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
  if (nics === 0) return null;
  return refuse('in-use', `the network ${name} has ${nics === 1 ? 'a NIC' : `${nics} NICs`} on it`, field);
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
  const onWire = [...cluster.networks.values()].filter((each) => isSameWire(each, { bridge, vlan }));
  const rival = onWire.find(
    (other) => other.name !== name && other.cidr !== null && overlap(range, rangeOf(other.cidr)),
  );
  return rival ? refuse('conflict', `overlaps the network ${rival.name}, which is on the same wire`, 'cidr') : null;
}
