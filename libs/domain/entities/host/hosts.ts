import type { HardwareOffer } from '#libs/placement';
import type { EntityKind } from '../../basics/kind';
import { copyOfMaps, Registry } from '../../basics/registry';
import { evolveHost, type Host, HOST_EVENTS, type HostFact } from './host';

type Tally = Readonly<{ offer: HardwareOffer; hosts: number }>;

/** Hosts with no pool make one together. No guest moves between KVM and emulation, so each has pools of its own. */
const poolKeyOf = ({ cpuPool, profile }: Host): string => JSON.stringify([cpuPool, profile?.accelerator]);

const nameOf = (host: Host): Host => host;

const NONE: readonly string[] = [];

/** The hosts, with indexes of the hardware that those of each CPU pool offer, and of those that share their ports. */
export class Hosts extends Registry<Host> {
  /** By pool, and then by content: a pool of any size has only a few kinds of host. */
  private offers = new Map<string, Map<string, Tally>>();
  /** The names of hosts, in order, by `portSpace`. */
  private portSpaces = new Map<string, readonly string[]>();

  constructor() {
    super(nameOf);
  }

  /** Each distinct offer in the host's pool. A host that is down counts, since it will be back. */
  offersBeside(host: Host): HardwareOffer[] {
    return Array.from(this.offers.get(poolKeyOf(host))?.values() ?? [], ({ offer }) => offer);
  }

  /** The other hosts whose forwards listen where this one's do. */
  sharingPortsWith({ name, profile }: Host): readonly string[] {
    const names = profile?.portSpace === undefined ? undefined : this.portSpaces.get(profile.portSpace);
    return names?.filter((other) => other !== name) ?? NONE;
  }

  override put(host: Host): void {
    const before = this.get(host.id);
    super.put(host);
    if (before?.profile === host.profile && before.cpuPool === host.cpuPool) return;
    this.tally(before, -1);
    this.tally(host, 1);
    this.listPortSpace(before, -1);
    this.listPortSpace(host, 1);
  }

  override delete(id: string): void {
    this.tally(this.get(id), -1);
    this.listPortSpace(this.get(id), -1);
    super.delete(id);
  }

  override copyFrom(other: this): void {
    super.copyFrom(other);
    this.offers = copyOfMaps(other.offers);
    this.portSpaces = new Map(other.portSpaces);
  }

  private listPortSpace(host: Host | undefined, sign: 1 | -1): void {
    const space = host?.profile?.portSpace;
    if (!host || space === undefined) return;
    const names = this.sharingPortsWith(host).concat(sign > 0 ? host.name : []);
    if (names.length > 0) this.portSpaces.set(space, names.sort());
    else this.portSpaces.delete(space);
  }

  private tally(host: Host | undefined, sign: 1 | -1): void {
    const offer = host?.profile?.hardware;
    if (!host || !offer) return;
    const poolKey = poolKeyOf(host);
    const pool = this.offers.get(poolKey) ?? new Map<string, Tally>();
    const key = JSON.stringify([offer.cpus, offer.machines, offer.processor]);
    const hosts = (pool.get(key)?.hosts ?? 0) + sign;
    if (hosts > 0) pool.set(key, { offer, hosts });
    else pool.delete(key);
    if (pool.size > 0) this.offers.set(poolKey, pool);
    else this.offers.delete(poolKey);
  }
}

export const HOST_KIND: EntityKind<Host, HostFact, Hosts> = {
  events: HOST_EVENTS,
  evolve: evolveHost,
  newRegistry: () => new Hosts(),
};
