// What would become of the guests if some hosts died now.
import { fits, type Relocation, type Room } from '#libs/placement';
import type { Cluster } from '../../cluster/cluster';
import type { Host } from '../../entities/host/host';
import type { Instance } from '../../entities/instance/instance';
import { isMassFailure, whyNoFailover } from './obstacles';
import { allRooms, type Evacuee, evacueesOf, failsOver, relocate, relocateFrom, roomsWithout } from './relocation';
import { type Unprotected, withReplacements } from './replacements';

export type Stranded = Readonly<{ instance: Instance; reason: string }>;

export type Forecast = Readonly<{
  moves: readonly Readonly<{ instance: Instance; to: string }>[];
  broken: readonly Stranded[];
  /** The guests that no failover is owed to. */
  unprotected: readonly Unprotected[];
  /** Some guest is owed one. */
  isOwed: boolean;
  /** Why it would take an operator's fence to set this going, if it would. */
  needsOperator: string | null;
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

function outcomeOf(
  cluster: Cluster,
  hosts: readonly Host[],
  evacuees: readonly Evacuee[],
  plan: readonly Relocation<Evacuee>[],
): Forecast {
  const guests = hosts.flatMap(({ name }) => [...cluster.instances.on(name).instances.values()]);
  const brake = isMassFailure(cluster, hosts.length) ? 'so many hosts going silent together stops failover' : null;
  return {
    moves: plan.flatMap(({ movable: { instance }, to }) => (to === null ? [] : { instance, to })),
    broken: plan.flatMap((each) => (each.to === null ? { instance: each.movable.instance, reason: each.reason } : [])),
    unprotected: guests
      .filter((instance) => instance.goal === 'running' && !failsOver(instance))
      .map((instance) => ({ instance, reason: instance.spec.ha ? NOT_LEASED : 'it has no ha', replacedBy: null })),
    isOwed: evacuees.length > 0,
    needsOperator: whyNoFailover(cluster) ?? brake,
  };
}

const NOT_LEASED = 'its run began without ha; restart or migrate it';

/** Says of `ha` instances why they would not outlive their host. It is good for one position of the log. */
export class Protection {
  private rooms: readonly Room[] | undefined;
  private readonly broken = new Map<Host, ReadonlyMap<string, string>>();

  constructor(private readonly cluster: Cluster) {}

  /** Null if it would be running elsewhere with no help from anybody. */
  gapIn({ id, run, state, goal }: Instance): string | null {
    const [host] = run ? this.cluster.hosts.named(run.host) : [];
    if (!run || !host || goal !== 'running') return `it is ${state}`;
    if (!run.guarded) return NOT_LEASED;
    const fault = host.profile?.fencingFault ?? null;
    if (fault !== null) return `an outage of the control plane would stop it, as on ${host.name} ${fault}`;
    if (!host.profile?.features.includes('fencing'))
      return `the agent of ${host.name} no longer tends its lease; start it with --shared-dir`;
    return whyNoFailover(this.cluster) ?? this.brokenWithout(host).get(id) ?? null;
  }

  private brokenWithout(host: Host): ReadonlyMap<string, string> {
    const known = this.broken.get(host);
    if (known) return known;
    const { broken } = risksOf(this.cluster, host, (this.rooms ??= allRooms(this.cluster)));
    const reasons = new Map(broken.map(({ instance, reason }) => [instance.id, `if ${host.name} died, ${reason}`]));
    this.broken.set(host, reasons);
    return reasons;
  }
}
