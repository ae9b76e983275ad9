import { describeReason } from '../../basics/reason';
import { isRefused, refuse, type Refused, type RefusedFor, refuseFor } from '../../basics/refusal';
import { Cluster, type ClusterFact } from '../../cluster';
import { type Host, takesNoInstances } from '../../entities/host/host';
import { sameStateStep } from '../../entities/instance/events';
import type { Instance } from '../../entities/instance/instance';
import type { Pool } from '../../entities/pool/pool';
import { type Volume, volumeChanged } from '../../entities/volume/volume';
import { ROOT_DISK } from '../../values/instance-spec';
import { findHost } from '../hosts/find';
import { busyDisks, wrongState } from '../instances/find';
import { workerFor } from '../jobs/worker';
import { beginMove, checkPoolChange, checkSource, type DiskMove, objectionToMove } from '../migration/move-disks';
import { disksOf } from '../volumes/disks';
import { aboutVolume, busyVolume, findPool } from '../volumes/find';
import { checkRoom, mostRoomIn } from '../volumes/space';

export type MoveVolume = Readonly<{ pool?: string; host?: string }>;

/** The host with the most room for a volume by itself, or for those of an entry in the trash. */
export function hostToTake(cluster: Cluster, move: DiskMove, avoid: readonly string[] = []): Host | RefusedFor {
  const [first] = move.moves;
  const roomOn = ({ name }: Host): number =>
    Math.min(mostRoomIn(cluster, first?.pool ?? '', name), Number.MAX_SAFE_INTEGER);
  const others = [...cluster.hosts.values()].filter(
    (host) => host.name !== first?.volume.host && !takesNoInstances(host),
  );
  const able = others.filter((host) => objectionToMove(cluster, move, host) === null);
  const [best] = able.sort(
    (a, b) => Number(avoid.includes(a.name)) - Number(avoid.includes(b.name)) || roomOn(b) - roomOn(a),
  );
  if (best) return best;
  const obstacles = others
    .slice(0, 5)
    .map((host) => `${host.name}: ${describeReason(objectionToMove(cluster, move, host) ?? { code: 'no-hosts' })}`);
  return refuseFor(
    'no-room',
    others.length === 0 ? { code: 'no-other-host' } : { code: 'no-room-elsewhere', obstacles: obstacles.join('; ') },
  );
}

/** One that no host has been told to make has nothing to copy. */
function redirect(
  cluster: Cluster,
  volume: Volume,
  pool: Pool,
  instance: Instance | undefined,
): ClusterFact[] | Refused {
  if (pool.name === volume.pool) return [];
  const reserved = volume.keep && pool.shared;
  const isRoot = instance && volume.shortName === ROOT_DISK;
  return (
    checkRoom(cluster, { pool: pool.name, host: null }, volume.sizeMiB ?? 0, 'pool') ?? [
      volumeChanged(volume, { pool: pool.name, reserved }),
      ...(isRoot ? [sameStateStep('instance.disks-changed', instance, {}, { spec: { storage: pool.name } })] : []),
    ]
  );
}

function checkOwner(cluster: Cluster, instance: Instance, volume: Volume, host: Host | undefined): Refused | null {
  const { run, state, spec, goal } = instance;
  if (run ? state !== 'running' && state !== 'paused' : goal === 'destroyed')
    return wrongState(instance, 'have a disk moved', 'running', 'paused', 'suspended', 'stopped');
  const staying = disksOf(cluster, instance).find((each) => each.id !== volume.id && each.made && each.host !== null);
  const own = run?.host ?? staying?.host ?? null;
  if (!host || own === null || own === host.name) return busyDisks(cluster, instance);
  const remedy = `\`drover instance migrate ${spec.name} --to ${host.name}\` takes all its disks there`;
  return refuse('conflict', `${spec.name} is on ${own}. ${remedy}`, 'host');
}

export const moveVolume = aboutVolume<MoveVolume>((volume, command, cluster, context) => {
  if (command.pool === undefined && command.host === undefined)
    return refuse('invalid', 'this or host is needed', 'pool');
  const pool = findPool(cluster, command.pool ?? volume.pool, 'pool');
  if (isRefused(pool)) return pool;
  const asked = command.host === undefined ? undefined : findHost(cluster, command.host, 'host');
  if (asked && isRefused(asked)) return asked;
  if (asked && pool.shared)
    return refuse('invalid', `the pool ${pool.name} is shared, so its volumes are on no one host`, 'host');
  const instance = cluster.instances.get(volume.instance ?? '');
  const move = { moves: [{ volume, pool: pool.name }], instance, about: volume };
  const refusal =
    busyVolume(cluster, volume) ??
    (instance && checkOwner(cluster, instance, volume, asked)) ??
    checkPoolChange(cluster, { volume, pool: pool.name }, instance);
  if (refusal) return refusal;
  if (volume.visited.length === 0) return redirect(cluster, volume, pool, instance);
  if (pool.name === volume.pool && (!asked || asked.name === volume.host)) return [];
  const need = { project: volume.project, name: volume.name, volumes: [volume], instance, pools: [pool.name] };
  const host = checkSource(cluster, move.moves) ?? asked ?? workerFor(cluster, need);
  if (isRefused(host)) return host;
  const objection = objectionToMove(cluster, move, host);
  return objection
    ? refuse('no-room', `${host.name}: ${describeReason(objection)}`)
    : beginMove(cluster, move, host, context);
});
