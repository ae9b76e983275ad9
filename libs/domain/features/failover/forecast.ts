// What would become of the guests if some hosts died now.
import { fits, type Room } from '#libs/placement';
import type { Reason } from '../../basics/reason';
import type { Cluster } from '../../cluster';
import type { Host } from '../../entities/host/host';
import type { Instance } from '../../entities/instance/instance';
import { allRooms, roomsWithout } from '../placement/demand';
import { isMassFailure, whyNoFailover } from './obstacles';
import { type Evacuee, evacueesOf, failsOver, type Moves, relocate, relocateFrom } from './relocation';
import { type Unprotected, withReplacements } from './replacements';

export type Stranded = Readonly<{ instance: Instance; reason: Reason }>;

export type Forecast = Readonly<{
  moves: readonly Readonly<{ instance: Instance; to: string }>[];
  broken: readonly Stranded[];
  /** The guests that no failover is owed to. */
  unprotected: readonly Unprotected[];
  /** Some guest is owed one. */
  isOwed: boolean;
  /** Why it would take an operator's fence to set this going, if it would. */
  needsOperator: Reason | null;
}>;

export function forecast(cluster: Cluster, hosts: readonly Host[]): Forecast {
  const evacuees = evacueesOf(cluster, hosts);
  const outcome = outcomeOf(cluster, hosts, evacuees, relocateFrom(cluster, hosts, evacuees));
  return { ...outcome, unprotected: withReplacements(cluster, hosts, evacuees, outcome.unprotected) };
}

/** What would go wrong if this host died, without the moves. For one who asks of many in turn, with `allRooms` at hand. */
export function risksOf(cluster: Cluster, host: Host, rooms: readonly Room[]): Omit<Forecast, 'moves'> {
  const evacuees = evacueesOf(cluster, [host]);
  const isAtRisk = evacuees.some((evacuee) => !hasNewHosts(evacuee, rooms, evacuees.length));
  return outcomeOf(cluster, [host], evacuees, isAtRisk ? relocate(cluster, evacuees, roomsWithout(rooms, [host])) : []);
}

/** With as many hosts that fit as there are evacuees, the others cannot take them all. On a large cluster that is soon known. */
function hasNewHosts({ demand, from }: Evacuee, rooms: readonly Room[], wanted: number): boolean {
  let found = 0;
  return rooms.some((room) => room.name !== from.name && fits(room, demand) && ++found === wanted);
}

function outcomeOf(cluster: Cluster, hosts: readonly Host[], evacuees: readonly Evacuee[], plan: Moves): Forecast {
  const guests = hosts.flatMap(({ name }) => cluster.instances.guestsOn(name));
  const brake: Reason | null = isMassFailure(cluster, hosts.length) ? { code: 'mass-failure' } : null;
  return {
    moves: plan.flatMap(({ movable: { instance }, to }) => (to === null ? [] : { instance, to })),
    broken: plan.flatMap((each) => (each.to === null ? { instance: each.movable.instance, reason: each.reason } : [])),
    unprotected: guests
      .filter((instance) => instance.goal === 'running' && !failsOver(instance))
      .map((instance) => ({
        instance,
        reason: instance.spec.ha ? { code: 'started-without-ha' } : { code: 'no-ha' },
        replacedBy: null,
      })),
    isOwed: evacuees.length > 0,
    needsOperator: whyNoFailover(cluster) ?? brake,
  };
}

/** Says of `ha` instances why they would not outlive their host. It is good for one position of the log. */
export class Protection {
  private rooms: readonly Room[] | undefined;
  private readonly broken = new Map<Host, ReadonlyMap<string, Reason>>();

  constructor(private readonly cluster: Cluster) {}

  /** Null if it would be running elsewhere with no help from anybody. */
  gapIn({ id, run, state, goal }: Instance): Reason | null {
    const [host] = run ? this.cluster.hosts.named(run.host) : [];
    if (!run || !host || goal !== 'running') return { code: 'not-running', state };
    if (!run.guarded) return { code: 'started-without-ha' };
    const fault = host.profile?.fencingFault ?? null;
    if (fault !== null) return { code: 'fencing-fault', host: host.name, error: fault };
    if (!host.profile?.features.includes('fencing')) return { code: 'lease-not-renewed', host: host.name };
    const off = whyNoFailover(this.cluster);
    if (off) return off;
    const cause = this.brokenWithout(host).get(id);
    return cause ? { code: 'no-spare-room', host: host.name, cause } : null;
  }

  private brokenWithout(host: Host): ReadonlyMap<string, Reason> {
    const known = this.broken.get(host);
    if (known) return known;
    const { broken } = risksOf(this.cluster, host, (this.rooms ??= allRooms(this.cluster)));
    const reasons = new Map(broken.map(({ instance, reason }) => [instance.id, reason]));
    this.broken.set(host, reasons);
    return reasons;
  }
}
