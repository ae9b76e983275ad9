// Turns the results of a guest's checks into its health. The host keeps this time, since it alone sees every result:
// however long the control plane is away, a guest that has recovered is never taken for unhealthy.
import type { HealthPolicy, Health } from '#libs/domain';

export class HealthTracker {
  private hasPassed = false;
  private failingSince: number | undefined;

  constructor(readonly policy: HealthPolicy) {}

  /** `fault` is null if every check passed. */
  record(fault: string | null, now: number): Health {
    const { id: care, startMs, graceMs } = this.policy;
    if (fault === null) {
      this.hasPassed = true;
      this.failingSince = undefined;
      return { care, state: 'healthy', reason: null };
    }
    this.failingSince ??= now;
    const isOverdue = now - this.failingSince >= (this.hasPassed ? graceMs : startMs);
    return { care, state: isOverdue ? 'unhealthy' : this.hasPassed ? 'failing' : 'starting', reason: fault };
  }
}
