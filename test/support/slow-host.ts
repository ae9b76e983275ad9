import type { TestCluster } from './cluster';
import { eventually } from './eventually';
import { SmallAgent } from './small-agent';

/** A host whose jobs end only when the test says so. It runs the instances that are pinned to it. */
export async function slowHost(cluster: TestCluster, name: string) {
  const profile = { drivers: ['sim'], features: ['volumes', 'jobs', 'shared-storage'] };
  const agent = await SmallAgent.join(cluster, name, profile, { roles: [name] });

  const jobUnderWay = (): Promise<string> =>
    eventually(async () => {
      const { items } = await cluster.api.get('/v1/jobs?state=running');
      expect(items).toHaveLength(1);
      return items[0].id;
    });

  return {
    jobUnderWay,
    copies(id: string, doneBytes: number, totalBytes: number): void {
      agent.profile = { ...profile, progress: [{ id, doing: 'copying', doneBytes, totalBytes }] };
    },
    ends(job: string, error: string | null = null): void {
      agent.profile = { ...profile, jobs: [{ job, error, digests: [] }] };
    },
    isToldToCancel: (job: string) =>
      eventually(() => expect(agent.orders.at(-1).jobs).toEqual([expect.objectContaining({ job, cancel: true })])),
  };
}
