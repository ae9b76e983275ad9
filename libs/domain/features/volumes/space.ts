// How much a pool can still promise. Disks are thin, so that is the less of two: its capacity beyond what volumes have
// reserved, and what is really free, which snapshots, the trash and other programs use up too.
import type { Demand, Room } from '#libs/placement';
import { refuse, type Refused } from '../../basics/refusal';
import { Cluster } from '../../cluster';
import { type Host, usableFeatures } from '../../entities/host/host';
import type { PoolTerms } from '../../entities/pool/pool';
import type { Location } from '../../entities/volume/volume';
import { isBuiltInPool, LOCAL_POOL, SHARED_POOL } from '../../values/stored-file';
import { knowsVolumes } from './disks';

/** An agent of 0.1.0 says only what is free. */
export type Space = Readonly<{ totalMiB: number | null; freeMiB: number; fault?: string; folderId?: string }>;

export const isGivenToHost = ({ hosts }: PoolTerms, host: string): boolean => hosts?.includes(host) ?? true;

/** A pool as a host sees it. It is null if the host sets no limit, and undefined if the host lacks the pool. */
export function spaceOn({ name: host, profile }: Host, pool: PoolTerms): Space | null | undefined {
  const { name } = pool;
  if (!isGivenToHost(pool, host)) return undefined;
  const reported = profile?.pools?.find((each) => each.name === name);
  if (reported) return reported;
  if (!isBuiltInPool(name)) return profile && !profile.pools && knowsVolumes({ profile }) ? null : undefined;
  const freeMiB = (name === LOCAL_POOL ? profile?.diskFreeMiB : profile?.sharedFreeMiB) ?? null;
  return freeMiB === null ? null : { totalMiB: null, freeMiB };
}

/** Until its folder is on record, two hosts could each take a bare mount point for a shared pool. */
export function faultOf(pool: PoolTerms, space: Space | null | undefined): string | undefined {
  if (!space || isBuiltInPool(pool.name)) return undefined;
  const isForeign = pool.kind === 'dir' && pool.shared && space.folderId !== pool.folderId;
  return space.fault ?? (isForeign ? 'its folder is not the one that other hosts have' : undefined);
}

export function allowanceOf(cluster: Cluster, pool: PoolTerms, host: string, { totalMiB, freeMiB }: Space): number {
  const on = pool.shared ? null : host;
  const reservedMiB = cluster.volumes.reservedMiB(pool.name, on) + cluster.jobs.stagedMiB(pool.name, on);
  const unreservedMiB = totalMiB === null ? Infinity : totalMiB * pool.overcommit - reservedMiB;
  return Math.floor(Math.min(unreservedMiB, freeMiB * pool.overcommit));
}

type Offer = Pick<Room, 'diskFreeMiB' | 'poolFaults'>;

export function poolsOn(cluster: Cluster, host: Host): Offer {
  const diskFreeMiB: Record<string, number | null> = {};
  const poolFaults: Record<string, string> = {};
  for (const pool of cluster.pools.terms) {
    const space = spaceOn(host, pool);
    const fault = faultOf(pool, space);
    if (fault !== undefined) poolFaults[pool.name] = fault;
    else if (space !== undefined) diskFreeMiB[pool.name] = space && allowanceOf(cluster, pool, host.name, space);
  }
  return { diskFreeMiB, poolFaults };
}

/** Whether what is reserved can change its room. */
export const countsSpace = ({ profile }: Host): boolean => profile?.pools !== undefined;

/** What these ask of each pool. */
export function needsOfPools(parts: readonly Readonly<{ pool: string; sizeMiB: number | null }>[]): Demand['disks'] {
  const sums = new Map<string, number>();
  for (const { pool, sizeMiB } of parts) sums.set(pool, (sums.get(pool) ?? 0) + (sizeMiB ?? 0));
  return Array.from(sums, ([storage, sizeMiB]) => ({ storage, sizeMiB }));
}

/** The hosts that are heard, and can use the pool. */
export const hostsWith = (cluster: Cluster, pool: PoolTerms): Host[] =>
  [...cluster.hosts.values()].filter((host) => canUse(host, pool));

export function canUse(host: Host, pool: PoolTerms): boolean {
  const space = spaceOn(host, pool);
  if (host.liveness !== 'up' || !host.profile || space === undefined || faultOf(pool, space) !== undefined)
    return false;
  return pool.name !== SHARED_POOL || usableFeatures(host.profile).includes('shared-storage');
}

/** The most that the pool can promise on that host, or with none, on any. Where no host says, there is no limit. */
export function mostRoomIn(cluster: Cluster, name: string, on: string | null): number {
  const pool = cluster.pools.termsOf(name);
  if (!pool) return Infinity;
  const hosts = on === null ? hostsWith(cluster, pool) : cluster.hosts.named(on);
  const rooms = hosts.map((host) => {
    const space = spaceOn(host, pool);
    return space ? allowanceOf(cluster, pool, host.name, space) : Infinity;
  });
  return rooms.length === 0 ? Infinity : rooms.reduce((most, each) => Math.max(most, each), 0);
}

export function checkRoom(
  cluster: Cluster,
  { pool, host }: Pick<Location, 'pool' | 'host'>,
  moreMiB: number,
  field: string,
): Refused | null {
  const freeMiB = moreMiB > 0 ? mostRoomIn(cluster, pool, host) : Infinity;
  if (moreMiB <= freeMiB) return null;
  return refuse('no-room', `that is ${moreMiB} MiB more, and the pool ${pool} has ${freeMiB} MiB to give`, field);
}
