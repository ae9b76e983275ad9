// A quota counts every instance that is not destroyed, at the size that was asked for, or that its guest still has. Its
// disk also counts volumes, snapshots, saved memory and images, and not the trash.
import { type Refused, refuseFor } from '../../basics/refusal';
import type { Cluster } from '../../cluster';
import type { Image } from '../../entities/image/image';
import type { Job } from '../../entities/job/job';
import { type Amounts, NOTHING, plus, RESOURCES } from '../../values/amounts';

const UNITS = { instances: 'instances', cores: 'cores', memoryMiB: 'MiB of memory', diskMiB: 'MiB of disk' } as const;

/** What a job will add when it is done. Otherwise jobs that run side by side could each take all that is left. */
function heldBy({ volumes }: Cluster, { kind, work }: Job): number {
  if (work.import) {
    // Its volumes count by themselves, and take the place of its files.
    const madeMiB = work.volumes.reduce((sum, id) => sum + (volumes.get(id)?.sizeMiB ?? 0), 0);
    return Math.max(0, work.import.staging.sizeMiB - madeMiB);
  }
  if (kind === 'snapshot') return work.snapshot?.memory?.sizeMiB ?? 0;
  return work.volumes.reduce((sum, id) => sum + (volumes.get(id)?.growingByMiB ?? 0), 0);
}

export function usedBy(cluster: Cluster, project: string): Amounts {
  const { instances, volumes, images, jobs } = cluster;
  const used = instances.usedBy(project);
  let diskMiB = used.diskMiB + volumes.unattachedMiB(project);
  for (const image of images.values()) if (image.project === project) diskMiB += mebibytesOf(image);
  for (const job of jobs.running) if (job.project === project) diskMiB += heldBy(cluster, job);
  return { ...used, diskMiB };
}

export function diskLeftTo(cluster: Cluster, project: string): number {
  const quotaMiB = cluster.projects.named(project)[0]?.quota.diskMiB;
  return quotaMiB === undefined ? Infinity : Math.max(0, quotaMiB - usedBy(cluster, project).diskMiB);
}

export const mebibytesOf = ({ sizeBytes }: Pick<Image, 'sizeBytes'>): number => Math.ceil(sizeBytes / 2 ** 20);

/** What a project may still take, in the course of one command. */
export class QuotaBudget {
  private used: Amounts;

  constructor(
    private readonly cluster: Cluster,
    private readonly project: string,
  ) {
    const countsDisk = cluster.projects.named(project)[0]?.quota.diskMiB !== undefined;
    this.used = countsDisk ? usedBy(cluster, project) : cluster.instances.usedBy(project);
  }

  takeDisk(diskMiB: number): Refused | null {
    return this.take({ ...NOTHING, diskMiB });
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
