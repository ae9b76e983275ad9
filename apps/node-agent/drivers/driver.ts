import type { GuestStatus, Run } from '#libs/control';

export type StatusListener = (run: string, status: GuestStatus) => void;

export type ExecResult = Readonly<{ exitCode: number; stdout: Buffer; stderr: Buffer; truncated: boolean }>;

/**
 * Runs guests on one host. `start`, `shutdown` and `kill` return at once and never throw: their outcome arrives at the
 * listener. Each is called at most once for a run in the life of one agent, in that order, but with no wait between.
 */
export interface Driver {
  readonly name: string;
  /** How guests execute here. */
  readonly accelerator: 'kvm' | 'emulated' | 'simulated';

  /** Finds every run that an earlier agent left, ended ones too, and tells the listener of later changes. */
  open(listener: StatusListener): Promise<readonly (Run & { status: GuestStatus })[]>;
  /** Lets go of the guests, which run on. */
  close(): Promise<void>;

  start(run: Run): void;
  /** Presses the power button, until the guest ends. */
  shutdown(run: string): void;
  kill(run: string): void;
  /** Drops the record of an ended run. Its disks stay. */
  forget(run: string): Promise<void>;
  /** Deletes a disk, if it is here. Rejects while a live run uses it. */
  purge(disk: string): Promise<void>;

  /** Waits for a booting guest, within `timeoutMs`. Rejects with a `Failure` that the user can read. */
  exec(run: string, command: readonly string[], timeoutMs: number): Promise<ExecResult>;
  /** The newest serial output of the runs that booted from this root disk. */
  consoleLog(disk: string): Promise<Buffer>;
}
