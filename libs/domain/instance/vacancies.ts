// Where there is room, kept beside each cluster and brought up to date by whoever asks. So the fold pays next to nothing
// for it, and a question costs only as much as has changed since the last one.
import { type Demand, Vacancies } from '#libs/placement';
import type { Cluster } from '../cluster';
import { isSame } from '../differences';
import type { Host } from '../host/host';
import type { Root } from '../root/root';
import { demandOf, roomOf } from './demand';
import { awaitsHost, type Instance } from './instance';

type Known = { readonly vacancies: Vacancies; hosts: ReadonlyMap<string, Host>; revision?: number; root?: Root };

const knownOf = new WeakMap<Cluster, Known>();

export function vacanciesOf(cluster: Cluster): Vacancies {
  const known = knownOf.get(cluster) ?? { vacancies: new Vacancies(), hosts: new Map<string, Host>() };
  knownOf.set(cluster, known);
  const { vacancies } = known;
  if (known.revision !== cluster.hosts.revision || known.root !== cluster.root) readHosts(cluster, known);
  const withSharers = (name: string): string[] => {
    const host = known.hosts.get(name);
    return host ? [name, ...cluster.hosts.sharingPortsWith(host)] : [];
  };
  for (const name of cluster.instances.takeTouchedHosts().flatMap(withSharers)) {
    const host = known.hosts.get(name);
    const room = host && roomOf(cluster, host);
    if (room && !isSame(room, vacancies.rooms.get(name))) vacancies.refill(room);
  }
  return vacancies;
}

function readHosts(cluster: Cluster, known: Known): void {
  const { vacancies } = known;
  const { root } = cluster;
  const hosts = new Map(Array.from(cluster.hosts.values(), (host) => [host.name, host]));
  for (const [name, { id }] of known.hosts) if (hosts.get(name)?.id !== id) vacancies.set(name, undefined);
  for (const [name, host] of hosts) {
    // Its ports change too when another host comes to share them, or ceases to.
    const mayShare = vacancies.rooms.get(name)?.ports.length || cluster.hosts.sharingPortsWith(host).length;
    const room = known.hosts.get(name) === host && known.root === root && !mayShare ? undefined : roomOf(cluster, host);
    if (room && !isSame(room, vacancies.rooms.get(name))) vacancies.set(name, room);
  }
  Object.assign(known, { hosts, root, revision: cluster.hosts.revision });
}

/** Why no host takes the demand, or null if one does. */
export function whyUnplaced(cluster: Cluster, demand: Demand): string | null {
  if (cluster.hosts.size === 0) return 'no host is registered';
  const vacancies = vacanciesOf(cluster);
  const want = vacancies.wantOf(demand);
  return vacancies.hasRoomFor(want) ? null : `no host fits. ${vacancies.explain(want)}`;
}

/** Its state, and the reason for that if there is one. Why it has no host is worked out from the hosts as they are now. */
export function describeState(cluster: Cluster, instance: Instance): string {
  const reason = awaitsHost(instance) ? whyUnplaced(cluster, demandOf(cluster, instance)) : instance.reason;
  return reason === null ? instance.state : `${instance.state}: ${reason}`;
}
