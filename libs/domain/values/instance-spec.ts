import type { Labels } from '#libs/placement';

export const DRIVERS = ['qemu', 'sim'] as const;
export const STORAGES = ['local', 'shared'] as const;
export const PROTOCOLS = ['tcp', 'udp'] as const;
export const FIRMWARES = ['bios', 'uefi'] as const;

export const ROOT_DISK = 'root';
/** 16 TiB. */
export const MAX_DISK_MIB = 2 ** 24;

/** Marks an instance as made for units, and names the service that it was made for. */
export const SERVICE_LABEL = 'drover.service';

export type Firmware = (typeof FIRMWARES)[number];
export type Storage = (typeof STORAGES)[number];

/** A `hostPort` of null lets the host pick a free one for each run. */
export type Forward = Readonly<{ guestPort: number; hostPort: number | null; protocol: (typeof PROTOCOLS)[number] }>;
export type OpenForward = Forward & Readonly<{ hostPort: number; hostAddress: string }>;

export type Hints = Readonly<Record<string, string | number | boolean>>;

/** One that was imported starts as an overlay on the blob `digest`; any other starts blank. */
export type ExtraDisk = Readonly<{ name: string; sizeMiB: number; digest?: string }>;

export type Nic = Readonly<{ network: string; mac: string; address: string | null }>;

/** What the user asked for, with defaults filled in. */
export type InstanceSpec = Readonly<{
  name: string;
  cores: number;
  memoryMiB: number;
  driver: string;
  image: string | null;
  imageDigest: string | null;
  /** Null only where there is no image to tell the size by. */
  diskMiB: number | null;
  disks: readonly ExtraDisk[];
  storage: Storage;
  firmware: Firmware;
  /** The blob that its UEFI variables start from. Without one they start blank. */
  variablesDigest: string | null;
  /** A model, or `host`. Null leaves the choice to its first placement. */
  cpu: string | null;
  nics: readonly Nic[];
  forwards: readonly Forward[];
  sshKeys: readonly string[];
  priority: number;
  ha: boolean;
  autostart: boolean;
  retryBroken: boolean;
  protected: boolean;
  anyCpu: boolean;
  manual: boolean;
  role: string;
  host: string | null;
  hostLabels: Labels;
  apart: string | null;
  labels: Labels;
  hints: Hints;
}>;

export type InstanceRequest = Partial<Omit<InstanceSpec, 'imageDigest' | 'variablesDigest' | 'forwards' | 'nics'>> &
  Readonly<{
    name: string;
    count?: number;
    userData?: string;
    nics?: readonly Partial<Nic>[];
    forwards?: readonly (Partial<Forward> & Pick<Forward, 'guestPort'>)[];
  }>;

export const forwardsOf = (requests: InstanceRequest['forwards'] = []): Forward[] =>
  requests.map(({ guestPort, hostPort = null, protocol = 'tcp' }) => ({
    guestPort,
    hostPort: hostPort === 0 ? null : hostPort,
    protocol,
  }));

export const withoutInternalHints = (hints: Hints): Hints =>
  Object.fromEntries(Object.entries(hints).filter(([key]) => !key.startsWith('__')));

/** All that needs no look at the cluster. The image, the host and the NICs are filled in later. */
export const withDefaults = (request: InstanceRequest): InstanceSpec => ({
  name: request.name,
  cores: request.cores ?? 1,
  memoryMiB: request.memoryMiB ?? 256,
  driver: request.driver ?? 'qemu',
  image: null,
  imageDigest: null,
  diskMiB: request.diskMiB ?? null,
  disks: (request.disks ?? []).map(({ name, sizeMiB }) => ({ name, sizeMiB })),
  storage: request.storage ?? (request.ha ? 'shared' : 'local'),
  firmware: request.firmware ?? 'bios',
  variablesDigest: null,
  cpu: request.cpu ?? null,
  nics: [],
  forwards: forwardsOf(request.forwards),
  sshKeys: (request.sshKeys ?? []).map((key) => key.trim()),
  priority: request.priority ?? 0,
  ha: request.ha ?? false,
  autostart: request.autostart ?? true,
  retryBroken: request.retryBroken ?? true,
  protected: request.protected ?? false,
  anyCpu: request.anyCpu ?? false,
  manual: request.manual ?? false,
  role: request.role ?? 'vm',
  host: null,
  hostLabels: request.hostLabels ?? {},
  apart: request.apart ?? null,
  labels: request.labels ?? {},
  hints: withoutInternalHints(request.hints ?? {}),
});

export const digestsOf = ({
  imageDigest,
  variablesDigest,
  disks,
}: Pick<InstanceSpec, 'imageDigest' | 'variablesDigest' | 'disks'>): string[] =>
  [imageDigest, variablesDigest, ...disks.map(({ digest }) => digest)].filter((digest) => typeof digest === 'string');

/** What a group or a service makes its instances from. */
export type Template = Omit<InstanceRequest, 'name' | 'count' | 'diskMiB'> & Readonly<{ diskMiB?: number }>;
