import type { OpenForward } from '#libs/domain';
import type { RunSpec } from '../protocol/orders';

export type Run = Readonly<{ run: string; instance: string; spec: RunSpec }>;

export type { OpenForward };

/** What a driver sees of one run. */
export type GuestStatus =
  | Readonly<{ state: 'starting' }>
  | Readonly<{ state: 'running'; forwards: readonly OpenForward[] }>
  /** It powered off, or was killed on orders. */
  | Readonly<{ state: 'exited' }>
  /** `booted` says that the guest executed, and so may have written to its disks. */
  | Readonly<{ state: 'failed'; reason: string; booted: boolean }>;
