// The NICs that a change asks for: a whole list, or some to add and to remove.
import { isRefused, refuse, type Refused } from '../../basics/refusal';
import type { Cluster, Context } from '../../cluster';
import { heldSpecOf } from '../../entities/instance/applied';
import type { Instance } from '../../entities/instance/instance';
import { DEFAULT_NETWORK } from '../../entities/network/network';
import type { Nic } from '../../values/instance-spec';
import { MAX_NICS } from '../../values/nic-places';
import { canonicalMac, NicAllocator } from '../networks/allocate';
import { findNetwork } from '../networks/manage';

type Requests = readonly Partial<Nic>[];

/** `removeNics` names each by its MAC, or by its network. */
export type NicChanges = Readonly<{ nics?: Requests; addNics?: Requests; removeNics?: readonly string[] }>;

/** One whose removal is pending may be named again, which gives that another try. */
function withoutNics(instance: Instance, refs: readonly string[]): Nic[] | Refused {
  const { spec } = instance;
  const leaving = heldSpecOf(instance).nics.filter((nic) => !spec.nics.includes(nic));
  const kept = [...spec.nics];
  for (const ref of refs) {
    const isMeant = ({ mac, network }: Nic): boolean =>
      mac === canonicalMac(ref) || network.toLowerCase() === ref.toLowerCase();
    const macs = kept.filter(isMeant).map(({ mac }) => mac);
    if (macs.length === 0 && leaving.some(isMeant)) continue;
    if (macs.length === 0)
      return refuse('not-found', `${spec.name} has no NIC with the MAC or the network "${ref}"`, 'removeNics');
    if (macs.length > 1)
      return refuse('invalid', `several NICs are on ${ref}. Give one of ${macs.join(', ')}`, 'removeNics');
    kept.splice(kept.findIndex(isMeant), 1);
  }
  return kept;
}

/**
 * A NIC that stays on its network keeps its MAC and its address, unless others are asked for. It is known by its MAC, or
 * else by its place in the list, or else by its network. One that the guest has yet to let go of may be asked for again.
 */
function withOwnAddresses(cluster: Cluster, instance: Instance, asked: Requests): Requests {
  const unclaimed = new Set(heldSpecOf(instance).nics);
  const owns: (Nic | undefined)[] = [];
  const match = (isIt: (own: Nic, request: Partial<Nic>, index: number) => boolean): void =>
    asked.forEach((request, index) => {
      const network = findNetwork(cluster, request.network ?? DEFAULT_NETWORK);
      if (isRefused(network) || owns[index]) return;
      const own = [...unclaimed].find((nic) => nic.network === network.name && isIt(nic, request, index));
      if (own && unclaimed.delete(own)) owns[index] = own;
    });
  match((own, { mac }) => mac !== undefined && own.mac === canonicalMac(mac));
  match((own, _, index) => own === instance.spec.nics[index]);
  match((_, { mac }) => mac === undefined);
  return asked.map((request, index) => {
    const own = owns[index];
    return own ? { ...request, mac: request.mac ?? own.mac, address: request.address ?? own.address } : request;
  });
}

function editedNics(cluster: Cluster, instance: Instance, asked: NicChanges, newId: Context['newId']): Nic[] | Refused {
  const { addNics = [], removeNics = [] } = asked;
  const kept = withoutNics(instance, removeNics);
  if (isRefused(kept)) return kept;
  if (kept.length + addNics.length > MAX_NICS)
    return refuse('invalid', `an instance has at most ${MAX_NICS} NICs`, 'addNics');
  const givenUp = heldSpecOf(instance).nics.filter((nic) => !kept.includes(nic));
  const added = new NicAllocator(cluster, instance.project, newId, givenUp).allocate(addNics, 'addNics');
  return isRefused(added) ? added : [...kept, ...added];
}

export function changedNics(
  cluster: Cluster,
  instance: Instance,
  asked: NicChanges,
  { newId }: Context,
): Nic[] | Refused | undefined {
  const isEdited = asked.addNics !== undefined || asked.removeNics !== undefined;
  if (!asked.nics) return isEdited ? editedNics(cluster, instance, asked, newId) : undefined;
  if (isEdited) return refuse('invalid', 'replaces them all, so none can be added or removed beside it', 'nics');
  const allocator = new NicAllocator(cluster, instance.project, newId, heldSpecOf(instance).nics);
  return allocator.allocate(withOwnAddresses(cluster, instance, asked.nics));
}
