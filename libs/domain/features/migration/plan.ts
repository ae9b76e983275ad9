import {
  chooseNewHost,
  type Demand,
  findMisfits,
  type Room,
  type RoomIndex,
  typeOfRole,
  type Want,
  whyNoNewHost,
} from '#libs/placement';
import { describeReason, type Reason } from '../../basics/reason';
import { isRefused, refuse, type Refused, type RefusedFor, refuseFor } from '../../basics/refusal';
import type { Cluster } from '../../cluster';
import type { Host } from '../../entities/host/host';
import { appliedSpecOf, carriedSpecOf } from '../../entities/instance/applied';
import type { Instance, Migration, Run } from '../../entities/instance/instance';
import { siblingKeyOf } from '../../entities/instance/instances';
import { ROOT_DISK, type Storage } from '../../values/instance-spec';
import { findHost } from '../hosts/find';
import { busyDisks } from '../instances/find';
import { demandOf, hostFit, type HostFit, misfitReason, roomOf, siblingTallyOf } from '../placement/demand';
import { neededToCarryOn, processorSeenBy } from '../placement/hardware';
import { roomIndexOf } from '../placement/room-index';
import { disksOf, knowsVolumes } from '../volumes/disks';
import { checkPoolChange, type DiskMove, movesOf } from './move-disks';

export type MigrationRequest = Readonly<{ host?: string; storage?: Storage }>;

/** `avoid` names the hosts to choose only if no other fits. */
type Wishes = MigrationRequest & Readonly<{ avoid?: readonly string[] }>;

type Copies = Pick<Migration, 'copyTo'> & Pick<DiskMove, 'moves'>;

export type MigrationPlan = Copies & Readonly<{ host: string }>;

type Move = Copies & Readonly<{ source: Host; demand: Demand }>;

/** Where a running instance would go, or why it cannot. */
export function planMigration(
  cluster: Cluster,
  instance: Instance,
  run: Run,
  request: Wishes,
): MigrationPlan | Refused {
  const move = moveOf(cluster, instance, run.host, request.storage);
  if (isRefused(move)) return move;
  const host =
    request.host === undefined
      ? (unlessPinned(move.demand) ?? choose(cluster, instance, move, request.avoid))
      : check(cluster, move, request.host);
  return isRefused(host) ? host : { host: host.name, copyTo: move.copyTo, moves: move.moves };
}

/** What each host would say if the instance were told to migrate to it. */
export function explainMigration(cluster: Cluster, instance: Instance): HostFit[] {
  const { run, state } = instance;
  const move =
    run && state === 'running'
      ? moveOf(cluster, instance, run.host)
      : refuseFor('wrong-state', { code: 'not-running', state });
  return Array.from(cluster.hosts.values(), (host) =>
    hostFit(host, isRefused(move) ? move.refusal.reason : objectionOf(cluster, move, host)),
  );
}

/** What it asks of a host that drover chooses for it, or why none could do. */
export function demandToLeave(cluster: Cluster, instance: Instance, source: Host): Demand | RefusedFor {
  const move = moveOf(cluster, instance, source.name);
  return isRefused(move) ? move : (unlessPinned(move.demand) ?? move.demand);
}

export const whyNowhereElse = (roomIndex: RoomIndex, want: Want, source: Host): Reason =>
  roomIndex.rooms.size > 1
    ? { code: 'no-room-elsewhere', obstacles: roomIndex.explain(want, source.name) }
    : { code: 'no-other-host' };

/** A TPM that is on travels with the guest's memory. Otherwise its state is fetched, which takes a folder at both ends. */
const losesTpmState = ({ pools }: Cluster, instance: Instance, { volume, pool }: DiskMove['moves'][number]): boolean =>
  volume.hasTpmState &&
  !(volume.shortName === ROOT_DISK && appliedSpecOf(instance).tpm) &&
  [volume.pool, pool].some((each) => pools.termsOf(each)?.kind !== 'dir');

function moveOf(cluster: Cluster, instance: Instance, from: string, asked?: Storage): Move | RefusedFor {
  const { spec } = instance;
  const storage = asked ?? spec.storage;
  const moves = movesOf(cluster, instance, storage);
  const copyTo = moves.length > 0 || storage !== spec.storage || !cluster.pools.isShared(storage) ? storage : null;
  const [source] = cluster.hosts.named(from);
  if (!source?.profile?.features.includes('migration'))
    return refuseFor('conflict', { code: 'migration-unsupported', host: from });
  if (spec.ha && !cluster.pools.isShared(storage))
    return refuseFor('invalid', { code: 'ha-needs-shared-storage' }, 'storage');
  // An agent of 0.1.0 keeps snapshots inside the disks, where no copy takes them along.
  if (copyTo && instance.snapshots.length > 0 && !knowsVolumes(source))
    return refuseFor('conflict', { code: 'has-snapshots', instance: spec.name });
  if (moves.some((move) => losesTpmState(cluster, instance, move)))
    return refuseFor('conflict', { code: 'tpm-is-off', instance: spec.name });
  const refusal =
    moves.map((move) => checkPoolChange(cluster, move, instance)).find(Boolean) ?? busyDisks(cluster, instance);
  return refusal ?? { source, copyTo, moves, demand: demandToMove(cluster, instance, source, { copyTo, moves }) };
}

function demandToMove(cluster: Cluster, instance: Instance, source: Host, { copyTo, moves }: Copies): Demand {
  const volumes = disksOf(cluster, instance).map((volume) => {
    const move = moves.find((each) => each.volume === volume);
    return move
      ? { ...volume, pool: move.pool, reserved: false, layered: volume.layered || volume.snapshots.length > 0 }
      : volume;
  });
  const demand = demandOf(
    cluster,
    { ...instance, spec: { ...carriedSpecOf(instance), storage: copyTo ?? instance.spec.storage } },
    volumes,
  );
  const needs = {
    ...demand.needs,
    features: [...demand.needs.features, 'migration'],
    cpuPool: source.cpuPool,
    accelerator: source.profile?.accelerator ?? null,
    processor: processorSeenBy(instance, source),
    hardware: neededToCarryOn(instance),
  };
  return { ...demand, needs, disksOn: null };
}

const unlessPinned = ({ pinnedTo }: Demand): RefusedFor | null =>
  pinnedTo === null ? null : refuseFor('no-room', { code: 'pinned', host: pinnedTo });

function choose(cluster: Cluster, instance: Instance, move: Move, avoid: readonly string[] = []): Room | Refused {
  const { source, demand } = move;
  const rooms = [...roomIndexOf(cluster).rooms.values()].filter(({ name }) => name !== source.name);
  const type = typeOfRole(demand.needs.role);
  const countOn = ({ name }: Room): number => cluster.instances.on(name).types.get(type) ?? 0;
  const untried = rooms.filter(({ name }) => !avoid.includes(name));
  const siblingsOn = siblingTallyOf(cluster).of(siblingKeyOf(instance));
  const room = chooseNewHost(untried, demand, countOn, siblingsOn) ?? chooseNewHost(rooms, demand, countOn, siblingsOn);
  return room ?? refuseFor('no-room', whyNoNewHost(rooms, demand));
}

function check(cluster: Cluster, move: Move, ref: string): Host | Refused {
  const host = findHost(cluster, ref, 'host');
  if (isRefused(host)) return host;
  const objection = objectionOf(cluster, move, host);
  if (objection === null) return host;
  const detail = describeReason(objection);
  return host === move.source ? refuse('conflict', detail, 'host') : refuse('no-room', `${host.name}: ${detail}`);
}

/** Naming a host outranks a pin, which then moves with the instance. */
function objectionOf(cluster: Cluster, { source, demand }: Move, host: Host): Reason | null {
  if (host === source) return { code: 'already-there', host: host.name };
  return misfitReason(findMisfits(roomOf(cluster, host), { ...demand, pinnedTo: null }));
}
