import type { Labels } from '#libs/placement';
import type { Stamp } from '../entity';

export const INSTANCE_STATES = [
  'pending',
  'starting',
  'held',
  'running',
  'stopping',
  'stopped',
  'orphaned',
  'destroying',
  'destroyed',
] as const;
export type InstanceState = (typeof INSTANCE_STATES)[number];

export const DRIVERS = ['qemu', 'sim'] as const;
export const STORAGES = ['local', 'shared'] as const;
export const PROTOCOLS = ['tcp', 'udp'] as const;

/** A `hostPort` of null lets the host pick a free one for each run. */
export type Forward = Readonly<{ guestPort: number; hostPort: number | null; protocol: (typeof PROTOCOLS)[number] }>;
export type OpenForward = Forward & Readonly<{ hostPort: number; hostAddress: string }>;

export type Hints = Readonly<Record<string, string | number | boolean>>;

/** What the user asked for, with defaults filled in. */
export type InstanceSpec = Readonly<{
  name: string;
  cores: number;
  memoryMiB: number;
  driver: string;
  image: string | null;
  imageDigest: string | null;
  priority: number;
  ha: boolean;
  autostart: boolean;
  retryBroken: boolean;
  protected: boolean;
  anyCpu: boolean;
  role: string;
  host: string | null;
  hostLabels: Labels;
  apart: string | null;
  labels: Labels;
  storage: (typeof STORAGES)[number];
  forwards: readonly Forward[];
  hints: Hints;
}>;

/** One process of an instance on one host. It holds room there until it is seen to end, or is fenced. */
export type Run = Readonly<{
  id: string;
  host: string;
  want: 'running' | 'shutdown' | 'gone';
  /** It was placed with `ha`, and so on a host that can be fenced. A later change of `ha` leaves it as it is. */
  guarded: boolean;
  /** The log's position just before the host's earliest report of it was logged. */
  reportedAfter: number | null;
  runningSince: number | null;
  /** The deadline that it missed. */
  overdue: 'start' | 'shutdown' | null;
  forwards: readonly OpenForward[];
  addresses: readonly string[];
}>;

/** A length of time, not a moment: the monitor counts it on a clock that cannot jump. */
export type Deadline = Readonly<{
  kind: 'start' | 'shutdown' | 'back-off';
  ms: number;
  /** The log's position when it was set, which tells it from a later one. */
  setAfter: number;
}>;

/** What the world is told of where an instance stands. */
export type Condition = Readonly<{ state: InstanceState; reason: string | null; meter: 'on' | 'orphaned' | 'off' }>;

/** The book-keeping behind that. */
export type InstanceStatus = Readonly<{
  goal: 'running' | 'stopped' | 'destroyed';
  run: Run | null;
  deadline: Deadline | null;
  /** A host for each start that has failed since it last ran. */
  failedOn: readonly string[];
  /** Crashes in close succession. */
  crashes: number;
  /** Where it last executed, which is where its local disks are. */
  home: string | null;
  /** Every host that may have made a disk for it. */
  visited: readonly string[];
}>;

export type InstanceSecrets = Readonly<{ userData?: string }>;

export type Instance = Stamp &
  Condition &
  InstanceStatus &
  Readonly<{ project: string; user: string; spec: InstanceSpec; secrets: InstanceSecrets }>;

export const rootDiskOf = ({ id }: Pick<Instance, 'id'>): string => `${id}-root`;

/** Pending, and not sitting out a back-off. */
export const awaitsHost = ({ state, deadline }: Instance): boolean => state === 'pending' && deadline === null;
