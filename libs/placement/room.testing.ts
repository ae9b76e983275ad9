import type { Demand, Needs, Room } from './room';

export const room = (given: Partial<Room> = {}): Room => ({
  name: 'h1',
  order: 1,
  state: 'up',
  cordoned: false,
  drivers: ['qemu'],
  arch: 'amd64',
  roles: ['*'],
  projects: null,
  labels: {},
  features: [],
  fencingFault: null,
  bridges: [],
  cpuPool: null,
  accelerator: null,
  hardware: null,
  diskFreeMiB: { local: null, shared: null },
  cores: 8,
  memoryMiB: 8192,
  freeCores: 8,
  freeMiB: 8192,
  runs: 0,
  apartKeys: [],
  ...given,
});

export type Wanted = Partial<Omit<Demand, 'needs'>> & { needs?: Partial<Needs> };

export const demand = ({ needs, ...given }: Wanted = {}): Demand => ({
  needs: {
    project: 'default',
    driver: 'qemu',
    arch: 'amd64',
    role: 'vm',
    labels: {},
    features: [],
    bridges: [],
    cpuPool: null,
    accelerator: null,
    processor: null,
    hardware: null,
    ...needs,
  },
  newDisks: { storage: 'local', sizeMiB: 0 },
  cores: 1,
  memoryMiB: 1024,
  apartKey: null,
  pinnedTo: null,
  disksOn: null,
  ...given,
});
