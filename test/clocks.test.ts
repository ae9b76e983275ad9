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

  // The wall clock is now two hours behind the log. Usage follows the log's times, and waits for the clock at their end.
  const [first, last] = [times[0], times.at(-1)];
  const { items: history } = await api.get('/v1/instances/on-behind/events');
  const since = Date.parse(history.find(({ data }: any) => data.meter === 'on').time);
  for (const query of [`from=${first}`, `from=${first}&to=${last}`, `from=${first}&to=2999-01-01`]) {
    const { items, final } = await api.get(`/v1/usage?by=instance&${query}`);
    expect({ final, items: items.map(({ name, coreSeconds }: any) => [name, coreSeconds]) }).toEqual({
      final: false,
      items: [
        ['on-ahead', expect.any(Number)],
        ['on-behind', (Date.parse(last) - since) / 1000],
      ],
    });
    expect(items[0].coreSeconds).toBeGreaterThan(items[1].coreSeconds);
  }
  const { steps } = await api.get(`/v1/usage/series?from=${first}&step=1m`);
  expect(steps.length).toBeGreaterThan(59);
  for (const { total } of steps) expect(Math.min(total.coreSeconds, total.orphanedSeconds)).toBeGreaterThanOrEqual(0);
});
