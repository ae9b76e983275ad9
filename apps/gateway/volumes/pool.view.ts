import { isoTime, PoolHostView, PoolView } from '#libs/contract';
import {
  allowanceOf,
  Cluster,
  faultOf,
  type Host,
  isGivenToHost,
  knowsVolumes,
  type Pool,
  SHARED_POOL,
  spaceOn,
} from '#libs/domain';

function hostViewOf(cluster: Cluster, pool: Pool, host: Host): PoolHostView[] {
  const space = spaceOn(host, pool);
  const isAbsent = pool.name === SHARED_POOL && !host.profile?.features.includes('shared-storage');
  if (host.liveness !== 'up' || !isGivenToHost(pool, host.name) || isAbsent) return [];
  // Its next heartbeat will tell of a new pool, and of any fault.
  if (space === undefined && knowsVolumes(host)) return [];
  const fault = space === undefined ? 'its agent is too old for pools' : (faultOf(pool, space) ?? space?.fault ?? null);
  const known = fault === null ? space : null;
  return [
    {
      host: host.name,
      totalMiB: known?.totalMiB ?? null,
      freeMiB: known?.freeMiB ?? null,
      reservedMiB: cluster.volumes.reservedMiB(pool.name, pool.shared ? null : host.name),
      availableMiB: known ? Math.max(0, allowanceOf(cluster, pool, host.name, known)) : null,
      fault,
    },
  ];
}

const most = (amounts: readonly number[]): number => amounts.reduce((a, b) => Math.max(a, b), 0);
const sum = (amounts: readonly number[]): number => amounts.reduce((a, b) => a + b, 0);

/** Only an admin is told of its hosts, and where it is. */
export function poolView(cluster: Cluster, pool: Pool, isAdmin: boolean): PoolView {
  const { id, name, kind, shared, hosts, overcommit, options } = pool;
  const byHost = [...cluster.hosts.values()].flatMap((host) => hostViewOf(cluster, pool, host));
  const over = (
    field: 'totalMiB' | 'freeMiB' | 'reservedMiB' | 'availableMiB',
    combine = shared ? most : sum,
  ): number | null => {
    const amounts = byHost.flatMap((host) => host[field] ?? []);
    return amounts.length === 0 ? null : combine(amounts);
  };
  return {
    ...{ id, name, kind, shared, hosts: isAdmin ? hosts : null, overcommit },
    totalMiB: over('totalMiB'),
    freeMiB: over('freeMiB'),
    reservedMiB: shared ? cluster.volumes.reservedMiB(name, null) : (over('reservedMiB') ?? 0),
    availableMiB: over('availableMiB', most),
    ...(isAdmin && { options, byHost }),
    createdAt: isoTime(pool.createdAt),
  };
}
