// Usage of many projects, each with an instance that runs through every step.
import { setTimeout as sleep } from 'node:timers/promises';
import { routes } from '#libs/contract';
import { until } from '../../until';
import { download } from '../download';
import type { Stall } from '../stall';

const PROJECTS = 10_000;
const STEPS = 390;
const STEP_MS = 10;
const INSTANCES_PER_HOST = 50;
const SENDERS = 32;

const projectsAt = (scale: number): number => Math.ceil(PROJECTS * scale);

export const stall: Stall = {
  flags: (scale) => ['--sim-hosts', String(Math.ceil(projectsAt(scale) / INSTANCES_PER_HOST))],
  async run({ cluster, measure }, scale) {
    const [{ client }, projects] = [cluster, projectsAt(scale)];
    const names = Array.from({ length: projects }, (_, index) => `p${index}`).values();
    const send = async (): Promise<void> => {
      for (const project of names) {
        await client.call(routes.createProject, { body: { name: project } });
        await client.call(routes.createInstance, { query: { project }, body: { name: 'vm', driver: 'sim' } });
      }
    };
    await Promise.all(Array.from({ length: SENDERS }, send));
    await until(
      'the instances to run',
      async () => (await client.call(routes.getCluster)).instances.running === projects,
    );
    const from = Date.now();
    await sleep(STEPS * STEP_MS);
    const period = `from=${new Date(from).toISOString()}&to=${new Date(from + STEPS * STEP_MS).toISOString()}`;
    const series = `/v1/usage/series?${period}&step=${STEP_MS / 1000}s`;
    const rows = {
      [`a series of ${STEPS} steps`]: series,
      'that series by user': `${series}&by=user`,
      'usage by project': `/v1/usage?${period}`,
      'CSV by instance': `/v1/usage?${period}&by=instance&format=csv`,
      FOCUS: `/v1/usage?${period}&format=focus`,
      metrics: '/metrics',
    };
    for (const [row, path] of Object.entries(rows))
      await measure(`${projects} projects: ${row}`, () => download(cluster, path));
  },
};
