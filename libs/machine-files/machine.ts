import type { DiskSource } from '#libs/disk-image';
import type { Machine } from '#libs/machine-description';
import type { Checksum } from './checksums';

/** Plain JSON. The disks are in boot order, and one with no `source` is blank. */
export type OpenedMachine = Omit<Machine, 'disks'> &
  Readonly<{
    disks: readonly Readonly<{ label: string; sizeBytes: number; source?: DiskSource | undefined }>[];
    checksums: readonly Checksum[];
  }>;
