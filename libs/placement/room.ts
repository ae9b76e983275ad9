export const HOST_STATES = ['new', 'up', 'down', 'fenced', 'version-mismatch'] as const;
export type HostState = (typeof HOST_STATES)[number];

export const STRATEGIES = ['spread', 'pack'] as const;
export type Strategy = (typeof STRATEGIES)[number];

export type Labels = Readonly<Record<string, string>>;

type Choices = readonly [string, ...string[]];

/** The CPU models and machine types that a host can build, best first, and what tells its processor from unlike ones. */
export type HardwareOffer = Readonly<{
  cpus: Choices;
  machines: Choices;
  processor: string;
  /** Its time zone, for the clocks of guests that keep local time. */
  zone?: string | undefined;
}>;

/** Null where any will do. The model `host` is the processor itself, which every such host has. */
export type HardwareNeeds = Readonly<{
  cpu: string | null;
  machine: string | null;
  /** An agent that offers no hardware builds this too. */
  isVersion1?: boolean;
}>;

/** What a host offers, and how much of it is left. */
export type Room = Readonly<{
  name: string;
  /** Ties go to the lowest. */
  order: number;
  state: HostState;
  cordoned: boolean;
  /** It is going down, or has gone down, by an orderly shutdown. */
  shuttingDown: boolean;
  drivers: readonly string[];
  arch: string;
  roles: readonly string[];
  labels: Labels;
  /** The projects that it is reserved for, or null. */
  projects: readonly string[] | null;
  features: readonly string[];
  /** Why `fencing` is not among them, if the host says. */
  fencingFault: string | null;
  bridges: readonly string[];
  cpuPool: string | null;
  accelerator: string | null;
  /** Null if its agent builds only hardware of version 1. */
  hardware: HardwareOffer | null;
  /** What each of its pools can still promise, or null where the host does not say. */
  diskFreeMiB: Readonly<Record<string, number | null>>;
  /** Why it cannot use a pool that it should have. */
  poolFaults: Readonly<Record<string, string>>;
  /** With overcommit counted in. */
  cores: number;
  memoryMiB: number;
  freeCores: number;
  freeMiB: number;
  runs: number;
  apartKeys: readonly string[];
  /** Hosts with the same one listen on one address of one machine. Null if the host shares its ports with no other. */
  portSpace: string | null;
  /** Those that forwards have taken, here or on a host of the same `portSpace`, such as `8080/tcp`. */
  ports: readonly string[];
}>;

/** The kind of host that an instance needs, however full it is. */
export type Needs = Readonly<{
  project: string;
  driver: string;
  arch: string;
  role: string;
  labels: Labels;
  features: readonly string[];
  bridges: readonly string[];
  /** Null if any agent will do. */
  hardware: HardwareNeeds | null;
  /** What the guest's memory was made on, if it is to carry on rather than boot. */
  cpuPool: string | null;
  accelerator: string | null;
  processor: string | null;
}>;

export type Demand = Readonly<{
  needs: Needs;
  cores: number;
  memoryMiB: number;
  /** Each pool that it has disks in, and what it needs there beyond what is reserved for it already. */
  disks: readonly Readonly<{ storage: string; sizeMiB: number }>[];
  apartKey: string | null;
  /** The host ports that its forwards ask for. */
  ports: readonly string[];
  /** The `portSpace` where its present run has them, and will hand them on. */
  portsHeldIn: string | null;
  pinnedTo: string | null;
  /** The host that holds its local disks. */
  disksOn: string | null;
}>;

function spaceAfter(space: Room['diskFreeMiB'], disks: Demand['disks']): Room['diskFreeMiB'] {
  let left = space;
  for (const { storage, sizeMiB } of disks) {
    const freeMiB = sizeMiB > 0 ? left[storage] : null;
    if (typeof freeMiB === 'number') left = { ...left, [storage]: freeMiB - sizeMiB };
  }
  return left;
}

export const occupy = (room: Room, { cores, memoryMiB, apartKey, ports, disks }: Demand): Room => ({
  ...room,
  diskFreeMiB: spaceAfter(room.diskFreeMiB, disks),
  freeCores: room.freeCores - cores,
  freeMiB: room.freeMiB - memoryMiB,
  runs: room.runs + 1,
  apartKeys: apartKey === null ? room.apartKeys : [...room.apartKeys, apartKey],
  ports: ports.length === 0 ? room.ports : [...room.ports, ...ports],
});

/** What becomes of `room` when the demand is placed on `chosen`. */
export function afterPlacing(room: Room, demand: Demand, chosen: Room): Room {
  if (room === chosen) return occupy(room, demand);
  const sharesPorts = demand.ports.length > 0 && room.portSpace !== null && room.portSpace === chosen.portSpace;
  return sharesPorts ? { ...room, ports: [...room.ports, ...demand.ports] } : room;
}
