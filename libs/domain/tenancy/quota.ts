// A quota counts every instance that is not destroyed, at the size that was asked for.
import type { Cluster } from '../cluster';
import { refuse, type Refused } from '../decision';
import type { InstanceSpec } from '../instance/spec';
import { type Amounts, RESOURCES } from './tenancy';

export const NOTHING: Amounts = { instances: 0, cores: 0, memoryMiB: 0, diskMiB: 0 };

const UNITS = { instances: 'instances', cores: 'cores', memoryMiB: 'MiB of memory', diskMiB: 'MiB of disk' } as const;

export const amountsOf = ({ cores, memoryMiB, diskMiB, disks }: InstanceSpec): Amounts => ({
  instances: 1,
  cores,
  memoryMiB,
  diskMiB: disks.reduce((sum, { sizeMiB }) => sum + sizeMiB, diskMiB ?? 0),
});

export const plus = (sum: Amounts, each: Amounts, times = 1): Amounts => ({
  instances: sum.instances + times * each.instances,
  cores: sum.cores + times * each.cores,
  memoryMiB: sum.memoryMiB + times * each.memoryMiB,
  diskMiB: sum.diskMiB + times * each.diskMiB,
});

export const growthFrom = (old: InstanceSpec, spec: InstanceSpec): Amounts => plus(amountsOf(spec), amountsOf(old), -1);

/** What a project may still take, in the course of one command. */
export class Allowance {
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
