import { isRefused, refuse, type Refused } from '../../basics/refusal';
import type { Cluster } from '../../cluster';
import { isUsable, rangeOf, toAddress } from '../../entities/network/ipv4';
import { DEFAULT_NETWORK, type Network } from '../../entities/network/network';
import type { Nic } from '../../values/instance-spec';
import { findNetwork } from './manage';

export const canonicalMac = (mac: string): string => mac.toLowerCase().replaceAll('-', ':');

/** Hands out MACs and addresses for one command, minding both the cluster's and those that it has given itself. */
export class NicAllocator {
  private readonly given = new Set<string>();
  /** For each network, how far into its range all is known to be taken. */
  private readonly searched = new Map<string, number>();

  constructor(
    private readonly cluster: Cluster,
    private readonly project: string,
    private readonly newId: () => string,
    /** The NICs that these replace, whose MACs and addresses may be asked for. */
    private readonly replaced: readonly Nic[] = [],
  ) {}

  allocate(requests: readonly Partial<Nic>[] = [{}], list = 'nics'): Nic[] | Refused {
    const nics: Nic[] = [];
    for (const [index, request] of requests.entries()) {
      const field = (name: string): string => `${list}[${index}].${name}`;
      const network = findNetwork(this.cluster, request.network ?? DEFAULT_NETWORK, field('network'));
      if (isRefused(network)) return network;
      if (network.projects?.includes(this.project) === false)
        return refuse('invalid', `${network.name} is not for the project ${this.project}`, field('network'));
      const mac = request.mac === undefined ? undefined : canonicalMac(request.mac);
      const { address = null } = request;
      const refusal =
        (mac === undefined ? null : this.claimMac(mac, field('mac'))) ??
        (address === null ? null : this.claimAddress(network, address, field('address')));
      if (refusal) return refusal;
      const handedOut = address ?? this.freeAddress(network);
      if (handedOut === undefined) return refuse('conflict', `${network.name} has no address left`, field('network'));
      nics.push({ network: network.name, mac: mac ?? this.freeMac(), address: handedOut });
    }
    // An array that was pushed to has room for 16 more, which the instance would keep for life.
    return nics.slice();
  }

  private claimMac(mac: string, field: string): Refused | null {
    if (parseInt(mac.slice(0, 2), 16) % 2 === 1 || /^[0:]+$/.test(mac))
      return refuse('invalid', `${mac} is not a unicast address`, field);
    const isOwn = this.replaced.some((nic) => nic.mac === mac);
    return (isOwn ? this.take(mac) : this.takeMac(mac)) ? null : refuse('in-use', `another NIC has ${mac}`, field);
  }

  private claimAddress(network: Network, address: string, field: string): Refused | null {
    const { name, cidr } = network;
    if (cidr === null) return refuse('invalid', `the network ${name} has no cidr to give addresses from`, field);
    if (!isUsable(rangeOf(cidr), address)) return refuse('invalid', `must be an address in ${cidr}`, field);
    const isOwn = this.replaced.some((nic) => nic.network === name && nic.address === address);
    return (isOwn ? this.take(`${name}/${address}`) : this.takeAddress(network, address))
      ? null
      : refuse('in-use', `${address} is taken on ${name}`, field);
  }

  /** Unicast and locally administered, with 40 random bits. */
  private freeMac(): string {
    for (;;) {
      const hex = this.newId().slice(-10);
      const mac = ['52', hex.slice(0, 2), hex.slice(2, 4), hex.slice(4, 6), hex.slice(6, 8), hex.slice(8)].join(':');
      if (this.takeMac(mac)) return mac;
    }
  }

  /** Null where the network hands out none, and undefined if it has run out. */
  private freeAddress(network: Network): string | null | undefined {
    if (network.cidr === null) return null;
    const { base, size } = rangeOf(network.cidr);
    for (let offset = (this.searched.get(network.name) ?? 0) + 1; offset < size - 1; offset++) {
      const address = toAddress(base + offset);
      this.searched.set(network.name, offset);
      if (this.takeAddress(network, address)) return address;
    }
    return undefined;
  }

  private takeMac(mac: string): boolean {
    return !this.cluster.instances.hasMac(mac) && this.take(mac);
  }

  private takeAddress({ name, gateway, dns }: Network, address: string): boolean {
    const isTaken = address === gateway || dns.includes(address) || this.cluster.instances.hasAddress(name, address);
    return !isTaken && this.take(`${name}/${address}`);
  }

  private take(key: string): boolean {
    if (this.given.has(key)) return false;
    this.given.add(key);
    return true;
  }
}
