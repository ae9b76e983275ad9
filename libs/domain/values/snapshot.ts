// What is kept of a guest at one instant.
import type { MachineValues } from '#libs/instance-fields';
import type { Hardware } from './hardware';
import type { Freeze } from './run-report';

/** What kind of host can carry on from a guest's memory. */
export type MemoryOrigin = Readonly<{
  cpuPool: string | null;
  accelerator: string | null;
  /** The host's, if the guest saw that and not a model. */
  processor?: string;
}>;

/** A guest's saved memory. It lies in the pool of its root disk. */
export type Memory = MemoryOrigin & Readonly<{ id: string; host: string }>;

/**
 * `machine` is a fingerprint of all that the guest saw. Its memory fits no other. `applied` is where that was not what its
 * spec wanted.
 */
export type SnapshotMemory = MemoryOrigin &
  Readonly<{ sizeMiB: number; hardware: Hardware | null; machine: string; applied?: MachineValues }> &
  /** The discs that the guest had, if it had a drive. They are no part of `machine`, and come back with the memory. */
  Partial<Pick<MachineValues, 'cdroms'>>;

/** `tag` names it in the disks, so that no user's text has to. One of a stopped instance has no `freeze`. */
export type Snapshot = Readonly<{
  name: string;
  tag: string;
  disks: readonly string[];
  createdAt: number;
  freeze?: Freeze;
  /** What its disks hold that the snapshot before does not. An agent of 0.1.0 does not say. */
  sizeMiB?: number;
  memory?: SnapshotMemory;
  /** The instance's schedule took it, and deletes it in its turn. */
  scheduled?: true;
}>;

export const sizeOfSnapshot = ({ sizeMiB = 0, memory }: Snapshot): number => sizeMiB + (memory?.sizeMiB ?? 0);
