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
import { disksOf, totalMiB } from '../../entities/instance/files';
import type { Instance } from '../../entities/instance/instance';
import { apartKeyOf } from '../../entities/instance/instances';
import { hostPortsOf } from '../../entities/instance/ports';
import type { InstanceSpec } from '../../values/instance-spec';
import { hostState } from '../hosts/state';
import { neededToBoot, neededToCarryOn } from './hardware';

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
    diskFreeMiB: { local: profile?.diskFreeMiB ?? null, shared: profile?.sharedFreeMiB ?? null },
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

function needsOf(cluster: Cluster, instance: Instance): Needs {
  const { project, spec, memory, cpuPool } = instance;
  const features: string[] = [];
  const bridges: string[] = [];
  if (spec.storage === 'shared') features.push('shared-storage');
  if (spec.ha) features.push('fencing');
  if (spec.firmware === 'uefi') features.push('uefi');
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

export function demandOf(cluster: Cluster, instance: Instance): Demand {
  const { spec, run } = instance;
  const ports = hostPortsOf(spec.forwards);
  const holder = run && ports.length > 0 ? cluster.hosts.named(run.host)[0] : undefined;
  return {
    needs: needsOf(cluster, instance),
    newDisks: { storage: spec.storage, sizeMiB: totalMiB(disksOf(instance).filter(({ exists }) => !exists)) },
    cores: spec.cores,
    memoryMiB: spec.memoryMiB,
    apartKey: apartKeyOf(instance),
    ports,
    portsHeldIn: holder?.profile?.portSpace ?? null,
    pinnedTo: hintIsOn(spec, 'allowElsewhere') ? null : spec.host,
    disksOn: spec.storage === 'local' ? instance.home : null,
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
