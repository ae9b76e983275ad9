// What leaves the trash for good: when somebody asks, when its time is up, and when a pool is running out of space.
import { refuse } from '../../basics/refusal';
import { count } from '../../basics/tally';
import { accept, Cluster, type Context, decidersAbout, type Decision } from '../../cluster';
import type { Host } from '../../entities/host/host';
import type { PoolTerms } from '../../entities/pool/pool';
import { type TrashEntry, trashStream } from '../../entities/trash/trash';
import { purged } from '../volumes/discard';
import { countsSpace, type Space, spaceOn } from '../volumes/space';
import { busyEntry, findTrashEntry } from './restore';

const HOUR_MS = 3_600_000;
const MAX_AT_ONCE = 5000;

export const purgeFromTrash = decidersAbout(
  'trash',
  findTrashEntry,
)((entry, _command, cluster) => busyEntry(cluster, entry) ?? purged(cluster, entry, { cause: 'asked' }));

export function emptyTrash(cluster: Cluster, { project }: Readonly<{ project: string }>): Decision {
  const entries = [...cluster.trash.values()].filter((entry) => entry.project === project);
  if (entries.length > MAX_AT_ONCE)
    return refuse('too-large', `the trash has ${entries.length} entries; the most at once is ${MAX_AT_ONCE}`);
  const refusal = entries.map((entry) => busyEntry(cluster, entry)).find(Boolean);
  const streams = entries.map(({ id }) => trashStream(id));
  return (
    refusal ??
    accept(
      entries.flatMap((entry) => purged(cluster, entry, { cause: 'asked' })),
      streams,
    )
  );
}

/** One from before the log was restored may be in use again, so it goes only when somebody asks. */
export const expiryOf = ({ root }: Cluster, { generation, createdAt }: TrashEntry): number | null =>
  generation === root.generation ? createdAt + root.settings.trashHours * HOUR_MS : null;

/** Guests would soon pause. */
const isRunningOut = ({ totalMiB, freeMiB, fault }: Space): boolean =>
  fault === undefined && totalMiB !== null && totalMiB > 0 && freeMiB < Math.min(totalMiB / 50, 10_240);

/** The oldest entry with data in that pool, of the project that has most there. */
function firstToGo(cluster: Cluster, pool: PoolTerms, host: string): TrashEntry | undefined {
  const sums = new Map<string, number>();
  const entries = [...cluster.trash.values()].filter((entry) => {
    const here = cluster.volumes
      .inTrash(entry.id)
      .filter((each) => each.pool === pool.name && (pool.shared || each.host === host));
    if (here.length === 0 || expiryOf(cluster, entry) === null || busyEntry(cluster, entry)) return false;
    for (const { sizeMiB } of here) count(sums, entry.project, sizeMiB ?? 1);
    return true;
  });
  const most = Math.max(...sums.values());
  return entries.find(({ project }) => sums.get(project) === most);
}

export type Sweep = Readonly<{ entry: TrashEntry; pool?: string }>;

/** One for each pool that is running out. A host that is still deleting has yet to show what that frees. */
export function sweepsForSpace(cluster: Cluster): Sweep[] {
  const sweeps = new Map<TrashEntry, Sweep>();
  const hosts =
    cluster.trash.size === 0
      ? []
      : [...cluster.hosts.values()].filter((host) => host.liveness === 'up' && countsSpace(host));
  for (const pool of cluster.pools.terms) {
    const full = hosts.filter((host) => isRunningOut(spaceOn(host, pool) ?? { totalMiB: null, freeMiB: 0 }));
    const isDeleting = ({ purge }: Host): boolean => purge.length > 0;
    const idle = pool.shared
      ? full.some(isDeleting)
        ? []
        : full.slice(0, 1)
      : full.filter((host) => !isDeleting(host));
    for (const { name } of idle) {
      const entry = firstToGo(cluster, pool, name);
      if (entry) sweeps.set(entry, { entry, pool: pool.name });
    }
  }
  return [...sweeps.values()];
}

/** The orchestrator proposes, and this checks again. */
export function sweepTrash(cluster: Cluster, command: Readonly<{ entry: string }>, { now }: Context): Decision {
  const entry = cluster.trash.get(command.entry);
  if (!entry || busyEntry(cluster, entry)) return accept([]);
  if ((expiryOf(cluster, entry) ?? Infinity) <= now) return accept(purged(cluster, entry, { cause: 'expired' }));
  const sweep = sweepsForSpace(cluster).find((each) => each.entry === entry);
  return accept(sweep ? purged(cluster, entry, { cause: 'pool-full', pool: sweep.pool }) : []);
}
