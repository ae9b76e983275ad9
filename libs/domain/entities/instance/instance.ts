import type { MachineValues } from '#libs/instance-fields';
import type { Stamp } from '../../basics/entity';
import type { ReasonFields, WordedReason } from '../../basics/reason';
import type { Hardware } from '../../values/hardware';
import type { Identity } from '../../values/identity';
import type { InstanceSpec, OpenForward, Storage } from '../../values/instance-spec';
import type { HostJobKind } from '../../values/job-kind';
import type { LiveChange, LiveField } from '../../values/live-change';
import type { Endpoint, Health, Poll } from '../../values/run-report';
import type { Memory, Snapshot } from '../../values/snapshot';
import type { HostFile } from '../../values/stored-file';

export const INSTANCE_STATES = [
  'pending',
  'starting',
  'resuming',
  'held',
  'running',
  'pausing',
  'paused',
  'unpausing',
  'migrating',
  'suspending',
  'suspended',
  'stopping',
  'stopped',
  'orphaned',
  'broken',
  'destroying',
  'destroyed',
] as const;
export type InstanceState = (typeof INSTANCE_STATES)[number];

/**
 * One process of an instance on one host. It holds room there until it is seen to end, or is fenced. Many events store
 * a whole run, so what few runs ever have is optional.
 */
export type Run = Readonly<{
  id: string;
  host: string;
  want: 'running' | 'paused' | 'suspended' | 'shutdown' | 'gone';
  /** It is held by a lease: it was placed with `ha`, on a host that can be fenced. A later change of `ha` has no effect. */
  guarded: boolean;
  /** The log's position just before the host's first report of it was logged. */
  reportedAfter: number | null;
  /** When the guest began to execute, here or on a host that it has migrated from. */
  runningSince: number | null;
  /** The deadline that it missed. */
  overdue: 'start' | 'shutdown' | null;
  forwards: readonly OpenForward[];
  addresses: readonly string[];
  poll?: Poll;
  /** Since when its host has waited to start it, as another process has the lock on its disk. */
  lockedOutSince?: number;
  /** Its host reports it paused. There is a `reason` if nobody ordered that. */
  paused?: Readonly<{ reason: string | null }>;
  /** The switch-over is logged, and its host has yet to report it running. */
  arriving?: true;
  /** The Ceph clients through which it has disks open. */
  clients?: readonly string[];
  /** The host that it migrated from. */
  cameFrom?: string;
  /** The latest attempt to suspend it. From then on its host may have a file of its memory. */
  saveAttempt?: string;
  /** How often its guest has crashed and booted again, within this run. */
  reboots?: number;
  /** What its group's checks last found. */
  health?: Health;
  /** Its flavor's drain, which began at the position `since`. */
  draining?: Readonly<{ attempt: string; since: number; done?: true; error?: string }>;
  /** Why its host cannot expose its ports as ordered. */
  gateFault?: string;
  /** Why the last thing that was asked of it failed. */
  setback?: WordedReason;
  /** What its host is changing in it just now. */
  change?: LiveChange;
  /** Why it could not be given what is wanted of these fields. It is tried again when one is asked for again. */
  failedChanges?: Readonly<Partial<Record<LiveField, string>>>;
  /** Why it is being stopped, if its owner did not ask. */
  stoppedFor?: WordedReason;
  /** The targets of a drain's migrations that failed. `drain` is where in the log that drain began. */
  evacuations?: Readonly<{ drain: number; failedOn: readonly string[]; cancelled: boolean }>;
}>;

/** A length of time, not a moment: the monitor counts it on a clock that cannot jump. */
export type Deadline = Readonly<{
  kind: 'start' | 'shutdown' | 'back-off' | 'pause' | 'unpause' | 'suspend' | 'migration';
  ms: number;
  /** The log's position when it was set, which tells it from a later one. */
  setAfter: number;
}>;

export type Migration = Readonly<{
  /** It holds room from the start, and executes only after the switch-over. */
  target: Run;
  phase: 'queued' | 'preparing' | 'sending';
  /** The pool that its root disk ends up in, or null if no disk is copied. Each volume says where its own copy goes. */
  copyTo: Storage | null;
  /** The drain that asked for it, by where in the log that began. */
  drain: number | null;
  endpoint: Endpoint | null;
  /** The source has stopped for good, and the target has it all. The switch-over needs both. */
  sent: boolean;
  received: boolean;
}>;

/** The end of a migration that lost. It never executes, but holds room until it is seen to end, and its files go then. */
export type LeftoverRun = Readonly<{
  id: string;
  host: string;
  guarded: boolean;
  cores: number;
  memoryMiB: number;
  files: readonly HostFile[];
  /** It was a migration's target where a restored log ends, so the switch-over may be among the lost events. */
  mayHaveWon?: true;
}>;

/** The job that has an instance's disks. There is one at a time, and the instance is not placed meanwhile. */
export type JobMark = Readonly<{ id: string; kind: HostJobKind; host: string }>;

/** What 0.1.0 kept in an instance of its disks, and of a job. An upgraded log turns that into entities as it opens. */
export type UnconvertedDisks = Partial<
  Readonly<{
    visited: readonly string[];
    /** What its disks' ids start with, if not its own id. */
    volume: string | null;
    /** How many of its disks, counting from the root, had been made. */
    madeDisks: number;
    /** The extra disks that it had from its predecessor, and what their ids start with. */
    inherited: Readonly<{ volume: string; disks: readonly string[] }> | null;
    job: Readonly<{ disks: readonly string[]; snapshot: Snapshot | null; deadline: object | null }> | null;
  }>
>;

/** Its tag, which outlasts a group that is freed. `hash` says what it was made from, if that is known. */
export type Membership = Readonly<{
  group: string;
  hash: string | null;
  logicalId: string | null;
  sequence: number;
  /** An operator chose it to go. */
  dismissed?: true;
}>;

/** What the world is told of where an instance stands. */
export type Condition = ReasonFields & Readonly<{ state: InstanceState; meter: 'on' | 'orphaned' | 'off' }>;

export type DiskSizes = Pick<InstanceSpec, 'diskMiB' | 'disks'>;

/** The book-keeping behind that. */
export type InstanceStatus = Readonly<{
  goal: 'running' | 'suspended' | 'stopped' | 'destroyed';
  run: Run | null;
  deadline: Deadline | null;
  /** A host for each start that has failed since it last ran. */
  failedOn: readonly string[];
  /** Crashes in close succession. */
  crashes: number;
  /** Where it last executed, or where its local disks have been moved since. */
  home: string | null;
  unconverted: UnconvertedDisks | null;
  memory: Memory | null;
  /** The CPU pool of the host that it is failing over from, until it has booted again. */
  cpuPool: string | null;
  /** What its latest boot applied, or what it had before it was exported. */
  hardware: Hardware | null;
  /** What its run or its saved memory has, in the fields where that is not what `spec` wants. */
  applied: MachineValues | null;
  /** The CPU model that was fixed for it, as its request names none. */
  defaultCpu: string | null;
  /** That of the instance which it was exported from. Without one, its identity follows from its id. */
  identity: Identity | null;
  migration: Migration | null;
  remnants: readonly LeftoverRun[];
  snapshots: readonly Snapshot[];
  /** When its schedule was set, or last took a snapshot. */
  scheduledAt: number | null;
  job: JobMark | null;
  member: Membership | null;
  /** When it is destroyed, its disks are deleted at once. */
  skipsTrash?: true;
  /** The host that reported it other than after a restore, on whose word alone the digests in its spec rest. */
  claimedBy?: string;
}>;

/** A migration's key lasts as long as the migration. `qmpArguments` are for the record alone. */
export type InstanceSecrets = Readonly<{ userData?: string; migrationKey?: string; qmpArguments?: object }>;

export type Instance = Stamp &
  Condition &
  InstanceStatus &
  /** `userId` is known from its first event after 0.1.0. */
  Readonly<{ project: string; user: string; userId?: string; spec: InstanceSpec; secrets: InstanceSecrets }>;

/** It wants a host, and has no back-off to sit out and no work on its disks. */
export const awaitsHost = ({ state, spec, deadline, job }: Instance): boolean =>
  (state === 'pending' || (state === 'broken' && spec.retryBroken)) && deadline === null && job === null;

export const isEnding = ({ want }: Run): boolean => want === 'shutdown' || want === 'gone';

/** Its flavor's drain, if that is under way or has succeeded. */
export const unfailedDrainOf = (run: Run | null): Run['draining'] =>
  run?.draining?.error === undefined ? run?.draining : undefined;

/** Its flavor's drain, if that has no outcome yet. */
export const openDrainOf = (run: Run | null): Run['draining'] =>
  run?.draining?.done ? undefined : unfailedDrainOf(run);

/** Every host that has a run or a job of it. */
export const hostsOf = ({ run, migration, remnants, job }: Instance): string[] =>
  [run, migration?.target, job, ...remnants].filter((each) => !!each).map(({ host }) => host);
