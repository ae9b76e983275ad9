import { randomUUID } from 'node:crypto';
import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { cliOf } from '../support/cli';
import { TestCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { fencesAfter } from '../support/fences';
import { RealHost } from '../support/guests';
import { killGuarded } from '../support/processes';

const MINUTE = 60_000;
const YEAR = 365 * 24 * 60 * MINUTE;
const TIMERS = { heartbeatMs: 200, hostTimeoutMs: 4000, leaseMs: 4000 };

function clock(file: string, shiftMs: number) {
  const shift = (ms: number) => {
    writeFileSync(`${file}.new`, String(ms));
    renameSync(`${file}.new`, file);
  };
  shift(shiftMs);
  const env = {
    NODE_OPTIONS: `--require "${join(__dirname, '..', 'support', 'shifted-clock.js')}"`,
    CLOCK_SHIFT_FILE: file,
  };
  return { shift, env };
}

const cluster = new TestCluster();
afterAll(() => cluster.remove());

test('clocks that disagree or jump take no host down and end no lease, and a dead host is still fenced', async () => {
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
  expect(Math.abs(Date.parse(times.at(-1)) - Date.now())).toBeLessThan(10 * MINUTE);
});

describe("the log's time", () => {
  const own = new TestCluster(['--sim-hosts', '1']);
  const { ok, cli } = cliOf(own);
  const { shift, env } = clock(join(own.scratch, 'clock'), 0);
  afterAll(() => own.remove());

  /** By how many years the next event is ahead of the true time. */
  async function yearsAhead(): Promise<number> {
    const { createdAt } = await own.api.post('/v1/users', { name: randomUUID() });
    const lead = Date.parse(createdAt) - Date.now();
    const years = Math.round(lead / YEAR);
    expect(Math.abs(lead - years * YEAR)).toBeLessThan(10 * MINUTE);
    return Math.abs(years);
  }

  const billed = async (): Promise<number> =>
    (await own.api.get('/v1/usage?by=instance&from=2020-01-01')).items[0].coreSeconds;

  const concerns = async () => (await own.api.get('/v1/cluster')).attention.map(({ detail }: any) => detail).join();

  async function restart() {
    await own.up.stop();
    await own.start(env);
  }

  test('does not follow a clock that jumps a year ahead, even across a restart, and bills none of it', async () => {
    await own.start(env);
    await own.api.running('billed');
    shift(YEAR);
    expect(await yearsAhead()).toBe(0);
    await restart();
    expect(await yearsAhead()).toBe(0);
    expect(await billed()).toBeLessThan(600);
    expect(await concerns()).toContain("the log's time is behind");

    shift(0);
    expect(await yearsAhead()).toBe(0);
    expect(await concerns()).not.toContain("the log's time");
  });

  test("follows it on an admin's word, and goes on billing if the clock then comes back", async () => {
    shift(YEAR);
    expect(await cli('admin clock --accept')).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(/on by 36[45]d/),
    });
    expect(await ok('admin clock --accept --yes')).toContain('They agree');
    expect(await yearsAhead()).toBe(1);

    shift(0);
    await restart();
    expect(await concerns()).toContain("the log's time is ahead");
    await own.api.post('/v1/tokens', { role: 'admin', expiresAt: new Date(Date.now() + 60 * MINUTE).toISOString() });
    const before = await billed();
    expect(before).toBeGreaterThan(YEAR / 1000);
    await eventually(async () => expect(await billed()).toBeGreaterThan(before + 1));
  });

  test('stands still for a clock that is behind it, if an admin says so', async () => {
    expect(await own.api.post('/v1/admin/clock/accept')).toMatchObject({ agree: false, waits: true });
    const before = await billed();
    await sleep(200);
    expect(await yearsAhead()).toBe(1);
    expect(await billed()).toBe(before);
  });
});
