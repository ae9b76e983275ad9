// Work whose length depends on data. Hosts report how far it is, and none of that is logged.
import type { Cluster, Instance } from '#libs/domain';
import type { Heartbeat, Progress } from '../../protocol';
import { splitJobQueue } from '../orders/job-queue';

/** An instance whose run, or whose job, has come further. */
export type Advance = Readonly<{ instance: Instance; of: 'run' | 'job' }>;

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
    const { instances, visitors, jobs } = this.cluster.instances.on(host);
    const work = new Map<string, Progress>();
    const advances: Advance[] = [];
    for (const { id, ...now } of progress) {
      // A host's word counts only for what the log has put on it.
      const instance = instances.get(id) ?? visitors.get(id) ?? jobs.get(id);
      if (!instance) continue;
      work.set(id, now);
      if (now.doneBytes !== (before?.get(id)?.doneBytes ?? 0))
        advances.push({ instance, of: jobs.has(id) ? 'job' : 'run' });
    }
    this.byHost.set(host, work);
    // A job that waits its turn is not stuck while one ahead of it moves.
    const waiting = advances.some(({ of }) => of === 'job') ? splitJobQueue(jobs.values()).waiting : [];
    return [...advances, ...waiting.map(({ instance }): Advance => ({ instance, of: 'job' }))];
  }

  forget(host: string): void {
    this.byHost.delete(host);
  }
}
