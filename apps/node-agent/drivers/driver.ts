import type {
  DesiredState,
  DiskExport,
  DiskRef,
  Feed,
  FoundDisk,
  GuestStatus,
  JobOrder,
  OpenStreamAnswer,
  Orders,
  PoolReport,
  Progress,
  Run,
  StateFiles,
  StreamPurpose,
} from '#libs/control';
import type { Check, HardwareOffer, JobReport, Preferences } from '#libs/domain';
import type { ExecResult, Script } from '../guest-channel';
import type { DiskPage, OffersAt } from '../storage';

export type StatusListener = (run: string, status: GuestStatus) => void;

/** What a host has to offer that can change while its agent runs. Space that is left out has no limit. */
export type Survey = Readonly<{
  features: readonly string[];
  bridges: readonly string[];
  diskFreeMiB?: number;
  sharedFreeMiB?: number;
  /** Why it cannot use its shared storage just now. */
  storageFault?: string | undefined;
  /** Without them it has every pool. */
  pools?: readonly PoolReport[];
  offersAt?: OffersAt | undefined;
}>;

/** `agentStarted` says that the guest agent answered, and not only a DHCP lease. */
export type PollAnswer = Readonly<{ status: string; addresses: readonly string[]; agentStarted: boolean }>;

/** The digests that a capture uploaded, how the freeze for a live snapshot went, and the snapshots that are left. */
export type JobResult = Pick<JobReport, 'digests' | 'freeze' | 'snapshots' | 'found'>;

export type ExportRequest = Readonly<{
  job: string;
  attempt: string;
  since?: Readonly<Record<string, string>> | undefined;
  files?: StateFiles | undefined;
}>;

/** Reaches the `backup` and `restore` jobs that `runJob` was given. */
export interface Exports {
  /** Takes a newer order for a job. */
  update(order: JobOrder): void;
  /** Waits a few seconds for the job and for its export, and then gives null. */
  open(request: ExportRequest): Promise<DiskExport | null>;
  /** Rejects with the cause if the attempt's export is gone or broken. */
  noteProgress(job: string, attempt: string, progress: Progress): Promise<void>;
}

/**
 * Runs guests on one host. `start` and `steer` return at once and never throw: their outcome arrives at the listener.
 * Whatever rejects does so with a `Failure` that the user can read.
 */
export interface Driver {
  readonly name: string;
  /** How guests execute here. */
  readonly accelerator: 'kvm' | 'emulated' | 'simulated';
  /** What it can build. A driver that boots nothing has none. */
  readonly hardware?: HardwareOffer;
  /** The IPv4 address at which its guests' forwards are reached. */
  readonly forwardAddress?: string | undefined;
  /** A driver whose guests have no disks has none. */
  readonly exports?: Exports;

  /** Finds every run that an earlier agent left, ended ones too, and tells the listener of later changes. */
  open(listener: StatusListener): Promise<readonly (Run & { status: GuestStatus })[]>;
  /** Lets go of the guests, which run on. */
  close(): Promise<void>;
  survey(): Promise<Survey>;
  /** Takes up the pools and offers of new orders, ahead of the rest. Says whether a survey has news, and never rejects. */
  provide?(orders: Pick<Orders, 'pools' | 'offers'>): Promise<boolean>;

  /** It is called at most once for a run, and `steer` follows at once. */
  start(run: Run): void;
  /**
   * Says what is wanted of a live run from now on, each time that changes. A run that `open` found is left as it is,
   * paused or not, until this is called for it.
   */
  steer(run: string, desired: DesiredState): void;
  /** The host is going down: ends every guest, and any that is started later. Gives how many there were. */
  powerOff?(graceMs: number): Promise<number>;
  /** Stores these with a live run, for `open` to find. */
  keep?(run: string, preferences: Preferences): void;
  /** The control plane has just been heard from. */
  hearOrders?(): void;
  /** Drops the record of an ended run. Its disks stay. */
  forget(run: string): Promise<void>;
  /** Deletes a disk or a memory file, if it is here. Rejects while it is in use. */
  purge(disk: string): Promise<void>;
  /** In order of id, a page at a time. */
  listDisks(storage: string, after?: string): Promise<DiskPage>;
  /** Leaves out those that do not exist. */
  describeDisks(disks: readonly DiskRef[]): Promise<FoundDisk[]>;
  /** If it fails or is aborted, the disks are as they were. */
  runJob(job: JobOrder, signal: AbortSignal): Promise<JobResult>;
  /** Lets a backup-worker serve a disk that is `behind`. Gives null if no run here has that disk to fill. */
  openFeed?(run: string, disk: string, files: StateFiles): Promise<Feed | null>;
  /** How far each run or job is with work whose length depends on data. */
  progress?(): (Progress & { id: string })[];

  /** Gives null if this driver cannot ask guests at all. */
  poll(run: string, timeoutMs: number): Promise<PollAnswer | null>;
  /** Waits for a booting guest, within `timeoutMs`. */
  exec(run: string, command: readonly string[], timeoutMs: number): Promise<ExecResult>;
  /** As `exec`, and cheaper for the guest, since the script is trusted to print little. */
  runScript(run: string, script: Script, timeoutMs: number): Promise<ExecResult>;
  /**
   * Rejects if it does not pass in time. The reason goes in the log, so it is the same for the same fault, and quotes
   * nothing.
   */
  check(run: string, check: Check, timeoutMs: number): Promise<void>;
  monitor(run: string, execute: string, args: Readonly<Record<string, unknown>>): Promise<unknown>;
  /** The newest serial output of the runs that booted from this root disk. */
  consoleLog(disk: string): Promise<Buffer>;
  /** Says where a gateway may dial for a stream of bytes. With `near`, that is on a network of one of those addresses. */
  openStream(purpose: StreamPurpose, near?: readonly string[]): Promise<OpenStreamAnswer>;
}
