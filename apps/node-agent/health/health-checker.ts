// Runs the health checks and the drains of groups' members. Guests share nothing here, so one that hangs holds up no other.
import type { GuestStatus } from '#libs/control';
import { type DrainCommand, type DrainOutcome, endsRun, type HealthPolicy } from '#libs/domain';
import { messageOf } from '#libs/runtime';
import type { Driver } from '../drivers/driver';

export type HealthListener = Readonly<{
  checked(run: string, policy: string, fault: string | null): void;
  drained(run: string, outcome: DrainOutcome): void;
}>;

type Watch = { readonly policy: HealthPolicy; timer?: NodeJS.Timeout };

export class HealthChecker {
  private readonly running = new Set<string>();
  private readonly policies = new Map<string, HealthPolicy>();
  /** Replacing one disowns a check that is under way. */
  private readonly watches = new Map<string, Watch>();
  private stopped = false;

  constructor(
    private readonly driver: Pick<Driver, 'accelerator' | 'check'>,
    private readonly listener: HealthListener,
  ) {}

  watch(run: string, policy: HealthPolicy | null): void {
    if (policy) this.policies.set(run, policy);
    else this.policies.delete(run);
    this.restart(run);
  }

  /** The silence of a guest that is paused, or has yet to arrive, says nothing about it. */
  update(run: string, status: GuestStatus): void {
    if (endsRun(status)) this.policies.delete(run);
    const isRunning = status.state === 'running';
    if (isRunning === this.running.has(run)) return;
    if (isRunning) this.running.add(run);
    else this.running.delete(run);
    this.restart(run);
  }

  async drain(run: string, attempt: string, commands: readonly DrainCommand[]): Promise<void> {
    let error: string | null = null;
    for (const { command, timeoutMs } of commands)
      error ??= await this.driver.check(run, { kind: 'exec', command }, timeoutMs).then(() => null, messageOf);
    if (!this.stopped) this.listener.drained(run, { attempt, error });
  }

  stop(): void {
    this.stopped = true;
    for (const run of [...this.watches.keys()]) this.restart(run);
  }

  private restart(run: string): void {
    clearTimeout(this.watches.get(run)?.timer);
    this.watches.delete(run);
    const policy = this.policies.get(run);
    if (!policy || !this.running.has(run) || this.stopped) return;
    const watch = { policy };
    this.watches.set(run, watch);
    void this.check(run, watch);
  }

  private async check(run: string, watch: Watch): Promise<void> {
    const { id, checks, timeoutMs, intervalMs } = watch.policy;
    let fault: string | null = null;
    for (const check of checks) fault ??= await this.driver.check(run, check, timeoutMs).then(() => null, messageOf);
    if (this.watches.get(run) !== watch) return;
    // A simulated guest never changes.
    if (this.driver.accelerator !== 'simulated')
      watch.timer = setTimeout(() => void this.check(run, watch), intervalMs).unref();
    this.listener.checked(run, id, fault);
  }
}
