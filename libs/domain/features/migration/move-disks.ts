// Moving volumes to another pool or another host, as a job. Each copy has a new id, and takes its volume's place only
// when the job has succeeded.
import { type Demand, findDiskMisfit } from '#libs/placement';
import type { Reason } from '../../basics/reason';
import { type RefusedFor, refuseFor } from '../../basics/refusal';
import { Cluster, type ClusterFact, type Context } from '../../cluster';
import type { Host } from '../../entities/host/host';
import { memoryIdOf } from '../../entities/instance/files';
import type { Instance } from '../../entities/instance/instance';
import type { Location, Volume } from '../../entities/volume/volume';
import { ROOT_DISK } from '../../values/instance-spec';
import { beginJob, newKey } from '../jobs/begin';
import { isAble, suitsDisksOf } from '../jobs/worker';
import { misfitReason, roomOf } from '../placement/demand';
import { disksOf, knowsVolumes } from '../volumes/disks';
import { needsOfPools } from '../volumes/space';

type Move = Readonly<{ volume: Volume; pool: string }>;

/** Snapshots are kept in a way that is particular to each kind of pool. */
export function checkPoolChange({ pools }: Cluster, { volume, pool }: Move, instance?: Instance): RefusedFor | null {
  if (instance?.spec.ha && !pools.isShared(pool))
    return refuseFor('invalid', { code: 'ha-needs-shared-storage' }, 'storage');
  const isOtherKind = pools.termsOf(pool)?.kind !== pools.termsOf(volume.pool)?.kind;
  const owner = instance?.spec.name ?? volume.name;
  return isOtherKind && volume.snapshots.length > 0
    ? refuseFor('conflict', { code: 'has-snapshots', instance: owner })
    : null;
}

export const locationOf = ({ pools }: Cluster, { volume, pool }: Move, id: string, host: string): Location => ({
  disk: `${id}-${volume.shortName ?? 'volume'}`,
  pool,
  host: pools.isShared(pool) ? null : host,
});

export const needsOfMoves = (moves: readonly Move[]): Demand['disks'] =>
  needsOfPools(moves.map(({ volume, pool }) => ({ pool, sizeMiB: volume.sizeMiB })));

/** The volumes that cannot stay where they are. Naming a pool moves those that share one with the root disk. */
export function movesOf(cluster: Cluster, instance: Instance, storage = instance.spec.storage): Move[] {
  return disksOf(cluster, instance)
    .map((volume) => ({ volume, pool: volume.pool === instance.spec.storage ? storage : volume.pool }))
    .filter(({ volume, pool }) => pool !== volume.pool || !cluster.pools.isShared(pool));
}

const sourceOf = (moves: readonly Move[]): string | null =>
  moves.find(({ volume }) => volume.host !== null)?.volume.host ?? null;

export type DiskMove = Readonly<{ moves: readonly Move[]; instance: Instance | undefined; about?: Volume }>;

/** Why that host cannot take them, if it cannot. */
export function objectionToMove(cluster: Cluster, { moves, instance }: DiskMove, host: Host): Reason | null {
  const volumes = moves.map(({ volume }) => volume);
  const { project = '' } = instance ?? volumes[0] ?? {};
  const isLocal = sourceOf(moves) === host.name;
  const read = isLocal ? volumes : volumes.filter((volume) => volume.host === null);
  const pools = moves.map(({ pool }) => pool);
  // One host hands another only files.
  const isFetched = !isLocal && sourceOf(moves) !== null;
  if (isFetched && volumes.some(({ pool }) => cluster.pools.termsOf(pool)?.kind !== 'dir'))
    return { code: 'cannot-move-disks', host: host.name };
  const misfit = findDiskMisfit(roomOf(cluster, host), needsOfMoves(moves));
  if (misfit) return misfitReason([misfit]);
  const need = { project, name: '', volumes: read, instance, pools };
  return isAble(cluster, host, need) && suitsDisksOf(cluster, host, volumes)
    ? null
    : { code: 'cannot-move-disks', host: host.name };
}

/** The host that has them now must be heard, and able to hand them out. */
export function checkSource(cluster: Cluster, moves: readonly Move[]): RefusedFor | null {
  const name = sourceOf(moves);
  const [source] = cluster.hosts.named(name ?? '');
  const isAble = name === null || (source?.liveness === 'up' && knowsVolumes(source));
  return isAble ? null : refuseFor('conflict', { code: 'cannot-move-disks', host: name });
}

export function beginMove(
  cluster: Cluster,
  { moves, instance, about }: DiskMove,
  host: Host,
  { newId }: Context,
): ClusterFact[] {
  const id = newId();
  const source = sourceOf(moves);
  const from = source === null || source === host.name ? undefined : source;
  const root = moves.find(({ volume }) => volume.shortName === ROOT_DISK && volume.instance !== null);
  const saved = root && instance?.memory;
  const memory = saved
    ? { from: { id: saved.id, storage: root.volume.pool }, to: { id: memoryIdOf({ id }), storage: root.pool } }
    : undefined;
  return beginJob(cluster, {
    ...{ id, kind: 'move', host, instance, about, key: from && newKey(newId) },
    volumes: moves.map(({ volume }) => volume),
    movingTo: moves.map((move, index) => locationOf(cluster, move, instance ? id : `${id}-${index}`, host.name)),
    details: { from, memory, ...(instance?.run && { isLive: true }) },
  });
}
