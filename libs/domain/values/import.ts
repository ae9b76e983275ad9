// A machine from another platform, on its way to becoming an instance.
import type { InstanceSpec } from '#libs/instance-fields';

export const MAX_IMPORT_FILES = 1000;

/** More than an instance can have, so that a machine with too many is refused in words. */
export const MAX_FOUND_PARTS = 64;
export const MAX_IMPORT_NOTES = 40;
export const MAX_NOTE_LENGTH = 400;

export const SOURCE_KINDS = ['ovf', 'libvirt', 'proxmox', 'vmx', 'disks'] as const;

export type ImportFile = Readonly<{ name: string; sizeBytes: number; sha256?: string }>;

export type ImportedHardware = Pick<
  InstanceSpec,
  'cores' | 'memoryMiB' | 'os' | 'firmware' | 'secureBoot' | 'tpm' | 'diskBus' | 'nicModel'
>;

/** What is asked for in place of what the files say. */
export type ImportWishes = Partial<ImportedHardware> &
  Readonly<{
    name?: string;
    pool?: string;
    host?: string;
    /** For each of the source's names for a network, the one to use. `*` stands for all others. */
    networks?: Readonly<Record<string, string>>;
    /** Plain files are raw disks, though nothing shows it. */
    format?: 'raw';
    /** Make a volume of the one disk, and no instance. */
    volume?: boolean;
    /** End once the plan is known, and make nothing. */
    pretend?: boolean;
  }>;

export type FoundNic = Readonly<{ mac?: string; network?: string; vlan?: number }>;

/** What a host has read in the files, or what a client expects it to. */
export type FoundMachine = Partial<ImportedHardware> &
  Readonly<{
    kind: (typeof SOURCE_KINDS)[number];
    name?: string;
    uuid?: string;
    nics: readonly FoundNic[];
    /** The first is the one that it boots from. */
    disks: readonly Readonly<{ label: string; sizeMiB: number }>[];
    notes: readonly string[];
  }>;

/** What an import makes. A volume has no `hardware`. */
export type ImportPlan = Readonly<{
  name: string;
  pool: string;
  /** Null if it gets a new one. */
  uuid: string | null;
  hardware: ImportedHardware | null;
  /** `mac` is null if it gets a new one. */
  nics: readonly Readonly<{ network: string; mac: string | null }>[];
  disks: readonly Readonly<{ name: string; from: string; sizeMiB: number }>[];
  /** What is changed, or not carried over. */
  notes: readonly string[];
}>;

export type ImportWork = Readonly<{
  files: readonly ImportFile[];
  /** The client's word for this version of the files. An upload goes on only with the same. */
  fingerprint: string | null;
  wishes: ImportWishes & Readonly<{ pool: string }>;
  /** The pool of folders that holds the files meanwhile, and what they count for there and against the quota. */
  staging: Readonly<{ pool: string; sizeMiB: number }>;
  /** The most that the files may unpack to. */
  maxMiB: number;
  /** Null until the host has read the files. */
  plan: ImportPlan | null;
}>;

/** What a host calls the staged files of this job. */
export const stagingIdOf = (job: string): string => `${job}-files`;
