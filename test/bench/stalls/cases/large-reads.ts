// The largest answers that a cluster of many instances gives.
import { LARGEST_PAGE, routes } from '#libs/contract';
import { MAX_COUNT } from '#libs/domain';
import { until } from '../../until';
import { download } from '../download';
import type { Stall } from '../stall';

const INSTANCES = 50_000;
const GROUP_SIZE = 1000;
const INSTANCES_PER_HOST = 50;

/** Half are in groups. */
const halfAt = (scale: number): number => Math.ceil((INSTANCES * scale) / 2 / GROUP_SIZE) * GROUP_SIZE;

export const stall: Stall = {
  flags: (scale) => ['--sim-hosts', String((2 * halfAt(scale)) / INSTANCES_PER_HOST)],
  async run({ cluster, measure }, scale) {
    const [{ client }, half] = [cluster, halfAt(scale)];
    for (let made = 0; made < half; made += GROUP_SIZE)
      await client.call(routes.commitGroup, {
        ref: `g${made}`,
        body: { size: GROUP_SIZE, template: { driver: 'sim' } },
      });
    for (let made = 0; made < half; made += MAX_COUNT) {
      const body = { name: `i${made}`, driver: 'sim', count: Math.min(MAX_COUNT, half - made) } as const;
      await client.call(routes.createInstance, { body });
    }
    await until(
      'the instances to run',
      async () => (await client.call(routes.getCluster)).instances.running === 2 * half,
    );
    const { position } = await client.call(routes.getCluster);
    await until('the followers to catch up', async () =>
      (await client.call(routes.adminStatus)).followers.every((follower) => follower.position >= position),
    );
    const [limit, earlier] = [`limit=${LARGEST_PAGE}`, Math.floor(position * 0.9)];
    const rows = {
      'the largest page of instances': `/v1/instances?${limit}`,
      'the largest page of hosts': `/v1/hosts?${limit}`,
      'the largest page of events': `/v1/events?${limit}&after=${Math.floor(position / 2)}`,
      'all groups with their members': '/v1/groups',
      'the inventory': '/v1/inventory',
      'the inventory of the past': `/v1/inventory?at=${earlier}`,
      'the largest page of a diff': `/v1/diff?from=${Math.floor(position / 2)}&${limit}`,
      'what failover protects': '/v1/protection',
      "the doctor's diagnosis": '/v1/admin/diagnosis',
      'a backup': '/v1/admin/backup',
    };
    for (const [row, path] of Object.entries(rows))
      await measure(`${2 * half} instances: ${row}`, () => download(cluster, path));
    await measure(`${2 * half} instances: a verification`, () => download(cluster, '/v1/admin/verify', 'POST'));
  },
};
