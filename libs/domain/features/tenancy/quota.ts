// A quota counts every instance that is not destroyed, at the size that was asked for.
import { refuse, type Refused } from '../../basics/refusal';
import type { Cluster } from '../../cluster/cluster';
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
      const limit = `the project ${this.project} may have ${quota[over] ?? 0} ${UNITS[over]}`;
      return refuse(
        'quota-exceeded',
        `${limit}. It has ${used[over]}, and this needs ${after[over] - used[over]} more`,
      );
    }
    this.used = after;
    return null;
  }
}
