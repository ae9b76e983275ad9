// Where there is room, kept beside each cluster and brought up to date by whoever asks. So the fold pays next to nothing
// for it, and a question costs only as much as has changed since the last one.
import { type Demand, RoomIndex } from '#libs/placement';
import { isSame } from '../../basics/differences';
import { type Reason, reasonIn } from '../../basics/reason';
import type { Cluster } from '../../cluster';
import type { Host } from '../../entities/host/host';
import { awaitsHost, type Instance } from '../../entities/instance/instance';
import type { Root } from '../../entities/root/root';
import { countsSpace } from '../volumes/space';
import { demandOf, roomOf } from './demand';

type Known = {
  readonly roomIndex: RoomIndex;
  hosts: ReadonlyMap<string, Host>;
  revision?: number;
  root?: Root;
  pools?: number;
  reservations?: number;
};

const knownOf = new WeakMap<Cluster, Known>();

export function roomIndexOf(cluster: Cluster): RoomIndex {
  const known = knownOf.get(cluster) ?? { roomIndex: new RoomIndex(), hosts: new Map<string, Host>() };
  knownOf.set(cluster, known);
  const { roomIndex } = known;
  if (
    known.revision !== cluster.hosts.revision ||
    known.root !== cluster.root ||
    known.pools !== cluster.pools.revision
  )
    readHosts(cluster, known);
  const { reservationRevision } = cluster.volumes;
  const withSpace = known.reservations === reservationRevision ? [] : [...known.hosts.values()].filter(countsSpace);
  known.reservations = reservationRevision;
  const withSharers = (name: string): string[] => {
    const host = known.hosts.get(name);
    return host ? [name, ...cluster.hosts.sharingPortsWith(host)] : [];
  };
  for (const name of [
    ...cluster.instances.takeTouchedHosts().flatMap(withSharers),
    ...withSpace.map((host) => host.name),
  ]) {
    const host = known.hosts.get(name);
    const room = host && roomOf(cluster, host);
    if (room && !isSame(room, roomIndex.rooms.get(name))) roomIndex.refill(room);
  }
  return roomIndex;
}

function readHosts(cluster: Cluster, known: Known): void {
  const { roomIndex } = known;
  const { root } = cluster;
  const hosts = new Map(Array.from(cluster.hosts.values(), (host) => [host.name, host]));
  for (const [name, { id }] of known.hosts) if (hosts.get(name)?.id !== id) roomIndex.set(name, undefined);
  for (const [name, host] of hosts) {
    // Its ports change too when another host comes to share them, or ceases to.
    const mayShare = roomIndex.rooms.get(name)?.ports.length || cluster.hosts.sharingPortsWith(host).length;
    const isKnown = known.hosts.get(name) === host && known.root === root && known.pools === cluster.pools.revision;
    const room = isKnown && !mayShare ? undefined : roomOf(cluster, host);
    if (room && !isSame(room, roomIndex.rooms.get(name))) roomIndex.set(name, room);
  }
  Object.assign(known, { hosts, root, revision: cluster.hosts.revision, pools: cluster.pools.revision });
}

/** Why no host takes the demand, or null if one does. */
export function whyUnplaced(cluster: Cluster, demand: Demand): Reason | null {
  if (cluster.hosts.size === 0) return { code: 'no-hosts' };
  const roomIndex = roomIndexOf(cluster);
  const want = roomIndex.wantOf(demand);
  return roomIndex.hasRoomFor(want) ? null : { code: 'no-room', obstacles: roomIndex.explain(want) };
}

/** The reason for its state. Why it has no host is worked out from the hosts as they are now. */
export const stateReasonOf = (cluster: Cluster, instance: Instance): Reason | null =>
  awaitsHost(instance) ? whyUnplaced(cluster, demandOf(cluster, instance)) : reasonIn(instance);
