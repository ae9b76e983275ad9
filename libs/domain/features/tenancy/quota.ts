// A quota counts every instance that is not destroyed, at the size that was asked for.
import { type Refused, refuseFor } from '../../basics/refusal';
import type { Cluster } from '../../cluster';
import { type Amounts, plus, RESOURCES } from '../../values/amounts';

const UNITS = { instances: 'instances', cores: 'cores', memoryMiB: 'MiB of memory', diskMiB: 'MiB of disk' } as const;

/** What a project may still take, in the course of one command. */
export class QuotaBudget {
  private used: Amounts;

  constructor(
    private readonly cluster: Cluster,
    private readonly project: string,
  ) {
    this.used = cluster.instances.usedBy(project);
  }

  /** A project that is over its quota may still give up one thing, or take another. */
  take(growth: Amounts, times = 1): Refused | null {
    const { quota = {} } = this.cluster.projects.named(this.project)[0] ?? {};
    const { used } = this;
    const after = plus(used, growth, times);
    const over = RESOURCES.find((key) => after[key] > Math.max(used[key], quota[key] ?? Infinity));
    if (over !== undefined) {
      const amounts = { quota: quota[over] ?? 0, used: used[over], more: after[over] - used[over] };
      return refuseFor('quota-exceeded', { code: 'over-quota', project: this.project, unit: UNITS[over], ...amounts });
    }
    this.used = after;
    return null;
  }
}
