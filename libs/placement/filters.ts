import type { Misfit } from './misfit';
import type { Demand, Needs, Room } from './room';

/** Keeps a host's heartbeat and orders inside one message. */
const MAX_RUNS_PER_HOST = 2000;

type Filter<Want> = (room: Room, want: Want) => Misfit | null;

const up: Filter<Needs> = ({ state }) => (state === 'up' ? null : { code: 'host-not-up', state });

const schedulable: Filter<Needs> = ({ cordoned }) => (cordoned ? { code: 'cordoned' } : null);

const staying: Filter<Needs> = ({ shuttingDown, state }) =>
  shuttingDown ? { code: 'shutting-down', isOff: state === 'down' || state === 'fenced' } : null;

const reservation: Filter<Needs> = ({ projects }, { project }) =>
  projects === null || projects.includes(project) ? null : { code: 'reserved' };

const driver: Filter<Needs> = ({ drivers }, needs) =>
  drivers.includes(needs.driver) ? null : { code: 'driver-missing', driver: needs.driver };

const arch: Filter<Needs> = (room, needs) =>
  room.arch === needs.arch ? null : { code: 'wrong-arch', needed: needs.arch, actual: room.arch };

/** Naming a role beats excluding it. */
const role: Filter<Needs> = ({ roles }, needs) =>
  roles.includes(needs.role) || (roles.includes('*') && !roles.includes(`~${needs.role}`))
    ? null
    : { code: 'role-refused', role: needs.role };

const labels: Filter<Needs> = (room, needs) => {
  const missing = Object.entries(needs.labels).find(([key, value]) => room.labels[key] !== value);
  return missing ? { code: 'label-missing', key: missing[0], value: missing[1] } : null;
};

const features: Filter<Needs> = (room, needs) => {
  const feature = needs.features.find((needed) => !room.features.includes(needed));
  // A host whose shared folder is at fault lacks more than `fencing`, and its own words say most.
  const lacksFencing =
    feature !== undefined && needs.features.includes('fencing') && !room.features.includes('fencing');
  if (lacksFencing && room.fencingFault !== null) return { code: 'unfenceable', fault: room.fencingFault };
  return feature === undefined ? null : { code: 'feature-missing', feature };
};

const bridges: Filter<Needs> = (room, needs) => {
  const bridge = needs.bridges.find((needed) => !room.bridges.includes(needed));
  return bridge === undefined ? null : { code: 'bridge-missing', bridge };
};

/** A host in no pool takes guests from any. */
const cpuPool: Filter<Needs> = ({ cpuPool: actual }, { cpuPool: needed }) =>
  needed === null || actual === null || actual === needed ? null : { code: 'other-cpu-pool', needed, actual };

const accelerator: Filter<Needs> = (room, { accelerator: needed }) =>
  needed === null || room.accelerator === needed ? null : { code: 'other-accelerator', needed };

const hardware: Filter<Needs> = ({ hardware: offer }, { hardware: needed }) => {
  if (needed === null) return null;
  if (offer === null) return needed.isVersion1 ? null : { code: 'hardware-unknown' };
  const { cpu, machine } = needed;
  if (cpu !== null && cpu !== 'host' && !offer.cpus.includes(cpu)) return { code: 'cpu-missing', cpu };
  return machine === null || offer.machines.includes(machine) ? null : { code: 'machine-missing', machine };
};

/** Where a host does not name its processor, its CPU pool is all there is to go by. */
const processor: Filter<Needs> = ({ hardware: offer }, { processor: needed }) =>
  needed === null || offer === null || offer.processor === needed
    ? null
    : { code: 'other-processor', needed, actual: offer.processor };

/** Whether the host has the pools, with that much room in each. */
export function findDiskMisfit({ diskFreeMiB, poolFaults }: Room, disks: Demand['disks']): Misfit | null {
  for (const { storage, sizeMiB: neededMiB } of disks) {
    if (!Object.hasOwn(diskFreeMiB, storage))
      return {
        code: 'pool-missing',
        storage,
        fault: (Object.hasOwn(poolFaults, storage) && poolFaults[storage]) || null,
      };
    const freeMiB = diskFreeMiB[storage] ?? null;
    if (freeMiB !== null && neededMiB > 0 && freeMiB < neededMiB)
      return { code: 'disk-short', storage, neededMiB, freeMiB: Math.max(0, freeMiB) };
  }
  return null;
}

const diskSpace: Filter<Demand> = (room, demand) => findDiskMisfit(room, demand.disks);

const pin: Filter<Demand> = ({ name }, { pinnedTo }) =>
  pinnedTo === null || pinnedTo === name ? null : { code: 'pinned-elsewhere', host: pinnedTo };

const disks: Filter<Demand> = ({ name }, { disksOn }) =>
  disksOn === null || disksOn === name ? null : { code: 'disks-elsewhere', host: disksOn };

const apart: Filter<Demand> = ({ apartKeys }, { apartKey }) =>
  apartKey !== null && apartKeys.includes(apartKey) ? { code: 'not-apart' } : null;

type Size = Pick<Demand, 'cores' | 'memoryMiB'>;

const ports: Filter<Pick<Demand, 'ports' | 'portsHeldIn'>> = (room, { ports: wanted, portsHeldIn }) => {
  if (wanted.length === 0 || (portsHeldIn !== null && portsHeldIn === room.portSpace)) return null;
  const port = wanted.find((each) => room.ports.includes(each));
  return port === undefined ? null : { code: 'port-taken', port };
};

const cores: Filter<Size> = ({ freeCores }, demand) =>
  freeCores >= demand.cores ? null : { code: 'cores-short', needed: demand.cores, free: freeCores };

const memory: Filter<Size> = ({ freeMiB }, { memoryMiB }) =>
  freeMiB >= memoryMiB ? null : { code: 'memory-short', neededMiB: memoryMiB, freeMiB };

/** Why a guest that is on the host cannot have this much more. */
export const findGrowthMisfits = (room: Room, more: Size & Pick<Demand, 'ports'>): Misfit[] =>
  [
    ports(room, { ...more, portsHeldIn: null }),
    more.cores > 0 ? cores(room, more) : null,
    more.memoryMiB > 0 ? memory(room, more) : null,
  ].filter((misfit) => misfit !== null);

const runs: Filter<Demand> = (room) =>
  room.runs < MAX_RUNS_PER_HOST ? null : { code: 'too-many-runs', limit: MAX_RUNS_PER_HOST };

const kindFilters = [
  up,
  schedulable,
  staying,
  reservation,
  driver,
  arch,
  role,
  labels,
  features,
  bridges,
  cpuPool,
  accelerator,
  hardware,
  processor,
];
const roomFilters = [pin, disks, apart, ports, cores, memory, diskSpace, runs];

/** Whether the host is of the right kind. The answer does not change as instances come and go. */
export const suits = (room: Room, needs: Needs): boolean => kindFilters.every((filter) => !filter(room, needs));

export const hasRoom = (room: Room, demand: Demand): boolean => roomFilters.every((filter) => !filter(room, demand));

export const fits = (room: Room, demand: Demand): boolean => hasRoom(room, demand) && suits(room, demand.needs);

/** All that there is to say of a host that never reported, or whose fullness would tell of the projects that it is for. */
const soleMisfit = (room: Room, needs: Needs): Misfit | null =>
  room.state === 'new' ? { code: 'host-not-up', state: room.state } : reservation(room, needs);

/** Why the host is of the wrong kind. */
export function findKindMisfits(room: Room, needs: Needs): Misfit[] {
  const sole = soleMisfit(room, needs);
  return sole ? [sole] : kindFilters.map((filter) => filter(room, needs)).filter((misfit) => misfit !== null);
}

/** Every filter runs, so an operator sees all the obstacles at once. */
export function findMisfits(room: Room, demand: Demand): Misfit[] {
  const ofRoom = soleMisfit(room, demand.needs) ? [] : roomFilters.map((filter) => filter(room, demand));
  return findKindMisfits(room, demand.needs).concat(ofRoom.filter((misfit) => misfit !== null));
}
