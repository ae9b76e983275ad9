import { parse } from 'csv-parse/sync';
import pino from 'pino';
import { Database, discardUsage, EventReader, LOCKS, UsageAudit, UsageProjector, usagePosition } from '#libs/event-log';
import { cliOf } from '../support/cli';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { SmallAgent } from '../support/small-agent';

const cluster = sharedCluster('--hosts 2 --sim-hosts 2 --sim-cores 4096 --sim-memory 2048G'.split(' '));
const { ok, cli } = cliOf(cluster);
const BLANK = { driver: 'qemu', image: 'blank', memoryMiB: 64 };
const FREE = { currency: 'USD', coreHour: '0', memoryGiBHour: '0' };
/** The tests share one log, in which no period may reach across this time. */
let francsFrom: number;
const EVER = '2000-01-01';

beforeAll(() => cluster.api.ok('PUT', '/v1/images/blank?format=raw', Buffer.alloc(1 << 20)));

const iso = (ms: number) => new Date(ms).toISOString();
const path = (from: number | string, to: number, more = '') =>
  `/v1/usage?from=${typeof from === 'string' ? from : iso(from)}&to=${iso(to)}&${more}`;
const usage = (from: number | string, to: number, more = '') => cluster.api.get(path(from, to, more));

/** Closing a period has a deadline, which a busy machine can miss. */
const finalUsage = (from: number | string, to: number, more = '') =>
  cluster.api.shows(path(from, to, more), { final: true });

const itemOf = async (key: string, from: number, to: number, by = 'instance') =>
  (await usage(from, to, `by=${by}`)).items.find((item: any) => item.key === key);

/** When each of an instance's events of one type happened. */
async function timesOf(id: string, step: string): Promise<number[]> {
  const { items } = await cluster.api.get(`/v1/instances/${id}/events`);
  return items.filter(({ type }: any) => type === `drover.instance.${step}`).map(({ time }: any) => Date.parse(time));
}

async function act(id: string, verb: string, state: string, body?: object) {
  await cluster.api.post(`/v1/instances/${id}/${verb}`, body);
  return cluster.api.reaches(id, state);
}

async function destroy(id: string): Promise<number> {
  await cluster.api.delete(`/v1/instances/${id}`);
  await cluster.api.reaches(id, 'destroyed');
  return (await timesOf(id, 'destroyed'))[0];
}

async function setPrices(prices: object): Promise<number> {
  const { headers } = await cluster.api.send('PATCH', '/v1/settings', { prices });
  const [event] = await cluster.api.events(Number(headers.get('drover-position')) - 1);
  expect(event.type).toBe('drover.cluster.configured');
  return Date.parse(event.time);
}

test('each stretch counts at the size that it had then; paused time counts, and suspended time does not', async () => {
  const { id } = await cluster.api.running('resized', BLANK);
  await act(id, 'stop', 'stopped', { force: true });
  const [[began], [stopped]] = [await timesOf(id, 'running'), await timesOf(id, 'stopped')];
  const before = await finalUsage(began - 1000, stopped, 'by=instance');
  expect(before.items).toEqual([
    {
      ...{ key: id, name: 'resized', project: 'default', user: 'admin', orphanedSeconds: 0, cost: '0' },
      ...{ id, projectId: expect.any(String), userId: expect.any(String) },
      coreSeconds: (stopped - began) / 1000,
      memoryMiBSeconds: (64 * (stopped - began)) / 1000,
    },
  ]);

  await cluster.api.patch(`/v1/instances/${id}`, { cores: 4, memoryMiB: 96 });
  const steps = { start: 'running', pause: 'paused', unpause: 'running', suspend: 'suspended', resume: 'running' };
  for (const [verb, state] of Object.entries(steps)) await act(id, verb, state);
  const ended = await destroy(id);
  const [[, started, resumed], [paused], [suspended]] = await Promise.all(
    ['running', 'paused', 'suspended'].map((step) => timesOf(id, step)),
  );
  const largeMs = suspended - started + ended - resumed;
  const coreMs = stopped - began + 4 * largeMs;
  expect(await itemOf(id, began, ended)).toMatchObject({
    coreSeconds: coreMs / 1000,
    memoryMiBSeconds: (64 * (stopped - began) + 96 * largeMs) / 1000,
  });
  expect(await itemOf(id, stopped, started)).toBeUndefined();
  expect(await itemOf(id, suspended, resumed)).toBeUndefined();
  expect(await usage(began - 1000, stopped, 'by=instance')).toEqual(before);
  const halves = [await usage(began, paused + 1), await usage(paused + 1, ended)];
  expect(Math.round(1000 * (halves[0].total.coreSeconds + halves[1].total.coreSeconds))).toBe(coreMs);
});

test('a migration counts once, and each host gets its own side of the switch-over', async () => {
  const { id, host: source } = await cluster.api.running('moved', BLANK);
  const target = source === 'local-1' ? 'local-2' : 'local-1';
  await cluster.api.post(`/v1/instances/${id}/migrate`, { host: target });
  await cluster.api.shows(`/v1/instances/${id}`, { state: 'running', host: target });
  await act(id, 'stop', 'stopped', { force: true });
  const [[began], [moved], [ended]] = await Promise.all(
    ['running', 'migrated', 'stopped'].map((step) => timesOf(id, step)),
  );
  expect(await itemOf(id, began, ended)).toMatchObject({ coreSeconds: (ended - began) / 1000 });
  expect(await itemOf(source, began, ended, 'host')).toMatchObject({ coreSeconds: (moved - began) / 1000 });
  expect(await itemOf(target, began, ended, 'host')).toMatchObject({ coreSeconds: (ended - moved) / 1000 });
  await destroy(id);
});

test('orphaned time is kept apart, and stays so when the host returns', async () => {
  const { api } = cluster;
  const agent = await SmallAgent.join(cluster, 'quiet');
  await api.patch('/v1/settings', { heartbeatMs: 500, hostTimeoutMs: 4000 });
  const { id } = await api.running('orphan', { host: 'quiet', cores: 2 });
  agent.silent = true;
  await api.reaches(id, 'orphaned');
  const [[began], [lost]] = [await timesOf(id, 'running'), await timesOf(id, 'orphaned')];
  const during = await finalUsage(lost, lost + 20, 'by=host');
  expect(during.items).toEqual([
    {
      key: 'quiet',
      id: (await api.get('/v1/hosts/quiet')).id,
      coreSeconds: 0,
      memoryMiBSeconds: 0,
      orphanedSeconds: 0.02,
      cost: '0',
    },
  ]);

  agent.silent = false;
  await api.reaches(id, 'running');
  const [[returned], ended] = [await timesOf(id, 'returned'), await destroy(id)];
  expect(await usage(lost, lost + 20, 'by=host')).toEqual(during);
  expect(await itemOf(id, began, ended)).toMatchObject({
    coreSeconds: (2 * (lost - began + ended - returned)) / 1000,
    orphanedSeconds: (returned - lost) / 1000,
  });
  await api.patch('/v1/settings', { hostTimeoutMs: 60_000 });
});

test('prices apply from their commit onward, in every format, and two currencies are never added up', async () => {
  const { api } = cluster;
  const labels = { team: '=1+1', note: 'a "b",\nc' };
  const { id } = await api.running('1e5', { cores: 2, memoryMiB: 512, labels, host: 'sim-1' });
  const [began] = await timesOf(id, 'running');
  // This instance costs 2 + 1 euros a millisecond, then 4 + 0.
  const first = await setPrices({ currency: 'EUR', coreHour: '3600000', memoryGiBHour: '7200000.0' });
  await finalUsage(began, first + 1000);
  const second = await setPrices({ currency: 'EUR', coreHour: '7200000', memoryGiBHour: '0' });
  await finalUsage(began, second + 5);
  const third = await setPrices({ currency: 'CHF', coreHour: '0.01', memoryGiBHour: '0' });
  francsFrom = third;
  await finalUsage(third, third + 5);
  await api.patch(`/v1/instances/${id}`, { labels: { team: 'other' } });
  await destroy(id);
  await setPrices(FREE);

  const cost = 3 * (second - first) + 4 * (third - second);
  for (const by of ['instance', 'project', 'user', 'host']) {
    const figures = { cost: String(cost) };
    expect(await usage(began, third, `by=${by}`)).toMatchObject({ currency: 'EUR', total: figures, items: [figures] });
  }
  expect(await usage(third, third + 5)).toMatchObject({ currency: 'CHF', total: { cost: '0.000000028' } });
  expect((await api.send('GET', path(began, third + 5))).body).toMatchObject({
    code: 'conflict',
    detail: expect.stringContaining(`in EUR and, from ${iso(third)}, in CHF`),
  });

  const csv = await api.send('GET', path(began, third, 'by=instance&format=csv'));
  expect([csv.headers.get('content-type'), csv.headers.get('drover-final')]).toEqual([
    'text/csv; charset=utf-8',
    'true',
  ]);
  const rows: any[] = parse(csv.body, { columns: true });
  expect(rows).toMatchObject([{ name: "'1e5", cost: String(cost), currency: 'EUR' }]);
  expect(JSON.parse(rows[0].labels)).toEqual(labels);

  const focus: any[] = parse(await usage(first, third + 5, 'format=focus'), { columns: true });
  const billedIn = (currency: string) =>
    focus.filter((row) => row.BillingCurrency === currency).reduce((sum, row) => sum + Number(row.BilledCost), 0);
  expect(billedIn('EUR')).toBeCloseTo(cost, 3);
  expect(billedIn('CHF')).toBeCloseTo(0.000000028, 9);
  for (const row of focus) expect([row.ResourceId, JSON.parse(row.Tags)]).toEqual([id, labels]);

  const series = await api.get(`/v1/usage/series?from=${iso(first - 500)}&to=${iso(first + 1000)}&step=1s&by=user`);
  expect(series).toMatchObject({ final: true, stepSeconds: 1, total: { cost: '3000' } });
  expect(series.steps).toMatchObject([
    { from: iso(first - 500), to: iso(first + 500), items: [{ key: 'admin', cost: '1500' }] },
    { from: iso(first + 500), to: iso(first + 1000), total: { coreSeconds: 1, cost: '1500' } },
  ]);
});

test('asking about a period that has ended causes one event, and asking about any other none', async () => {
  const { api } = cluster;
  const { id } = await api.running('open', { host: 'sim-1' });
  const [began] = await timesOf(id, 'running');
  const position = await api.position();
  const noted = async () => (await api.events(position)).filter(({ type }) => type === 'drover.command.noted');

  expect(await api.get(`/v1/usage?from=${iso(began)}`)).toMatchObject({ final: false });
  const ahead = await usage(began, began + 3_600_000);
  expect(ahead.final).toBe(false);
  expect(ahead.total.coreSeconds).toBeGreaterThan(0);
  expect(ahead.total.coreSeconds).toBeLessThanOrEqual((Date.now() - began) / 1000);
  expect(await noted()).toEqual([]);

  const to = Date.now();
  const answers = await Promise.all([1, 2, 3, 4].map(() => usage(began, to)));
  for (const answer of answers)
    expect(answer).toMatchObject({ final: true, total: { coreSeconds: (to - began) / 1000 } });
  await usage(began, to);
  // A host may have had something to say just then, which serves as well.
  const later = (await api.events(position)).filter(({ time }) => Date.parse(time) > to);
  expect(later).not.toEqual([]);
  expect(await noted()).toEqual(later.slice(0, 1).filter(({ type }) => type === 'drover.command.noted'));
  expect(await usage(to, to)).toMatchObject({ items: [], next: null, total: { coreSeconds: 0 } });
  await destroy(id);
});

test('bad input is refused, with its field', async () => {
  const refusals = {
    '?from=2026-02&to=2026-01': /^from: 2026-02-01T00:00:00.000Z is later than/,
    '?from=05/01/2026': /^from: must be a time such as 2026-01-05/,
    '?zone=CST': /^zone: must be a time zone such as Europe\/Paris/,
    '?by=colour': /^by: must be one of instance, /,
    '?project=nowhere': /there is no project "nowhere"/,
    '/series?from=2026-01&to=2026-02&step=1h': /^step: gives 744 steps, and 400 is the most/,
    '/series?step=0s': /^step: must be a length of time/,
  };
  for (const [query, detail] of Object.entries(refusals))
    expect((await cluster.api.send('GET', `/v1/usage${query}`)).body.detail).toMatch(detail);
});

test('the command line shows totals and a chart, and passes files through', async () => {
  const shown = await ok(`usage --from ${iso(francsFrom)} --by instance`);
  expect(shown).toMatch(/^INSTANCE +ID +PROJECT +CORE-HOURS +GIB-HOURS +COST \(CHF\)$/m);
  expect(shown).toMatch(/^1e5 [^]*^Total [^]*^Core-hours per .*\n.*┤[ ▁-▇]*█/m);
  const to = Date.now();
  expect(await ok(`usage --from ${EVER} --to ${iso(to)} --format focus`)).toBe(await usage(EVER, to, 'format=focus'));
  expect(await cli('usage --month 2026-01 --last 7d')).toMatchObject({ status: 2 });
});

test('the command line counts months in the zone that it is given', async () => {
  expect(await ok('usage --to 2026-01-01T00:00:00-05:00')).toMatch(/^2025-12-01 to 2026-01-01 -05:00 /);
  expect(JSON.parse(await ok('usage --month 2025-10 --zone Europe/Paris --json'))).toMatchObject({
    from: '2025-09-30T22:00:00.000Z',
    to: '2025-10-31T23:00:00.000Z',
    zone: 'Europe/Paris',
  });
});

describe('the tables', () => {
  let database: Database;
  let snapshot: () => Promise<unknown>;
  let original: unknown;

  beforeAll(async () => {
    database = await Database.open(cluster.file.databaseUrl, pino({ enabled: false }));
    const to = Date.now();
    snapshot = async () => [await usage(EVER, francsFrom, 'by=host'), await usage(EVER, to, 'format=focus')];
    original = await snapshot();
  });
  afterAll(() => database.close());

  async function faults(): Promise<string[]> {
    const audit = new UsageAudit();
    const events = await new EventReader(database).read({ after: 0 });
    for (const event of events) audit.take(event);
    await eventually(async () => expect(await usagePosition(database)).toBeGreaterThanOrEqual(events.length));
    return audit.faults(database);
  }

  test.each([
    'DROP TABLE usage_readings',
    'DELETE FROM usage_readings',
    'TRUNCATE usage_accounts',
    'TRUNCATE usage_prices',
    'UPDATE usage_checkpoint SET version = 0; UPDATE usage_accounts SET core_ms = 0',
    `UPDATE usage_checkpoint SET head = head || '{"at": 1}'; UPDATE usage_accounts SET core_ms = 0`,
    `UPDATE usage_checkpoint SET head = head || '{"position": 999999}'; UPDATE usage_accounts SET core_ms = 0`,
  ])('come back the same, with no wrong answer meanwhile, after %s', async (damage) => {
    await cluster.sql(`SELECT pg_advisory_xact_lock(${LOCKS.usage}); ${damage}`);
    // An event spares the wait for an idle sink's next look.
    const [answer] = await Promise.all([snapshot(), usage(Date.now(), Date.now())]);
    expect(answer).toEqual(original);
  });

  test('count each event once while several sinks race, and an audit tells a wrong sum from a right one', async () => {
    expect(await faults()).toEqual([]);
    await cluster.sql(`UPDATE usage_accounts SET core_ms = core_ms + 1 WHERE kind = 'host' AND name = 'quiet'`);
    expect(await faults()).toEqual([expect.stringMatching(/^the usage of host\/default\/quiet is /)]);

    const position = await cluster.api.position();
    await discardUsage(database);
    const race = async (pageSize: number) => {
      const projector = new UsageProjector(database, (after) =>
        new EventReader(database).readCommands(after, pageSize),
      );
      while ((projector.position ?? 0) < position) await projector.step();
    };
    await Promise.all([1, 3, 7].map(race));
    expect(await faults()).toEqual([]);
    expect(await snapshot()).toEqual(original);
  });
});

test('a long answer is whole, and its pages add up to it', async () => {
  const { api } = cluster;
  const from = Date.now();
  await api.post('/v1/hosts/quiet/cordon');
  await api.create('many', { count: 2100 });
  await api.shows('/v1/cluster', { instances: { running: 2100 } });
  const to = Date.now() + 1;
  const { items, next, total } = await finalUsage(from, to, 'by=instance');
  expect([new Set(items.map(({ key }: any) => key)).size, items.length, next]).toEqual([2100, 2100, null]);
  const coreMs = items.reduce((sum: number, item: any) => sum + Math.round(item.coreSeconds * 1000), 0);
  expect(coreMs / 1000).toBe(total.coreSeconds);

  const first = await usage(from, to, 'by=instance&limit=1050');
  const second = await usage(from, to, `by=instance&limit=1050&after=${first.next}`);
  expect({ ...second, items: [...first.items, ...second.items] }).toMatchObject({ items, total, next: null });
});

test('a series has a page of the costliest items, and the totals of all', async () => {
  const { api } = cluster;
  const names = ['small', 'large', 'middling'];
  for (const [index, cores] of [1, 3, 2].entries()) {
    await api.post('/v1/projects', { name: names[index] });
    await api.post(`/v1/instances?project=${names[index]}`, { name: 'vm', driver: 'sim', cores });
  }
  await api.shows('/v1/cluster', { instances: { running: 2103 } });
  const from = Date.now();
  const series = (more: string) =>
    api.shows(`/v1/usage/series?from=${iso(from)}&to=${iso(from + 400)}&step=0.001s&${more}`, { final: true });
  const pages = [await series('limit=2'), await series('limit=2&after=2')];
  expect(pages.map(({ next }) => next)).toEqual([2, null]);
  const shown = ({ total, items }: any) => [
    total.coreSeconds,
    ...items.map((item: any) => `${item.key} ${item.coreSeconds}`),
  ];
  expect(pages.map(({ steps }) => steps.map(shown))).toEqual([
    Array(400).fill([2.106, 'default 2.1', 'large 0.003']),
    Array(400).fill([2.106, 'middling 0.002', 'small 0.001']),
  ]);
  expect((await series('project=large')).total.coreSeconds).toBe(1.2);
  expect((await api.send('GET', '/v1/usage/series?limit=501')).body).toMatchObject({ code: 'invalid', field: 'limit' });
});
