import {
  chooseNewHost,
  type Demand,
  describeMisfits,
  findMisfits,
  type Room,
  type RoomIndex,
  typeOfRole,
  type Want,
  whyNoNewHost,
} from '#libs/placement';
import { isRefused, refuse, type Refused } from '../../basics/refusal';
import type { Cluster } from '../../cluster/cluster';
import type { Host } from '../../entities/host/host';
import { disksOf, totalMiB } from '../../entities/instance/files';
import type { Instance, Migration, Run } from '../../entities/instance/instance';
import { siblingKeyOf } from '../../entities/instance/instances';
import type { Storage } from '../../values/instance-spec';
import { findHost } from '../hosts/find';
import { busyDisks } from '../instances/find';
import { demandOf, type HostFit, roomOf, siblingTallyOf } from '../placement/demand';
import { neededToCarryOn, processorSeenBy } from '../placement/hardware';
import { roomIndexOf } from '../placement/room-index';

export type MigrationRequest = Readonly<{ host?: string; storage?: Storage }>;

/** `avoid` names the hosts to choose only if no other fits. */
type Wishes = MigrationRequest & Readonly<{ avoid?: readonly string[] }>;

export type MigrationPlan = Pick<Migration, 'copyTo'> & Readonly<{ host: string }>;

type Move = Pick<Migration, 'copyTo'> & Readonly<{ source: Host; demand: Demand }>;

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
      ? (unlessPinned(move.demand) ?? choose(cluster, move, siblingKeyOf(instance), request.avoid))
      : check(cluster, move, request.host);
  return isRefused(host) ? host : { host: host.name, copyTo: move.copyTo };
}

/** What each host would say if the instance were told to migrate to it. */
export function explainMigration(cluster: Cluster, instance: Instance): HostFit[] {
  const { run, state } = instance;
  const move =
    run && state === 'running' ? moveOf(cluster, instance, run.host) : refuse('wrong-state', `it is ${state}`);
  return Array.from(cluster.hosts.values(), (host) => {
    const reason = isRefused(move) ? move.refusal.detail : objectionOf(cluster, move, host);
    return { host: host.name, fits: reason === null, reason };
  });
}

/** What it asks of a host that drover chooses for it, or why none could do. */
export function demandToLeave(cluster: Cluster, instance: Instance, source: Host): Demand | Refused {
  const move = moveOf(cluster, instance, source.name);
  return isRefused(move) ? move : (unlessPinned(move.demand) ?? move.demand);
}

export const whyNowhereElse = (roomIndex: RoomIndex, want: Want, source: Host): string =>
  roomIndex.rooms.size > 1 ? `no other host fits. ${roomIndex.explain(want, source.name)}` : 'there is no other host';

function moveOf(cluster: Cluster, instance: Instance, from: string, storage = instance.spec.storage): Move | Refused {
  const { spec } = instance;
  const copyTo = storage === 'shared' && spec.storage === 'shared' ? null : storage;
  const [source] = cluster.hosts.named(from);
  if (!source?.profile?.features.includes('migration'))
    return refuse('conflict', `the agent of ${from} cannot migrate guests`);
  if (spec.ha && storage === 'local') return refuse('invalid', 'must stay shared, as the instance has ha', 'storage');
  if (copyTo && instance.snapshots.length > 0) {
    return refuse('conflict', `copying the disks of ${spec.name} would lose its snapshots; delete them to move it`);
  }
  return busyDisks(instance) ?? { source, copyTo, demand: demandToMove(cluster, instance, source, storage, copyTo) };
}

function demandToMove(
  cluster: Cluster,
  instance: Instance,
  source: Host,
  storage: Storage,
  copyTo: Storage | null,
): Demand {
  const demand = demandOf(cluster, { ...instance, spec: { ...instance.spec, storage } });
  const features = [...demand.needs.features, 'migration'];
  return {
    ...demand,
    needs: {
      ...demand.needs,
      features,
      cpuPool: source.cpuPool,
      accelerator: source.profile?.accelerator ?? null,
      processor: processorSeenBy(instance, source),
      hardware: neededToCarryOn(instance),
    },
    newDisks: { storage, sizeMiB: copyTo ? totalMiB(disksOf(instance)) : 0 },
    disksOn: null,
  };
}

const unlessPinned = ({ pinnedTo }: Demand): Refused | null =>
  pinnedTo === null ? null : refuse('no-room', `it is pinned to ${pinnedTo}; name a host to move it`);

function choose(
  cluster: Cluster,
  { source, demand }: Move,
  siblingKey: string | null,
  avoid: readonly string[] = [],
): Pick<Host, 'name'> | Refused {
  const rooms = [...roomIndexOf(cluster).rooms.values()].filter(({ name }) => name !== source.name);
  const type = typeOfRole(demand.needs.role);
  const countOn = ({ name }: Room): number => cluster.instances.on(name).types.get(type) ?? 0;
  const untried = rooms.filter(({ name }) => !avoid.includes(name));
  const siblingsOn = siblingTallyOf(cluster).of(siblingKey);
  const room = chooseNewHost(untried, demand, countOn, siblingsOn) ?? chooseNewHost(rooms, demand, countOn, siblingsOn);
  return room ?? refuse('no-room', whyNoNewHost(rooms, demand));
}

function check(cluster: Cluster, move: Move, ref: string): Host | Refused {
  const host = findHost(cluster, ref, 'host');
  if (isRefused(host)) return host;
  const objection = objectionOf(cluster, move, host);
  if (objection === null) return host;
  return host === move.source ? refuse('conflict', objection, 'host') : refuse('no-room', `${host.name}: ${objection}`);
}

/** Naming a host outranks a pin, which then moves with the instance. */
function objectionOf(cluster: Cluster, { source, demand }: Move, host: Host): string | null {
  if (host === source) return `it is already on ${host.name}`;
  return describeMisfits(findMisfits(roomOf(cluster, host), { ...demand, pinnedTo: null })) || null;
}
