// Work whose length depends on data. Hosts report how far it is, and none of that is logged.
import type { Cluster, Instance, Job } from '#libs/domain';
import type { Heartbeat, Progress } from '../../protocol';

/** A job, or the run of an instance, that has come further. */
export type Advance = Readonly<{ instance: Instance } | { job: Job }>;

export class ProgressTracker {
  private readonly byHost = new Map<string, ReadonlyMap<string, Progress>>();

  constructor(private readonly cluster: Cluster) {}

  get shown(): Record<string, Progress> {
    return Object.fromEntries([...this.byHost.values()].flatMap((work) => [...work]));
  }

  hear(host: string, { progress = [] }: Heartbeat): Advance[] {
    const before = this.byHost.get(host);
    this.forget(host);
    if (progress.length === 0) return [];
    const { instances, visitors } = this.cluster.instances.on(host);
    const work = new Map<string, Progress>();
    const advances: Advance[] = [];
    for (const { id, ...now } of progress) {
      // A host's word counts only for what the log has put on it.
      const instance = instances.get(id) ?? visitors.get(id);
      const job = this.cluster.jobs.on(host).find((each) => each.id === id);
      const advance = instance ? { instance } : job && { job };
      if (!advance) continue;
      work.set(id, now);
      if (now.doneBytes !== (before?.get(id)?.doneBytes ?? 0)) advances.push(advance);
    }
    this.byHost.set(host, work);
    return advances;
  }

  forget(host: string): void {
    this.byHost.delete(host);
  }
}
