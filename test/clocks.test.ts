import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { TestCluster } from './support/cluster';
import { fencesAfter } from './support/fences';
import { RealHost } from './support/guests';
import { killGuarded } from './support/processes';

const MINUTE = 60_000;
const TIMERS = { heartbeatMs: 200, hostTimeoutMs: 4000, leaseMs: 4000 };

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

test('clocks that disagree or jump take no host down and end no lease, and a dead host is still fenced (B8)', async () => {
  const control = clock(join(cluster.scratch, 'control'), 0);
  const { api } = await cluster.start(control.env);
  await api.patch('/v1/settings', TIMERS);
  await api.ok('PUT', '/v1/images/blank?format=raw', Buffer.alloc(1 << 20));
  const startHost = async (name: string, skewMs: number) => {
    const { env, shift } = clock(join(cluster.scratch, `${name}.clock`), skewMs);
    const host = await RealHost.join(cluster, name, [], env);
    await api.shows(`/v1/hosts/${name}`, { features: expect.arrayContaining(['fencing']) });
    await api.running(`on-${name}`, { driver: 'qemu', image: 'blank', memoryMiB: 64, ha: true });
    expect(host.guests).toHaveLength(1);
    return { host, guests: host.guests, shift: (ms: number) => shift(skewMs + ms) };
  };
  const hosts = [await startHost('ahead', 10 * MINUTE), await startHost('behind', -10 * MINUTE)];

  for (const minutes of [60, -60]) {
    control.shift(minutes * MINUTE);
    for (const { shift } of hosts) shift(-minutes * MINUTE);
    await api.create(`at${minutes}`);
    await sleep(Math.max(TIMERS.hostTimeoutMs, TIMERS.leaseMs) + 500);
  }
  expect((await api.events()).map(({ type }) => type)).not.toContain('drover.host.down');
  for (const { host, guests } of hosts) expect(host.guests).toEqual(guests);

  await hosts[0].host.agent.stop('SIGKILL');
  killGuarded(hosts[0].host.dir);
  await api.shows('/v1/instances/on-ahead', { state: 'running', host: 'behind' });
  expect(await fencesAfter(cluster, 0)).toEqual(['ahead by lease']);
  const times = (await api.events()).map(({ time }) => time);
  expect(times).toEqual(times.toSorted());
  expect(Date.parse(times.at(-1)) - Date.now()).toBeGreaterThan(50 * MINUTE);
});
