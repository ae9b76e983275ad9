import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';

const cluster = sharedCluster(['--sim-hosts', '3', '--sim-cores', '64', '--sim-memory', '64G']);

const send = (...args: Parameters<typeof cluster.api.send>) => cluster.api.send(...args);
const create = (body: object, key?: string) =>
  send('POST', '/v1/instances', { driver: 'sim', ...body }, key ? { 'idempotency-key': key } : {});

/** Every test leaves the cluster at rest, so that the next can tell whether it appended anything. */
afterEach(async () => {
  const { api } = cluster;
  const { items } = await api.get('/v1/instances?limit=10000');
  await Promise.all(items.map(({ id }) => api.delete(`/v1/instances/${id}`)));
  await Promise.all(items.map(({ id }) => api.reaches(id, 'destroyed')));
  await eventually(async () => {
    const disks = (type: string) => events.flatMap((event) => (event.type === type ? event.data.disks : []));
    const events = await api.events();
    expect(disks('drover.host.purged')).toHaveLength(disks('drover.host.purging').length);
  });
});

describe('access', () => {
  test('cluster.json is for its owner alone', () => {
    expect(statSync(join(cluster.dir, 'cluster.json')).mode & 0o777).toBe(0o600);
  });

  test('every route in the OpenAPI document needs the token, but for health, joining and tickets', async () => {
    const { paths } = await (await fetch(`${cluster.file.url}/openapi.json`)).json();
    const open = [];
    for (const [path, operations] of Object.entries<object>(paths)) {
      for (const method of Object.keys(operations)) {
        const target = path.replace(/\{\w+\}/g, 'nothing');
        const { status } = await send(method.toUpperCase(), target, undefined, { authorization: 'Bearer wrong' });
        if (status !== 401) open.push(path);
        expect(JSON.stringify((await send(method.toUpperCase(), target)).body)).not.toMatch(/no route|"internal"/);
      }
    }
    expect(open).toEqual(['/v1/join', '/v1/tickets/redeem', '/healthz', '/readyz']);
  });

  test('the docs page and all that it loads are served here, without a token', async () => {
    const page = await (await fetch(`${cluster.file.url}/docs`)).text();
    const urls = [...page.matchAll(/(?:src|href)="([^"]+)"/g)].map(
      ([, link]) => new URL(link!, `${cluster.file.url}/docs`),
    );
    const sizes = new Map<string, number>();
    for (const url of urls) {
      expect(url.origin).toBe(cluster.file.url);
      const answer = await fetch(url);
      expect(answer.status).toBe(200);
      sizes.set(url.pathname, (await answer.text()).length);
    }
    for (const file of ['swagger-ui.css', 'swagger-ui-bundle.js', 'swagger-ui-init.js'])
      expect(sizes.get(`/docs/${file}`)).toBeGreaterThan(1e5);
  });

  test("a host's token opens no other route and ends with the host, and no secret is in the events or the log", async () => {
    const { api } = cluster;
    const { joinToken } = await api.post('/v1/hosts', { name: 'joiner' });
    const { token } = await api.post('/v1/join', { token: joinToken });
    const { digest } = await api.get('/v1/images/tiny');
    const asHost = { authorization: `Bearer ${token}` };
    expect((await send('GET', `/v1/blobs/${digest}`, undefined, asHost)).status).toBe(404);
    expect((await send('GET', '/v1/instances', undefined, asHost)).body.code).toBe('forbidden');
    await api.delete('/v1/hosts/joiner');
    expect((await send('GET', `/v1/blobs/${digest}`, undefined, asHost)).status).toBe(401);

    const shown = JSON.stringify(await api.events()) + readFileSync(join(cluster.dir, 'logs', 'drover.log'), 'utf8');
    for (const secret of [joinToken, token, cluster.file.token, 'NKEY SEED', 'Hash'])
      expect(shown).not.toContain(secret);
  });
});

describe('a bad request names its field, and appends nothing', () => {
  const sim = { name: 'a', driver: 'sim' };
  const nested = `{"name":"a","labels":${'['.repeat(100_000)}${']'.repeat(100_000)}}`;
  test.each<[string, string, unknown, number, string]>([
    ['POST', '/v1/instances', {}, 400, 'name'],
    ['POST', '/v1/instances', { ...sim, name: 'a b' }, 400, 'name'],
    ['POST', '/v1/instances', { ...sim, name: 'a'.repeat(62), count: 10 }, 400, 'name'],
    ['POST', '/v1/instances', { ...sim, cores: 257 }, 400, 'cores'],
    ['POST', '/v1/instances', { ...sim, memoryMiB: '256' }, 400, 'memoryMiB'],
    ['POST', '/v1/instances', { ...sim, count: 10_001 }, 400, 'count'],
    ['POST', '/v1/instances', { ...sim, count: 10_000, userData: 'x'.repeat(60_000) }, 413, 'count'],
    ['POST', '/v1/instances', { ...sim, colour: 'red' }, 400, 'colour'],
    ['POST', '/v1/instances', { ...sim, labels: { a: 'nul\0' } }, 400, 'labels.a'],
    ['POST', '/v1/instances', { ...sim, forwards: [{ guestPort: 0 }] }, 400, 'forwards[0].guestPort'],
    ['POST', '/v1/instances', { ...sim, host: 'nowhere' }, 404, 'host'],
    ['POST', '/v1/instances', { name: 'a' }, 400, 'image'],
    ['POST', '/v1/instances', { name: 'a', image: 'nothing' }, 404, 'image'],
    ['POST', '/v1/instances?project=other', sim, 404, 'project'],
    ['POST', '/v1/instances', '{"name":', 400, 'body'],
    ['POST', '/v1/instances', '[]', 400, 'body'],
    ['POST', '/v1/instances', Buffer.from([0x22, 0xff, 0x22]), 400, 'body'],
    ['POST', '/v1/instances', nested, 400, 'body'],
    ['POST', '/v1/instances', { ...sim, userData: 'x'.repeat(1_100_000) }, 413, 'body'],
    ['POST', '/v1/hosts', { name: 'a.>' }, 400, 'name'],
    ['PATCH', '/v1/settings', { heartbeatMs: 99 }, 400, 'heartbeatMs'],
    ['PATCH', '/v1/settings', { hostTimeoutMs: 2000 }, 400, 'hostTimeoutMs'],
    ['PUT', '/v1/images/..%2Fescape', 'QFI', 400, 'name'],
    ['PUT', '/v1/images/text', 'hello', 400, 'body'],
    ['GET', '/v1/instances?limit=0', undefined, 400, 'limit'],
    ['GET', '/v1/instances?state=asleep', undefined, 400, 'state'],
    ['GET', '/v1/events?type=placed', undefined, 400, 'type'],
  ])('%#: %s %s', async (method, path, body, status, field) => {
    const position = await cluster.api.position();
    const response = await send(method, path, body, { 'idempotency-key': 'refused' });
    expect(response.body).toMatchObject({ status, field, detail: expect.stringContaining(field) });
    expect(response.status).toBe(status);
    expect(response.headers.get('content-type')).toContain('application/problem+json');
    expect(await cluster.api.position()).toBe(position);
  });

  test.each([
    '/v1/instances/%00',
    '/v1/instances/%ff',
    "/v1/instances/';--",
    '/v1/hosts/%00',
    '/v1/blobs/..%2F..',
    '/v2',
  ])('and so does an odd path: %s', async (path) => {
    for (const method of ['GET', 'DELETE'])
      expect((await send(method, path)).body.code).toMatch(/^(not-found|invalid)$/);
  });
});

test('JSON with a byte order mark, or sent as a form, reads like any other', async () => {
  const body = '\uFEFF{"name": "bom",\r\n"driver": "sim"}';
  const response = await send('POST', '/v1/instances', body, { 'content-type': 'application/x-www-form-urlencoded' });
  expect(response).toMatchObject({ status: 201, body: { name: 'bom' } });
});

test('an instance reads as its request with defaults, without its user data or internal hints', async () => {
  const { status, headers, body } = await create({ name: 'Web', userData: 'secret', hints: { __a: 1, __b: 2, c: 3 } });
  expect(status).toBe(201);
  const defaults = {
    cores: 1,
    memoryMiB: 256,
    role: 'vm',
    priority: 0,
    storage: 'local',
    project: 'default',
    user: 'admin',
  };
  expect(body).toMatchObject({
    ...defaults,
    name: 'Web',
    state: 'pending',
    host: null,
    run: null,
    group: null,
    addresses: [],
  });
  expect(body.hints).toEqual({ c: 3 });
  expect(JSON.stringify(await cluster.api.reaches('web', 'running'))).not.toContain('secret');

  const position = Number(headers.get('drover-position'));
  const { id } = await cluster.api.get('/v1/cluster');
  const [created, placed, running] = await cluster.api.events(position - 1);
  expect(created).toMatchObject({
    specversion: '1.0',
    id: String(position),
    source: `/drover/${id}/1`,
    actor: 'admin',
  });
  expect(placed).toMatchObject({ type: 'drover.instance.placed', subject: `instance/${body.id}`, actor: 'scheduler' });
  expect(placed.data).toMatchObject({
    name: 'Web',
    project: 'default',
    user: 'admin',
    state: 'starting',
    meter: 'off',
  });
  expect(running.data).toMatchObject({ state: 'running', host: placed.data.host, run: placed.data.run, meter: 'on' });
});

test('a taken name is refused at once, and of twenty who ask together one gets it', async () => {
  const web = await cluster.api.running('web');
  const position = await cluster.api.position();
  expect((await create({ name: 'WEB', driver: 'qemu', image: 'tiny' })).body).toMatchObject({
    status: 409,
    code: 'name-taken',
  });
  expect(await cluster.api.position()).toBe(position);
  expect(await cluster.api.get('/v1/instances/web')).toEqual(web);

  const responses = await Promise.all(Array.from({ length: 20 }, () => create({ name: 'new' })));
  expect(responses.map(({ body }) => body.code ?? 'made').sort()).toEqual(['made', ...Array(19).fill('name-taken')]);

  await cluster.api.post('/v1/projects', { name: 'other' });
  const twin = await cluster.api.post('/v1/instances?project=other', { name: 'web', driver: 'sim' });
  expect(twin).toMatchObject({ name: 'web', project: 'other' });
  await cluster.api.delete('/v1/instances/web?project=other');
  await cluster.api.shows(`/v1/instances/${twin.id}?project=other`, { state: 'destroyed' });
  expect(await cluster.api.get('/v1/instances/web')).toEqual(web);
});

test('one odd string fails no request but its own', async () => {
  const values = Array.from({ length: 30 }, (_, index) => ['fine', '\0', '\ud800'][index % 3]);
  const responses = await Promise.all(values.map((value, index) => create({ name: `n${index}`, labels: { value } })));
  expect(responses.map(({ status }) => status)).toEqual(values.map((value) => (value === 'fine' ? 201 : 400)));
});

test('a retry gets the very same answer, and the key is good for no other request', async () => {
  const first = await create({ name: 'once', cores: 2 }, 'k1');
  await cluster.api.reaches('once', 'running');
  const again = await create({ cores: 2, name: 'once' }, 'k1');
  expect([again.status, again.body]).toEqual([201, first.body]);
  expect(again.headers.get('drover-position')).toBe(first.headers.get('drover-position'));
  expect((await create({ name: 'twice' }, 'k1')).body).toMatchObject({ status: 409, code: 'conflict' });

  const start = () => send('POST', '/v1/instances/once/start', {}, { 'idempotency-key': 'k2' });
  await start();
  await cluster.api.post('/v1/instances/once/stop');
  await cluster.api.reaches('once', 'stopped');
  expect((await start()).status).toBe(200);
  expect((await cluster.api.get('/v1/instances/once')).state).toBe('stopped');
});

test('a retried registration does not show the join token again', async () => {
  const register = () => send('POST', '/v1/hosts', { name: 'h1' }, { 'idempotency-key': 'k3' });
  const { joinToken, ...host } = (await register()).body;
  expect(joinToken).toEqual(expect.any(String));
  expect((await register()).body).toEqual(host);
  await cluster.api.delete('/v1/hosts/h1');
});

test('count makes all or none, and lists page and filter them', async () => {
  const { api } = cluster;
  await api.running('web-3');
  expect((await create({ name: 'web', count: 5 })).body.code).toBe('name-taken');
  const { items } = await api.create('app', { count: 5, labels: { tier: 'a=b' } });
  for (const { id } of items) await api.reaches(id, 'running');

  const names = (page: any) => page.items.map(({ name }) => name);
  const page = await api.get('/v1/instances?label=tier=a=b&limit=3');
  await api.delete('/v1/instances/app-3');
  const rest = await api.get(`/v1/instances?label=tier=a=b&limit=2&after=${page.next}`);
  expect([names(page), names(rest), rest.next]).toEqual([['app-1', 'app-2', 'app-3'], ['app-4', 'app-5'], null]);
  expect(names(await api.get('/v1/instances?host=sim-1&state=running'))).toEqual(expect.arrayContaining(['web-3']));
});

test('a destroyed instance is found by its id or its state alone, and its name is free again', async () => {
  const { api } = cluster;
  const { id } = await api.running('gone', { labels: { case: 'gone' } });
  await api.delete('/v1/instances/gone');
  await api.reaches(id, 'destroyed');

  expect((await send('GET', '/v1/instances/gone')).status).toBe(404);
  expect((await api.get('/v1/instances')).items).toEqual([]);
  expect((await api.get('/v1/instances?state=destroyed&label=case=gone')).items).toMatchObject([
    { id, state: 'destroyed' },
  ]);
  expect(await api.delete(`/v1/instances/${id}`)).toMatchObject({ state: 'destroyed' });
  expect((await send('POST', `/v1/instances/${id}/start`)).body.code).toBe('wrong-state');
  expect((await api.running('gone')).id).not.toBe(id);
});

test('a name that two instances share is ambiguous', async () => {
  await cluster.api.patch('/v1/settings', { allowDuplicateNames: true });
  await Promise.all([cluster.api.running('twin'), cluster.api.running('twin')]);
  await cluster.api.patch('/v1/settings', { allowDuplicateNames: false });
  expect((await send('GET', '/v1/instances/twin')).body).toMatchObject({ status: 409, code: 'conflict' });
});

test('what fits nowhere says why, and goes by priority once there is room', async () => {
  const { api } = cluster;
  const { items } = await api.create('db', { count: 3, apart: 'db' });
  const hosts = await Promise.all(items.map(async ({ id }) => (await api.reaches(id, 'running')).host));
  expect(hosts.toSorted()).toEqual(['sim-1', 'sim-2', 'sim-3']);
  await api.create('low', { apart: 'db' });
  await api.create('high', { apart: 'db', priority: 1 });
  await api.running('behind');

  const reason = 'holds an instance with the same apart key';
  expect(await api.get('/v1/instances/low?wait=running&timeout=0.1')).toMatchObject({
    state: 'pending',
    reason: `no host fits. sim-1 (and 2 more like it): ${reason}`,
  });
  expect((await api.get('/v1/instances/low/explain')).hosts).toContainEqual({
    host: 'sim-2',
    fits: false,
    reason,
    reasonCode: 'not-apart',
  });

  await api.delete('/v1/instances/db-2');
  expect((await api.reaches('high', 'running')).host).toBe(hosts[1]);
  expect((await api.get('/v1/instances/low')).state).toBe('pending');
});

test('events page by position, and `next` moves on even when nothing matches', async () => {
  const { api } = cluster;
  const after = await api.position();
  const { id } = await api.running('web');
  const page = (query: string) => api.get(`/v1/events?after=${after}&${query}`);
  expect(await page('limit=2')).toMatchObject({
    items: [{ id: `${after + 1}` }, { id: `${after + 2}` }],
    next: after + 2,
  });
  expect(await page('type=drover.host.down')).toEqual({ items: [], next: after + 3 });
  expect((await page('type=drover.instance.created,drover.instance.running')).items).toHaveLength(2);
  expect((await page(`stream=instance/${id}`)).items).toHaveLength(3);
});

test('a batch of large requests is split to fit through NATS', async () => {
  const userData = '\u0001'.repeat(65_536);
  const { items } = await cluster.api.create('big', { count: 12, userData, host: 'sim-1' });
  const singles = await Promise.all([1, 2, 3, 4].map((n) => cluster.api.create(`large-${n}`, { userData })));
  for (const { id } of [...items, ...singles]) await cluster.api.reaches(id, 'running');
});
