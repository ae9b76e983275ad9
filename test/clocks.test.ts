import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { TestCluster } from './support/cluster';
import { drover } from './support/program';

const MINUTE = 60_000;
const HOST_TIMEOUT_MS = 4000;

function clock(file: string, shiftMs: number) {
  const shift = (ms: number) => {
    writeFileSync(`${file}.new`, String(ms));
    renameSync(`${file}.new`, file);
  };
  shift(shiftMs);
  const env = { NODE_OPTIONS: `--require "${join(__dirname, 'support', 'shifted-clock.js')}"`, CLOCK_SHIFT_FILE: file };
  return { shift, env };
}

const cluster = new TestCluster();
afterAll(() => cluster.remove());

test('clocks that disagree or jump take no host down, and a silent host is still found (B8)', async () => {
  const control = clock(join(cluster.scratch, 'control'), 0);
  const { api } = await cluster.start(control.env);
  await api.patch('/v1/settings', { heartbeatMs: 200, hostTimeoutMs: HOST_TIMEOUT_MS });
  const startHost = async (name: string, shiftMs: number) => {
    const { joinToken } = await api.post('/v1/hosts', { name });
    const { env } = clock(join(cluster.scratch, `${name}.clock`), shiftMs);
    const agent = drover(['agent', '--join', joinToken, '--driver', 'sim', '--dir', join(cluster.scratch, name)], env);
    cluster.onRemove(() => agent.stop());
    await api.running(`on-${name}`, { host: name });
    return agent;
  };
  const [ahead] = await Promise.all([startHost('ahead', 10 * MINUTE), startHost('behind', -10 * MINUTE)]);

  for (const minutes of [60, -60]) {
    control.shift(minutes * MINUTE);
    await api.running(`at${minutes}`);
    await sleep(HOST_TIMEOUT_MS + 500);
  }
  expect((await api.events()).map(({ type }) => type)).not.toContain('drover.host.down');

  await ahead.stop('SIGKILL');
  await api.reaches('on-ahead', 'orphaned');
  expect(await api.get('/v1/hosts/behind')).toMatchObject({ state: 'up' });
  const times = (await api.events()).map(({ time }) => time);
  expect(times).toEqual(times.toSorted());
  expect(Date.parse(times.at(-1)) - Date.now()).toBeGreaterThan(50 * MINUTE);
});
