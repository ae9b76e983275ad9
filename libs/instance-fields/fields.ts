// A new field takes a line in `InstanceSpec` and one in `FIELDS`. The developer guide's "Add a field" has the rest.
import type { Labels } from '#libs/placement';
import type { Field } from './traits';

export const DRIVERS = ['qemu', 'sim'] as const;

export const PROTOCOLS = ['tcp', 'udp'] as const;
export const FIRMWARES = ['bios', 'uefi'] as const;
export const SYSTEMS = ['linux', 'windows', 'other'] as const;
export const BOOT_DEVICES = ['disk', 'cdrom', 'network'] as const;
export const DISK_BUSES = ['virtio', 'scsi', 'sata'] as const;
export const NIC_MODELS = ['virtio', 'e1000e'] as const;

export type Firmware = (typeof FIRMWARES)[number];
export type System = (typeof SYSTEMS)[number];
export type BootDevice = (typeof BOOT_DEVICES)[number];
export type DiskBus = (typeof DISK_BUSES)[number];
export type NicModel = (typeof NIC_MODELS)[number];
/** The name of a pool. */
export type Storage = string;

/** A `hostPort` of null lets the host pick a free one for each run. */
export type Forward = Readonly<{ guestPort: number; hostPort: number | null; protocol: (typeof PROTOCOLS)[number] }>;

export type Hints = Readonly<Record<string, string | number | boolean>>;

/** One that has an `image`, or was imported, starts as an overlay on the blob `digest`. Any other starts blank. */
export type ExtraDisk = Readonly<{ name: string; sizeMiB: number; image?: string; digest?: string }>;

export const MAX_CDROMS = 4;

/** A disc in a drive. One that was put in by a change has an `insertion`, which tells it from the same disc put in again. */
export type Medium = Readonly<{ image: string; digest: string; insertion?: string }>;

/** An entry for each drive. An empty one is null. */
export type Cdroms = readonly (Medium | null)[];

export type Nic = Readonly<{ network: string; mac: string; address: string | null }>;

/** What the user asked for, with defaults filled in. All of it is public within its project: secrets go elsewhere. */
export type InstanceSpec = Readonly<{
  name: string;
  cores: number;
  memoryMiB: number;
  /** How far it can grow while it runs. Null leaves that to each boot. */
  maxCores: number | null;
  maxMemoryMiB: number | null;
  os: System;
  /** The time zone that its hardware clock keeps. Null is UTC, or for Windows that of its first host. */
  clockZone: string | null;
  driver: string;
  image: string | null;
  imageDigest: string | null;
  /** Null only where there is no image to tell the size by. */
  diskMiB: number | null;
  disks: readonly ExtraDisk[];
  storage: Storage;
  diskBus: DiskBus;
  cdroms: Cdroms;
  bootOrder: readonly BootDevice[];
  cloudInit: boolean;
  firmware: Firmware;
  secureBoot: boolean;
  tpm: boolean;
  /** The blob that its UEFI variables start from. Without one they start blank. */
  variablesDigest: string | null;
  /** The blob that its TPM starts from, which an import brings. Without one the TPM starts blank. */
  tpmDigest: string | null;
  /** A model, or `host`. Null leaves the choice to its first placement. */
  cpu: string | null;
  nics: readonly Nic[];
  nicModel: NicModel;
  forwards: readonly Forward[];
  sshKeys: readonly string[];
  priority: number;
  ha: boolean;
  autostart: boolean;
  retryBroken: boolean;
  protected: boolean;
  anyCpu: boolean;
  manual: boolean;
  /** In cron's notation, read in `snapshotZone`. */
  snapshotSchedule: string | null;
  snapshotZone: string;
  snapshotKeep: number;
  role: string;
  host: string | null;
  hostLabels: Labels;
  apart: string | null;
  labels: Labels;
  hints: Hints;
}>;

/** What a guest is started with. */
const HARDWARE = { changes: 'next-boot', sentIn: 'spec' } as const;
/** Its volumes. */
const DISKS = { changes: 'stopped', sentIn: 'custom' } as const;
/** What its disks and its seed are first made from. */
const ORIGIN = { changes: 'unbuilt', sentIn: 'custom' } as const;
/** What its host is chosen by. */
const PLACEMENT = { changes: 'no-run', sentIn: 'preferences' } as const;
/** How the cluster treats it. */
const POLICY = { changes: 'any-time', sentIn: 'preferences' } as const;

export const FIELDS = {
  name: { changes: 'never', sentIn: 'spec', perMember: true, kind: 'custom', default: '' },
  cores: { ...HARDWARE, kind: 'count', default: 1, defaultHelp: '1; 2 with --os windows', help: 'Virtual cores' },
  memoryMiB: {
    ...HARDWARE,
    kind: 'size',
    default: 256,
    defaultHelp: '256M; 4G with --os windows',
    help: 'Memory, such as 512M or 2G',
  },
  maxCores: { ...HARDWARE, kind: 'count', default: null, help: 'The most cores that it can be given while it runs' },
  maxMemoryMiB: {
    ...HARDWARE,
    kind: 'size',
    default: null,
    help: 'The most memory that it can be given while it runs',
  },
  os: { ...HARDWARE, kind: SYSTEMS, default: 'linux', label: 'OS', help: 'What it runs, which picks its hardware' },
  clockZone: {
    ...HARDWARE,
    kind: 'text',
    default: null,
    defaultHelp: "UTC; its first host's with --os windows",
    help: 'The time zone that its hardware clock keeps',
  },
  driver: { ...ORIGIN, sentIn: 'spec', kind: 'text', default: 'qemu', help: 'qemu, or sim to boot nothing' },
  image: { ...ORIGIN, kind: 'custom', default: null },
  imageDigest: { ...ORIGIN, kind: 'custom', default: null },
  diskMiB: {
    ...DISKS,
    kind: 'size',
    default: null,
    defaultHelp: "its image's size",
    help: 'Size of the root disk, such as 20G. Once made, it only grows',
  },
  disks: { ...DISKS, kind: 'custom', default: [] },
  storage: {
    ...ORIGIN,
    kind: 'text',
    default: 'local',
    defaultHelp: 'local; shared with --ha',
    help: 'The pool for its disks',
  },
  diskBus: { ...HARDWARE, kind: DISK_BUSES, default: 'virtio', defaultHelp: 'by --os', help: 'The bus of its disks' },
  bootOrder: { ...HARDWARE, kind: { listOf: BOOT_DEVICES }, default: ['disk', 'cdrom'], help: 'What to boot from' },
  firmware: { ...HARDWARE, kind: FIRMWARES, default: 'bios', defaultHelp: "its image's", help: 'Firmware' },
  cdroms: { ...HARDWARE, sentIn: 'custom', kind: 'custom', default: [] },
  cloudInit: { ...HARDWARE, kind: 'flag', default: true, help: 'Give it the small disk that cloud-init reads' },
  secureBoot: { ...HARDWARE, kind: 'flag', default: false, help: 'Boot just signed systems, with UEFI' },
  tpm: { ...HARDWARE, kind: 'flag', default: false, help: 'Give it a TPM 2.0, with UEFI' },
  variablesDigest: { changes: 'never', sentIn: 'custom', kind: 'custom', default: null },
  tpmDigest: { changes: 'never', sentIn: 'custom', kind: 'custom', default: null },
  cpu: {
    ...HARDWARE,
    sentIn: 'preferences',
    kind: 'text',
    default: null,
    defaultHelp: 'the best that its CPU pool offers',
    help: 'A CPU model, or host',
  },
  nics: { ...HARDWARE, sentIn: 'custom', perMember: true, kind: 'custom', default: [] },
  nicModel: {
    ...HARDWARE,
    kind: NIC_MODELS,
    default: 'virtio',
    defaultHelp: 'by --os',
    label: 'NIC model',
    help: 'The model of its NICs',
  },
  forwards: { ...HARDWARE, kind: 'custom', default: [] },
  sshKeys: { ...ORIGIN, kind: 'custom', default: [] },
  priority: { ...POLICY, kind: 'integer', default: 0, help: 'A higher priority is placed sooner' },
  ha: { ...POLICY, sentIn: 'custom', kind: 'flag', default: false, help: 'Restart it elsewhere if its host dies' },
  autostart: { ...POLICY, kind: 'flag', default: true, help: "Start it again after a crash or its host's reboot" },
  retryBroken: { ...POLICY, kind: 'flag', default: true, help: 'Try a failover again when room appears' },
  protected: { ...POLICY, perMember: true, kind: 'flag', default: false, help: 'Refuse to destroy or revert it' },
  snapshotSchedule: { ...POLICY, kind: 'text', default: null, help: "When to take snapshots, such as '0 3 * * *'" },
  snapshotZone: { ...POLICY, kind: 'text', default: 'UTC', help: 'The time zone of that schedule' },
  snapshotKeep: { ...POLICY, kind: 'count', default: 7, help: 'How many scheduled snapshots to keep' },
  anyCpu: { ...POLICY, kind: 'flag', default: false, help: 'Let a failover leave the CPU pool' },
  manual: { ...PLACEMENT, kind: 'flag', default: false, help: 'Never ask the guest for its addresses and status' },
  role: { ...PLACEMENT, kind: 'text', default: 'vm', help: 'Run only on hosts that take this role' },
  host: { ...PLACEMENT, kind: 'custom', default: null },
  hostLabels: { ...PLACEMENT, kind: 'custom', default: {} },
  apart: { ...PLACEMENT, kind: 'text', default: null, help: 'Never share a host with an instance that has this key' },
  labels: { ...POLICY, kind: 'custom', default: {} },
  hints: { ...PLACEMENT, kind: 'custom', default: {} },
} as const satisfies { [Name in keyof InstanceSpec]: Field<InstanceSpec[Name]> };
