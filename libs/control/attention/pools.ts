import { Cluster, countsSpace, faultOf, listNames, type Pool, type Space, spaceOn } from '#libs/domain';
import type { Rule } from './rule';

/** Well ahead of the point where the trash is emptied early, and then guests pause. */
const isFilling = ({ totalMiB, freeMiB }: Space): boolean =>
  totalMiB !== null && freeMiB < Math.min(totalMiB / 10, 102_400);

function reportsOf({ hosts }: Cluster, pool: Pool): (readonly [string, Space])[] {
  return [...hosts.values()].flatMap((host) => {
    const space = host.liveness === 'up' && countsSpace(host) ? spaceOn(host, pool) : undefined;
    return space ? [[host.name, space] as const] : [];
  });
}

const filling: Rule<Pool> = (pool, { cluster }) => {
  const inUse = (host: string): boolean => cluster.volumes.reservedMiB(pool.name, pool.shared ? null : host) > 0;
  const full = reportsOf(cluster, pool).filter(
    ([host, space]) => space.fault === undefined && isFilling(space) && inUse(host),
  );
  if (full.length === 0) return null;
  const leastMiB = Math.min(...full.map(([, { freeMiB }]) => freeMiB));
  const where = pool.shared ? '' : ` on ${listNames(full.map(([host]) => host))}`;
  return `it is filling up${where}, with ${leastMiB} MiB free, and guests pause when it is full. Add space, empty the trash, or move volumes away`;
};

/** A fault of the folder `shared` is told of its host. */
const faulty: Rule<Pool> = (pool, { cluster }) => {
  const faults = reportsOf(cluster, pool).flatMap(([host, space]) =>
    faultOf(pool, space) ? [[host, faultOf(pool, space)] as const] : [],
  );
  const [first] = faults;
  return first ? `${listNames(faults.map(([host]) => host))} cannot use it: ${first[1] ?? ''}` : null;
};

export const POOL_RULES: readonly Rule<Pool>[] = [filling, faulty];
