// Migrating an instance that has no run, which is to move its disks and its saved memory.
import { chooseNewHost, findKindMisfits, type Room, whyNoNewHost } from '#libs/placement';
import { differences } from '../../basics/differences';
import { describeReason } from '../../basics/reason';
import { isRefused, refuse, type Refused, type RefusedFor, refuseFor } from '../../basics/refusal';
import { Cluster, type ClusterFact, type Context } from '../../cluster';
import type { Host } from '../../entities/host/host';
import { sameStateStep } from '../../entities/instance/events';
import type { Instance } from '../../entities/instance/instance';
import { findHost } from '../hosts/find';
import { busyDisks } from '../instances/find';
import { workerFor } from '../jobs/worker';
import { demandOf, misfitReason, roomOf } from '../placement/demand';
import { roomIndexOf } from '../placement/room-index';
import { diskHostOf, VOLUMES_FEATURE } from '../volumes/disks';
import {
  beginMove,
  checkPoolChange,
  checkSource,
  type DiskMove,
  movesOf,
  needsOfMoves,
  objectionToMove,
} from './move-disks';
import type { MigrationRequest } from './plan';

type Wishes = MigrationRequest & Readonly<{ avoid?: readonly string[] }>;

/** It goes where it could start now, or else where it could once there is room. */
function choose(cluster: Cluster, instance: Instance, move: DiskMove, avoid: readonly string[]): Host | RefusedFor {
  const source = diskHostOf(cluster, instance);
  const demand = { ...demandOf(cluster, instance), disksOn: null, disks: needsOfMoves(move.moves) };
  if (demand.pinnedTo !== null) return refuseFor('no-room', { code: 'pinned', host: demand.pinnedTo });
  const idle = { ...demand, cores: 0, memoryMiB: 0, ports: [], apartKey: null };
  const others = [...roomIndexOf(cluster).rooms.values()].filter(({ name }) => name !== source);
  const untried = others.filter(({ name }) => !avoid.includes(name));
  const countOn = ({ name }: Room): number => {
    const { instances, parked, jobs } = cluster.instances.on(name);
    return instances.size + parked.size + jobs.size;
  };
  const able = (rooms: readonly Room[]): Room[] => rooms.filter(({ features }) => features.includes(VOLUMES_FEATURE));
  const room =
    chooseNewHost(able(untried), demand, countOn) ??
    chooseNewHost(able(untried), idle, countOn) ??
    chooseNewHost(able(others), idle, countOn);
  const needs = { ...idle.needs, features: [...idle.needs.features, VOLUMES_FEATURE] };
  return cluster.hosts.named(room?.name ?? '')[0] ?? refuseFor('no-room', whyNoNewHost(others, { ...idle, needs }));
}

/** Where its disks would go. If they all end up shared, the host that has them does the work. */
function planStoppedMove(
  cluster: Cluster,
  instance: Instance,
  { host: ref, storage, avoid = [] }: Wishes,
): (DiskMove & Readonly<{ host: Host }>) | Refused {
  const { project, spec } = instance;
  const moves = movesOf(cluster, instance, storage).filter(({ volume }) => volume.made);
  const move = { moves, instance };
  const refusal =
    busyDisks(cluster, instance) ??
    moves.map((each) => checkPoolChange(cluster, each, instance)).find(Boolean) ??
    checkSource(cluster, moves);
  if (refusal) return refusal;
  const pools = moves.map(({ pool }) => pool);
  const staysOnHost = ref === undefined && storage !== undefined && storage !== spec.storage;
  const host = staysOnHost
    ? workerFor(cluster, { project, name: spec.name, volumes: moves.map(({ volume }) => volume), instance, pools })
    : ref === undefined
      ? choose(cluster, instance, move, avoid)
      : findHost(cluster, ref, 'host');
  if (isRefused(host)) return host;
  const isHere = host.name === diskHostOf(cluster, instance);
  const needed = { moves: isHere ? moves.filter(({ volume, pool }) => pool !== volume.pool) : moves, instance };
  const misfits =
    ref === undefined || isHere ? [] : findKindMisfits(roomOf(cluster, host), demandOf(cluster, instance).needs);
  const objection = misfitReason(misfits) ?? (needed.moves.length > 0 ? objectionToMove(cluster, needed, host) : null);
  return objection ? refuse('no-room', `${host.name}: ${describeReason(objection)}`) : { ...needed, host };
}

export function moveStopped(
  cluster: Cluster,
  instance: Instance,
  wishes: Wishes,
  context: Context,
): ClusterFact[] | Refused {
  const { spec, home } = instance;
  const { storage = spec.storage } = wishes;
  const tie = diskHostOf(cluster, instance);
  // Any host can start it as it is.
  if (tie === null && storage === spec.storage && wishes.host === undefined) return [];
  if (spec.ha && !cluster.pools.isShared(storage))
    return refuseFor('invalid', { code: 'ha-needs-shared-storage' }, 'storage');
  const plan = planStoppedMove(cluster, instance, wishes);
  if (isRefused(plan)) return plan;
  if (plan.moves.length > 0) return beginMove(cluster, plan, plan.host, context);
  if (instance.memory && spec.driver !== 'sim' && tie !== null && tie !== plan.host.name)
    return refuse('conflict', `the saved memory of ${spec.name} is in the own folder of ${tie}. Resume it first`);
  // There is no data to move.
  const { name } = plan.host;
  const changes = differences(spec, { storage, host: spec.host && name });
  if (!changes && (home === null || home === name)) return [];
  const details = { spec: changes ?? undefined, from: tie ?? undefined, to: name };
  return [sameStateStep('instance.disks-changed', instance, { home: home && name }, details)];
}
