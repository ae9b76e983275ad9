// What the services say to each other.
import type { ClockMark, Command, Precondition, Refusal, Uptime } from '#libs/domain';
import type { Progress } from './protocol';

export type Submission = Readonly<{
  command: Command;
  actor: string;
  /** `key` is already scoped to its caller, and `hash` stands for the request that it was used with. */
  retry?: Readonly<{ key: string; hash: string }>;
  precondition?: Precondition;
  /** Which of the manager's queues it joins. The monitors' goes first, then the services', then the API's, which is the default. */
  lane?: 'monitor' | 'services';
}>;

/** `position` is where the log stood once the command was done, or was refused. */
export type Reply = Readonly<
  | { outcome: 'done'; position: number; subjects: readonly string[]; repeated?: true }
  | { outcome: 'refused'; position: number; refusal: Refusal }
  | { outcome: 'crashed'; detail: string }
  /** If `busy`, the manager had no room for it. If `late`, its time had run out. Neither was decided. */
  | { outcome: 'unknown'; detail: string; busy?: true; late?: true }
>;

/** `until` is when its sender stops waiting, by the manager's own uptime. Without it, only the clock is answered. */
export type Delivery = Readonly<{ submissions: readonly Submission[]; until: Uptime | null }>;

/** The manager's wall clock, and the log's time at the same moment. */
export type ClockReading = Readonly<{ wallMs: number; mark: ClockMark }>;

export type DeliveryAnswer = Readonly<{ replies: readonly Reply[]; clock: ClockReading }>;

/** A monitor that can hear announces its `Liveness` on every change, and at least this often. */
export const LIVENESS_PERIOD_MS = 1000;

/** What a monitor knows that the log does not. */
export type Liveness = Readonly<{
  overdue: readonly string[];
  /** Hosts that a second agent claims too. */
  contested: readonly string[];
  /** What the fence of each host that is down waits for. */
  fences: Readonly<Record<string, string>>;
  /** Why this monitor could write no mark, if that is so. */
  storageFault: string | null;
  /** How much of each migration has been sent, in percent, by the id of its target run. */
  progress: Readonly<Record<string, number>>;
  /** What the hosts are doing whose length depends on data, by the id of its run or job. */
  work: Readonly<Record<string, Progress>>;
  dropped: Readonly<{ malformed: number; unregistered: number }>;
}>;

/** Begins a backup-worker's answer about a file that a backup does not have. */
export const NOT_IN_BACKUP = 'it is not in the backup';
