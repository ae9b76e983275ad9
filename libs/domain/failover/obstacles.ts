// A mark kills a silent host's guarded guests, which may be serving users yet. These are the reasons to write none.
import type { Cluster } from '../cluster';
import type { Host } from '../host/host';
import { allRooms, anyFits, evacueesOf, roomsWithout } from './relocation';

/** The fault is then more likely the network's, or the control plane's, than that of so many hosts. */
export const isMassFailure = ({ hosts }: Cluster, silent: number): boolean => silent > 2 && silent > hosts.size / 3;

export function whyNoFailover({ root }: Cluster): string | null {
  if (!root.settings.failover) return 'the failover setting is off';
  return root.storage === null ? 'no host-monitor has been given the shared folder' : null;
}

/** `lost` are the hosts that are down or fenced, and `overdue` those that are up and have missed a heartbeat. */
export type Outage = Readonly<{ lost: readonly Host[]; overdue: readonly Host[] }>;

export function whyNotFence(cluster: Cluster, host: Host, { lost, overdue }: Outage): string | null {
  // Its epoch may be past the log's, and then no mark would stop it.
  if (host.awaited) return 'it has not been heard since the restore';
  if (cluster.root.recovering) return 'the cluster is recovering from a restore';
  const evacuees = evacueesOf(cluster, [host]);
  if (evacuees.length === 0) return 'it has no ha guest to fail over';
  const off = whyNoFailover(cluster);
  if (off !== null) return off;
  const windowMs = 2 * cluster.settings.hostTimeoutMs;
  const together = lost.filter(({ downAt }) => Math.abs((downAt ?? 0) - (host.downAt ?? 0)) <= windowMs);
  const silent = together.length + overdue.length;
  if (isMassFailure(cluster, silent)) return `${silent} of ${cluster.hosts.size} hosts went silent together`;
  const rooms = roomsWithout(allRooms(cluster), [host, ...overdue]);
  return anyFits(evacuees, rooms) ? null : 'none of its ha guests has anywhere to go';
}
