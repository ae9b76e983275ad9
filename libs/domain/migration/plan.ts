import {
  chooseRefuge,
  type Demand,
  describeMisfits,
  findMisfits,
  type Room,
  typeOfRole,
  whyNoRefuge,
} from '#libs/placement';
import type { Cluster } from '../cluster';
import { isRefused, refuse, type Refused } from '../decision';
import { disksOf, totalMiB } from '../disk/files';
import { neededToCarryOn, processorSeenBy } from '../hardware/apply';
import { findHost } from '../host/find';
import type { Host } from '../host/host';
import { demandOf, kinTallyOf, roomOf } from '../instance/demand';
import { busyDisks } from '../instance/find';
import type { Instance, Migration, Run } from '../instance/instance';
import { kinKeyOf } from '../instance/instances';
import type { Storage } from '../instance/spec';

export type MigrationRequest = Readonly<{ host?: string; storage?: Storage }>;

/** `avoid` names the hosts to choose only if no other fits. */
type Wishes = MigrationRequest & Readonly<{ avoid?: readonly string[] }>;

export type MigrationPlan = Pick<Migration, 'copyTo'> & Readonly<{ host: string }>;

/** Where a running instance would go, or why it cannot. */
export function planMigration(
  cluster: Cluster,
  instance: Instance,
  run: Run,
  request: Wishes,
): MigrationPlan | Refused {
  const { spec } = instance;
  const { storage = spec.storage } = request;
  const copyTo = storage === 'shared' && spec.storage === 'shared' ? null : storage;
  const [source] = cluster.hosts.named(run.host);
  if (!source?.profile?.features.includes('migration'))
    return refuse('conflict', `the agent of ${run.host} cannot migrate guests`);
  if (spec.ha && storage === 'local') return refuse('invalid', 'must stay shared, as the instance has ha', 'storage');
  if (copyTo && instance.snapshots.length > 0) {
    return refuse('conflict', `copying the disks of ${spec.name} would lose its snapshots; delete them to move it`);
  }
  const demand = demandToMove(cluster, instance, source, storage, copyTo);
  const host =
    busyDisks(instance) ??
    (request.host === undefined
      ? choose(cluster, source, demand, kinKeyOf(instance), request.avoid)
      : check(cluster, source, demand, request.host));
  return isRefused(host) ? host : { host: host.name, copyTo };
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

function choose(
  cluster: Cluster,
  source: Host,
  demand: Demand,
  kinKey: string | null,
  avoid: readonly string[] = [],
): Pick<Host, 'name'> | Refused {
  if (demand.pinnedTo !== null) return refuse('no-room', `it is pinned to ${demand.pinnedTo}; name a host to move it`);
  const rooms = [...cluster.hosts.values()].filter((host) => host !== source).map((host) => roomOf(cluster, host));
  const type = typeOfRole(demand.needs.role);
  const countOn = ({ name }: Room): number => cluster.instances.on(name).types.get(type) ?? 0;
  const untried = rooms.filter(({ name }) => !avoid.includes(name));
  const kinOn = kinTallyOf(cluster).of(kinKey);
  const room = chooseRefuge(untried, demand, countOn, kinOn) ?? chooseRefuge(rooms, demand, countOn, kinOn);
  return room ?? refuse('no-room', whyNoRefuge(rooms, demand));
}

/** Naming a host outranks a pin, which then moves with the instance. */
function check(cluster: Cluster, source: Host, demand: Demand, ref: string): Host | Refused {
  const host = findHost(cluster, ref, 'host');
  if (isRefused(host)) return host;
  if (host === source) return refuse('conflict', `it is already on ${host.name}`, 'host');
  const misfits = findMisfits(roomOf(cluster, host), { ...demand, pinnedTo: null });
  return misfits.length > 0 ? refuse('no-room', `${host.name}: ${describeMisfits(misfits)}`) : host;
}
