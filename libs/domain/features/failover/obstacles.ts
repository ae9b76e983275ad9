// A mark kills a silent host's leased guests, which may be serving users yet. These are the reasons to write none.
import { fits, type Room } from '#libs/placement';
import { describeReason, type Reason } from '../../basics/reason';
import type { Cluster } from '../../cluster';
import type { Host } from '../../entities/host/host';
import { allRooms, roomsWithout } from '../placement/demand';
import { evacueesOf } from './relocation';

/** The fault is then more likely the network's, or the control plane's, than that of so many hosts. */
export const isMassFailure = ({ hosts }: Cluster, silent: number): boolean => silent > 2 && silent > hosts.size / 3;

export function whyNoFailover({ root }: Cluster): Reason | null {
  if (!root.settings.failover) return { code: 'failover-off' };
  return root.storage === null ? { code: 'no-shared-folder' } : null;
}

/** The silent hosts of one moment. It is asked about each of them, and looks at the other hosts once for all. */
export class Outage {
  private rooms: readonly Room[] | undefined;
  private readonly lostAround = new Map<number, number>();

  /** `lost` are the hosts that are down or fenced, and `overdue` those that are up and have missed a heartbeat. */
  constructor(
    private readonly cluster: Cluster,
    private readonly lost: readonly Host[],
    private readonly overdue: readonly Pick<Host, 'name'>[],
  ) {}

  whyNotFence(host: Host): string | null {
    const { cluster } = this;
    // Its epoch may be past the log's, and then no mark would stop it.
    if (host.awaited) return 'it has not been heard since the restore';
    if (cluster.root.recovering) return 'the cluster is recovering from a restore';
    const evacuees = evacueesOf(cluster, [host]);
    if (evacuees.length === 0) return 'it has no ha guest to fail over';
    const off = whyNoFailover(cluster);
    if (off !== null) return describeReason(off);
    const silent = this.countLostAround(host.downAt ?? 0) + this.overdue.length;
    if (isMassFailure(cluster, silent)) return `${silent} of ${cluster.hosts.size} hosts went silent together`;
    const rooms = (this.rooms ??= roomsWithout(allRooms(cluster), [...this.lost, ...this.overdue]));
    const anyFits = evacuees.some(({ demand }) => rooms.some((room) => fits(room, demand)));
    return anyFits ? null : 'none of its ha guests has anywhere to go';
  }

  private countLostAround(at: number): number {
    const windowMs = 2 * this.cluster.settings.hostTimeoutMs;
    const count =
      this.lostAround.get(at) ?? this.lost.filter(({ downAt }) => Math.abs((downAt ?? 0) - at) <= windowMs).length;
    this.lostAround.set(at, count);
    return count;
  }
}
