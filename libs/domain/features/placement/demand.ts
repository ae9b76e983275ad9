// Instances and hosts, in the terms of libs/placement.
import {
  type Demand,
  describeMisfits,
  findMisfits,
  type Misfit,
  type Needs,
  type Preference,
  type Room,
  type SiblingCount,
  SiblingTally,
} from '#libs/placement';
import { type Reason, reasonFields, type ReasonFields } from '../../basics/reason';
import type { Cluster } from '../../cluster';
import { type Host, isShuttingDown, usableFeatures } from '../../entities/host/host';
import { carriedSpecOf } from '../../entities/instance/applied';
import type { Instance } from '../../entities/instance/instance';
import { apartKeyOf } from '../../entities/instance/instances';
import { hostPortsOf } from '../../entities/instance/ports';
import type { VolumeDraft } from '../../entities/volume/volume';
import type { InstanceSpec } from '../../values/instance-spec';
import { isBuiltInPool, SHARED_POOL } from '../../values/stored-file';
import { hostState } from '../hosts/state';
import { diskHostOf, disksOf, INSTANT_RESTORE_FEATURE, isPlain, VOLUMES_FEATURE } from '../volumes/disks';
import { needsOfPools, poolsOn } from '../volumes/space';
import { featuresToBuild, neededToBoot, neededToCarryOn } from './hardware';

const hintIsOn = ({ hints }: InstanceSpec, hint: string): boolean =>
  hint in hints && /^(true|yes|1)$/i.test(String(hints[hint]));

function portsTakenAt({ hosts, instances }: Cluster, host: Host, own: Iterable<string>): string[] {
  const taken = [...own];
  for (const other of hosts.sharingPortsWith(host)) taken.push(...instances.on(other).ports.keys());
  return taken;
}

export function roomOf(cluster: Cluster, host: Host): Room {
  const { profile } = host;
  const occupancy = cluster.instances.on(host.name);
  const cores = profile ? Math.floor(profile.cores * profile.coreRatio) : 0;
  const memoryMiB = profile?.memoryMiB ?? 0;
  const { diskFreeMiB, poolFaults } = poolsOn(cluster, host);
  return {
    name: host.name,
    order: host.serial,
    state: hostState(host, cluster.root),
    cordoned: host.cordoned,
    shuttingDown: isShuttingDown(host),
    drivers: profile?.drivers ?? [],
    arch: profile?.arch ?? 'amd64',
    roles: host.roles,
    labels: host.labels,
    projects: host.projects,
    features: profile ? usableFeatures(profile) : [],
    fencingFault: profile?.fencingFault ?? null,
    bridges: profile?.bridges ?? [],
    cpuPool: host.cpuPool,
    accelerator: profile?.accelerator ?? null,
    hardware: profile?.hardware ?? null,
    diskFreeMiB,
    poolFaults,
    cores,
    memoryMiB,
    freeCores: cores - occupancy.cores,
    freeMiB: memoryMiB - occupancy.memoryMiB,
    runs: occupancy.instances.size + occupancy.visitors.size,
    apartKeys: occupancy.apartKeys,
    portSpace: profile?.portSpace ?? null,
    ports: portsTakenAt(cluster, host, occupancy.ports.keys()),
  };
}

export const allRooms = (cluster: Cluster): Room[] => [...cluster.hosts.values()].map((host) => roomOf(cluster, host));

export function roomsWithout(rooms: readonly Room[], hosts: readonly Pick<Host, 'name'>[]): Room[] {
  const lost = new Set(hosts.map(({ name }) => name));
  return rooms.filter(({ name }) => !lost.has(name));
}

/** The instance with its volumes as they are, or as they would be once moved. */
type WithVolumes = readonly [Instance, readonly VolumeDraft[]];

function needsOf(cluster: Cluster, [instance, volumes]: WithVolumes): Needs {
  const { project, spec, memory, cpuPool } = instance;
  const features: string[] = [];
  const bridges: string[] = [];
  // Ceph holds only disks, so what lies beside them must be in the shared folder if it is to follow them.
  const hasFilesBeside = spec.firmware === 'uefi' && cluster.pools.termsOf(spec.storage)?.kind === 'rbd';
  if (spec.storage === SHARED_POOL || hasFilesBeside || volumes.some(({ pool }) => pool === SHARED_POOL))
    features.push('shared-storage');
  if (!volumes.every((volume) => isPlain(volume) && volume.pool === spec.storage)) features.push(VOLUMES_FEATURE);
  if (volumes.some(({ behind }) => behind)) features.push(INSTANT_RESTORE_FEATURE);
  if (spec.ha) features.push('fencing');
  if (spec.cdroms.length > 0) features.push('cdroms');
  features.push(...featuresToBuild(spec));
  for (const nic of spec.nics) {
    const { bridge = null, vlan = null } = cluster.networks.named(nic.network)[0] ?? {};
    if (bridge !== null) bridges.push(bridge);
    if (vlan !== null && !features.includes('vlan')) features.push('vlan');
  }
  return {
    project,
    driver: spec.driver,
    arch: 'amd64',
    role: spec.role,
    labels: spec.hostLabels,
    features,
    bridges,
    cpuPool: memory?.cpuPool ?? (spec.anyCpu ? null : cpuPool),
    accelerator: memory?.accelerator ?? null,
    processor: memory?.processor ?? null,
    hardware: memory ? neededToCarryOn(instance) : neededToBoot(instance),
  };
}

const NO_DISKS: Demand['disks'] = [];

function roomFor([{ spec }, volumes]: WithVolumes): Demand['disks'] {
  if (volumes.length === 0) return isBuiltInPool(spec.storage) ? NO_DISKS : [{ storage: spec.storage, sizeMiB: 0 }];
  return needsOfPools(volumes.map(({ pool, sizeMiB, reserved }) => ({ pool, sizeMiB: reserved ? 0 : sizeMiB })));
}

/** To resume, if it has saved memory, and else to boot. */
export function demandOf(
  cluster: Cluster,
  wanted: Instance,
  volumes: readonly VolumeDraft[] = disksOf(cluster, wanted),
): Demand {
  const instance = wanted.memory && wanted.applied ? { ...wanted, spec: carriedSpecOf(wanted) } : wanted;
  const { spec, run } = instance;
  const ports = hostPortsOf(spec.forwards);
  const holder = run && ports.length > 0 ? cluster.hosts.named(run.host)[0] : undefined;
  return {
    needs: needsOf(cluster, [instance, volumes]),
    disks: roomFor([instance, volumes]),
    cores: spec.cores,
    memoryMiB: spec.memoryMiB,
    apartKey: apartKeyOf(instance),
    ports,
    portsHeldIn: holder?.profile?.portSpace ?? null,
    pinnedTo: hintIsOn(spec, 'allowElsewhere') ? null : spec.host,
    disksOn: diskHostOf(cluster, instance),
  };
}

export const preferenceOf = (
  cluster: Cluster,
  { spec, failedOn }: Instance,
  siblingsOn?: SiblingCount,
): Preference => ({
  strategy: hintIsOn(spec, 'densePack') ? 'pack' : cluster.settings.placement,
  prefer: spec.host,
  avoid: failedOn,
  siblingsOn,
});

export const siblingTallyOf = ({ instances }: Cluster): SiblingTally =>
  new SiblingTally((host, key) => instances.on(host).siblings.get(key) ?? 0);

export type HostFit = Readonly<{ host: string; fits: boolean }> & ReasonFields;

export const hostFit = ({ name }: Host, objection: Reason | null): HostFit => ({
  host: name,
  fits: objection === null,
  ...reasonFields(objection),
});

/** The words name every misfit, and the code is the first one's. */
export const misfitReason = (misfits: readonly Misfit[]): Reason | null =>
  misfits[0] ? { code: misfits[0].code, words: describeMisfits(misfits) } : null;

/** What each host would say to the instance now. The host that it is on already has room for it. */
export function explainPlacement(cluster: Cluster, instance: Instance): HostFit[] {
  const demand = demandOf(cluster, instance);
  return [...cluster.hosts.values()].map((host) => {
    const isOwn = host.name === instance.run?.host;
    const asked = isOwn ? { ...demand, cores: 0, memoryMiB: 0, apartKey: null, ports: [] } : demand;
    return hostFit(host, misfitReason(findMisfits(roomOf(cluster, host), asked)));
  });
}
