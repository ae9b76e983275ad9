import { connect, type Socket } from 'node:net';
import { setTimeout } from 'node:timers/promises';
import { Client } from 'pg';
import { Api } from '../support/api';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { SmallAgent } from '../support/small-agent';

const cluster = sharedCluster(['--sim-hosts', '1']);
const sockets: Socket[] = [];

afterEach(() => sockets.splice(0).forEach((socket) => socket.destroy()));

/** Sends the text as it is, and gives all that comes back before the gateway hangs up. */
function raw(text: string): Promise<string> {
  const socket = connect(Number(new URL(cluster.api.url).port), '127.0.0.1').setEncoding('utf8');
  let heard = '';
  sockets.push(socket.on('data', (chunk) => (heard += chunk)).on('error', () => undefined));
  socket.write(text);
  return new Promise((resolve) => socket.on('close', () => resolve(heard)));
}

const head = (line: string, { token }: Api, more = '') =>
  `${line} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer ${token}\r\n${more}\r\n`;

async function newCaller(user: string): Promise<Api> {
  await cluster.api.post('/v1/users', { name: user });
  const { token } = await cluster.api.post('/v1/tokens', { user, role: 'member', project: 'default' });
  return new Api(cluster.api.url, token);
}

/** A question may take a place that a hog was to get, so each comes after one more hog. */
async function turnsAway(hog: string, send: () => ReturnType<Api['send']>, detail: string): Promise<void> {
  const { headers } = await eventually(async () => {
    void raw(hog);
    const response = await send();
    const body = { code: 'too-many-requests', detail: expect.stringContaining(detail) };
    expect(response).toMatchObject({ status: 429, body });
    return response;
  });
  expect(headers.get('retry-after')).toBe('1');
}

// These take ten seconds to be cut off, so they begin here and are looked at last.
let dawdlers: Promise<string[]>;
beforeAll(() => {
  const slowBody = `${head('POST /v1/instances', cluster.api, 'Content-Length: 100\r\n')}{"name":`;
  dawdlers = Promise.all([raw('GET /healthz HTTP/1.1\r\nHost:'), raw(slowBody)]);
  sockets.length = 0;
});

test("a token's waits are bounded, cost other callers nothing, and are handed back when it hangs up", async () => {
  const caller = await newCaller('waiter');
  const { id } = await caller.running('vm');
  const wait = head(`GET /v1/instances/${id}?wait=stopped&timeout=120`, caller);
  const ask = () => caller.send('GET', `/v1/instances/${id}`);
  void raw(wait.repeat(2047));
  await turnsAway(wait, ask, 'one caller may have 2048 requests');
  await cluster.api.get('/v1/instances/vm');

  // All but one of its waits were queued behind another on this connection.
  sockets[0]!.destroy();
  await eventually(async () => expect((await ask()).status).toBe(200));
  const brief = head(`GET /v1/instances/${id}?wait=stopped&timeout=1`, caller);
  const answers = await raw(brief.repeat(20) + head('GET /healthz', caller, 'Connection: close\r\n'));
  expect(answers.match(/HTTP\/1.1 200/g)).toHaveLength(21);
});

test('bodies that are held in memory are bounded', async () => {
  const caller = await newCaller('sender');
  const charm = head('POST /v1/charms', caller, 'Content-Length: 9\r\n');
  await turnsAway(charm, () => caller.send('POST', '/v1/charms', 'x'), '4 charm uploads');
  const json = head('POST /v1/instances', caller, `Content-Length: ${2 ** 20}\r\n`);
  for (let count = 0; count < 63; count++) void raw(json);
  await turnsAway(json, () => caller.send('POST', '/v1/instances', {}), 'bytes of JSON');
});

test('a manager that is too far behind answers 429, and recovers with no host called down', async () => {
  const { api } = cluster;
  const postgres = new Client(cluster.file.databaseUrl);
  await postgres.connect();
  await postgres.query('BEGIN; LOCK events IN EXCLUSIVE MODE');
  const blocked = api.send('PATCH', '/v1/settings', { maxCores: 200 });
  const waiting = `SELECT FROM pg_stat_activity WHERE application_name = 'drover-writer' AND wait_event_type = 'Lock'`;
  await eventually(async () => expect(await cluster.sql(waiting)).toHaveLength(1));
  // Each weighs 10,000, and is refused for its size once its turn comes.
  const heavy = () => api.send('POST', '/v1/instances', { name: 'many', driver: 'sim', cores: 250, count: 10_000 });
  const flood = Array.from({ length: 12 }, heavy);
  const earliest = await Promise.race(flood).finally(() => postgres.end());
  expect(earliest).toMatchObject({ status: 429, body: { detail: expect.stringContaining('cluster-manager') } });
  expect(earliest.headers.get('retry-after')).toBe('1');
  await Promise.all([blocked, ...flood]);
  await api.running('after');
  expect((await api.events()).map(({ type }) => type)).not.toContain('drover.host.down');
});

test('under a flood of requests for many timeouts, a live host stays up, and a silent one is still called down', async () => {
  const { api } = cluster;
  await api.patch('/v1/settings', { heartbeatMs: 200, hostTimeoutMs: 2000 });
  const silent = await SmallAgent.join(cluster, 'silent');
  const after = await api.position();
  const statuses = new Set<number>();
  let isFlooding = true;
  const flood = Array.from({ length: 200 }, async (_, caller) => {
    for (let turn = 0; isFlooding; turn++) {
      const labels = { turn: `${caller}-${turn}` };
      statuses.add((await api.send('PATCH', '/v1/instances/after', { labels })).status);
    }
  });
  try {
    await setTimeout(6000);
    silent.silent = true;
    await eventually(async () => expect((await api.get('/v1/hosts/silent')).state).toBe('down'));
  } finally {
    isFlooding = false;
    await Promise.all(flood);
  }
  expect([...statuses]).toEqual([200]);
  const { items } = await api.get(`/v1/events?after=${after}&type=drover.host.down`);
  expect(items.map(({ data }: any) => data.name)).toEqual(['silent']);
});

test('deep JSON is refused, and brackets in a string are no depth', async () => {
  const post = (labels: string) => cluster.api.send('POST', '/v1/instances', `{"driver":"sim","name":"n",${labels}}`);
  const nested = (depth: number) => `"labels":${'['.repeat(depth - 1)}${']'.repeat(depth - 1)}`;
  expect((await post(nested(65))).body).toMatchObject({ status: 400, detail: 'body: is nested more than 64 deep' });
  expect((await post(nested(64))).body).toMatchObject({ status: 400, field: 'labels' });
  expect((await post(`"userData":"\\"${'['.repeat(100)}"`)).status).toBe(201);
});

test('headers that are too large or too slow, and a body that is too slow, end the connection', async () => {
  expect(await raw(head('GET /v1/cluster', cluster.api, `X: ${'x'.repeat(17_000)}\r\n`))).toMatch(/^HTTP\/1.1 431/);
  expect(await dawdlers).toEqual([expect.stringMatching(/^HTTP\/1.1 408/), '']);
});
