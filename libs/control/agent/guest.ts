import type {
  ChangeOutcome,
  Crash,
  Ejection,
  Endpoint,
  OpenForward,
  Poll,
  Preferences,
  Reboots,
  Transfer,
} from '#libs/domain';
import type { RunSpec } from '../protocol';

export type { Endpoint, OpenForward, Transfer };

export type Run = Readonly<{ run: string; instance: string; spec: RunSpec; preferences?: Preferences | undefined }>;

/** The Ceph clients through which a run has disks open. */
type Clients = readonly string[];

/** What a driver sees of one run. */
export type GuestStatus =
  /**
   * A migration's target says where it listens, then that it has `received` the whole guest and could execute. Any
   * other run `awaitsLock` while another process has the lock on its disk.
   */
  | Readonly<{ state: 'starting'; listening?: Endpoint; received?: boolean; awaitsLock?: true; clients?: Clients }>
  /**
   * A guest that is stopped for a transfer still counts as `running`. `reason` is for a pause that nobody ordered.
   * `transfer` is about the latest `save` or `send`, for as long as that is ordered. It has a `spec` once that
   * has changed. `filled` names the disks that were `behind`, and now stand alone.
   */
  | Readonly<{
      state: 'running' | 'paused';
      forwards: readonly OpenForward[];
      reason?: string;
      transfer?: Transfer;
      filled?: readonly string[];
      /** How the latest live change ended. */
      changed?: ChangeOutcome;
      reboots?: Reboots;
      ejected?: readonly Ejection[];
      clients?: Clients;
      spec?: RunSpec;
    }>
  /** It powered off, or was killed on orders. */
  | Readonly<{ state: 'exited'; booted?: boolean }>
  /** Its memory is whole on disk, and its process is gone. */
  | Readonly<{ state: 'suspended' }>
  /** `booted` says that the guest executed, and so may have written to its disks. With `awaitsLock`, only that wait was cut short. */
  | Readonly<{ state: 'failed'; reason: string; booted: boolean; awaitsLock?: true; crash?: Crash }>;

/** What the poller has learnt of a guest. `addresses` is left out until a poll has worked. */
export type PollReport = Poll & Readonly<{ addresses?: readonly string[] }>;
