// What hosts say of runs and jobs.
import type { Crash, Reboots } from '../basics/crash';
import type { Ejection } from './discs';
import type { HookReport } from './hook-report';
import type { FoundMachine } from './import';
import type { OpenForward } from './instance-spec';
import type { ChangeOutcome } from './live-change';

export const RUN_STATES = ['starting', 'running', 'paused', 'exited', 'failed', 'suspended'] as const;

/** The `reason` of a `failed` run that its host ended on its way down. That is no crash of the guest. */
export const HOST_SHUTTING_DOWN = 'its host was shutting down';

/** Where a migration's target listens. */
export type Endpoint = Readonly<{ address: string; port: number; diskPort: number | null }>;

/** A guest's memory on its way to a file or another host. Once `sent`, it executes here only if ordered to. */
export type Transfer = Readonly<{
  attempt: string;
  state: 'sending' | 'sent' | 'failed';
  percent?: number;
  reason?: string;
}>;

/** `lastGoodAt` is on the host's wall clock, and is null without an `error`, so that a good poll is no news. */
export type Poll = Readonly<{ status: string; error: string | null; lastGoodAt: number | null }>;

export const HEALTH_STATES = ['starting', 'healthy', 'failing', 'unhealthy'] as const;

/**
 * `care` is the id of the health policy that was applied. `starting` has never passed, `failing` has, and `unhealthy`
 * has failed for as long as it may.
 */
export type Health = Readonly<{ care: string; state: (typeof HEALTH_STATES)[number]; reason: string | null }>;

export type DrainOutcome = Readonly<{ attempt: string; error: string | null }>;

export type RunReport = Readonly<{
  run: string;
  state: (typeof RUN_STATES)[number];
  reason?: string;
  /** The guest executed before it ended, even if no report said `running`. */
  booted?: boolean;
  /** It is `starting`, and another process has the lock on its disk. Or it `failed`, as that wait was cut short. */
  awaitsLock?: boolean;
  /** Why it `failed`, if the guest itself gave that away. */
  crash?: Crash;
  reboots?: Reboots;
  addresses?: readonly string[];
  forwards?: readonly OpenForward[];
  poll?: Poll;
  listening?: Endpoint;
  received?: boolean;
  clients?: readonly string[];
  transfer?: Transfer;
  filled?: readonly string[];
  changed?: ChangeOutcome;
  ejected?: readonly Ejection[];
  health?: Health;
  drained?: DrainOutcome;
  hook?: HookReport;
}>;

/** How the freeze of a live guest's file systems for a snapshot went. `failure` is null if they were frozen. */
export type Freeze = Readonly<{ failure: string | null }>;

/** A job that has ended. A capture names a blob for each of its disks, in their order. */
export type JobReport = Readonly<{
  job: string;
  error: string | null;
  digests: readonly string[];
  freeze?: Freeze;
  snapshots?: readonly SnapshotSize[];
  /** An import has ended its first step, and no more. */
  found?: FoundMachine;
}>;

export type SnapshotSize = Readonly<{ tag: string; sizeMiB: number }>;

export const endsRun = ({ state }: Pick<RunReport, 'state'>): boolean =>
  state === 'exited' || state === 'failed' || state === 'suspended';
