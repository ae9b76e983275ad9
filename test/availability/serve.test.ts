import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from 'pg';
import type { Api } from '../support/api';
import { eventually } from '../support/eventually';
import type { Program } from '../support/program';
import { leaderOf, metricOf } from '../support/roles';
import { apiOf, Services, WITH_METRICS } from '../support/services';
import { streamed } from '../support/stream';

const services = new Services();
/** Those of the test that is running. */
const programs: Program[] = [];

function run(args: string[], env?: NodeJS.ProcessEnv): Program {
  const program = services.run(args, env);
  programs.push(program);
  return program;
}

const gateway = () => apiOf(run(['serve', 'gateway']));
const manager = (env?: NodeJS.ProcessEnv) => run(['serve', 'cluster-manager'], { ...WITH_METRICS, ...env });

beforeAll(() => services.startBacking());
afterEach(() => Promise.all(programs.splice(0).map((program) => program.stop())));
afterAll(() => services.remove());

test('the services work apart, two of each, and a standby manager takes over with the keys', async () => {
  const [one, two] = await Promise.all([gateway(), gateway()]);
  expect((await one.send('GET', '/readyz')).status).toBe(503);
  const managers = [manager(), manager()];
  const followers = [1, 2].map(() => run(['serve', 'scheduler', 'orchestrator', 'host-monitor']));
  await Promise.all([leaderOf(...managers), ...followers.map((each) => each.prints(/"ready"/))]);
  const { joinToken } = await one.post('/v1/hosts', { name: 'h1' });
  run(['agent', '--join', joinToken, '--driver', 'sim', '--cores', '10', '--dir', join(services.dir, 'h1')]);

  const create = (api: Api) =>
    api.send('POST', '/v1/instances', { name: 'vm', driver: 'sim', count: 15 }, { 'idempotency-key': 'k' });
  const created = await create(one);
  const fresh = { 'drover-min-position': created.headers.get('drover-position')! };
  expect((await two.send('GET', '/v1/instances', undefined, fresh)).body.items).toHaveLength(15);
  await two.shows('/v1/cluster', { instances: { running: 10, pending: 5 } });

  const leader = await leaderOf(...managers);
  await leader.stop('SIGKILL');
  const standby = await leaderOf(...managers.filter((each) => each !== leader));
  expect((await create(two)).body).toEqual(created.body);
  await two.delete('/v1/instances/vm-1');
  await one.reaches('vm-11', 'running');
  const placed = (await one.events()).filter(({ type }) => type === 'drover.instance.placed');
  expect(placed).toHaveLength(11);

  // The manager still holds the lock, but the log has moved on without it.
  const terms = () => metricOf(standby, 'drover_manager_terms_total');
  const termsBefore = await terms();
  const postgres = new Client(services.backing.databaseUrl);
  await postgres.connect();
  await eventually(() =>
    postgres.query(`INSERT INTO events SELECT max(position) + 1, 'command/x', 1, 'command.noted', 1, max(at), 'admin',
      '{"type": "Configure", "last": true}', '{}' FROM events`),
  ).finally(() => postgres.end());
  await eventually(async () => expect(await terms()).toBeGreaterThan(termsBefore));
  await eventually(() => one.post('/v1/instances/vm-2/stop'));
  await two.reaches('vm-12', 'running');
  for (const program of programs)
    expect(program.stdout + program.stderr).not.toContain(services.backing.natsKeys.services.seed);
});

test('a leader that is cut off from NATS gives way to a standby that is not', async () => {
  const sockets: Socket[] = [];
  const relay = createServer((near) => {
    const far = connect(Number(new URL(services.backing.nats.url).port), '127.0.0.1');
    for (const socket of [near, far]) sockets.push(socket.on('error', () => undefined));
    near.pipe(far).pipe(near);
  }).listen(0, '127.0.0.1');
  await once(relay, 'listening');
  const url = `nats://127.0.0.1:${(relay.address() as AddressInfo).port}`;
  const leader = await leaderOf(manager({ DROVER_NATS_URL: url }));
  const standby = manager();
  const [api] = await Promise.all([gateway(), leaderOf(leader, standby)]);

  relay.close();
  for (const socket of sockets) socket.destroy();
  await leaderOf(standby);
  await api.create('after-the-cut');
});

test('a command that waited in a frozen manager until its sender gave up is never carried out', async () => {
  const [api, leader] = await Promise.all([gateway(), leaderOf(manager())]);
  await api.create('before-the-freeze');
  leader.child.kill('SIGSTOP');
  const { status } = await api.send('POST', '/v1/instances', { name: 'given-up', driver: 'sim' });
  // The manager's uptime is counted in steps of 10 ms.
  await sleep(50);
  leader.child.kill('SIGCONT');
  expect(status).toBe(503);
  await eventually(() => api.post('/v1/instances/before-the-freeze/stop'));
  expect((await api.send('GET', '/v1/instances/given-up')).status).toBe(404);
});

test("a manager begins no cluster beside another one's events, unless it is told which to give up", async () => {
  const former = run(['serve', 'cluster-manager', 'accounting-sink']);
  const [{ source }] = await eventually(async () => {
    const events = await streamed(services.backing.nats);
    expect(events).not.toEqual([]);
    return events;
  });
  await former.stop();
  const postgres = new Client(services.backing.databaseUrl);
  await postgres.connect();
  await postgres.query('CREATE DATABASE empty').finally(() => postgres.end());
  const env = { DROVER_DATABASE_URL: services.backing.databaseUrl.replace(/drover$/, 'empty'), DROVER_DIR: '' };
  const id = source.split('/')[2];
  expect(await manager(env).ended).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(`NATS has the events.*drover admin restore.*DROVER_REPLACE_CLUSTER=${id}`),
  });
  await leaderOf(manager({ ...env, DROVER_REPLACE_CLUSTER: id }));
});

test('a signal ends a service that is still waiting for its servers', async () => {
  const service = run(['serve', 'scheduler'], { DROVER_NATS_URL: 'nats://127.0.0.1:1' });
  await service.prints(/waiting for NATS/);
  expect(await service.stop()).toMatchObject({ status: 0, stderr: '' });
});

test.each([
  ['DROVER_NATS_URL', 'nats://user:hunter2%zz@127.0.0.1:1'],
  ['DROVER_DATABASE_URL', ''],
  ['DROVER_DATABASE_URL', 'mysql://user:hunter2@db'],
  ['DROVER_NATS_URL', 'hunter2'],
  ['DROVER_ADMIN_TOKEN', 'hunter2'],
  ['DROVER_LISTEN', 'everywhere'],
  ['DROVER_LISTEN', '0.0.0.0:0'],
  ['DROVER_NATS_CREDS', __filename],
  ['DROVER_NATS_KEYS', '/nowhere'],
  ['DROVER_CA_FILE', __filename],
  ['DROVER_TLS_CERT', __filename],
])('a bad %s stops the service with one line that names it, and not its value', async (name, value) => {
  const { status, stderr } = await run(['serve', 'gateway'], { [name]: value }).ended;
  expect({ status, stderr }).toEqual({ status: 1, stderr: expect.stringMatching(`^[^\n]*${name}[^\n]*\n$`) });
  expect(stderr).not.toContain('hunter2');
});

test('a scheduler or an orchestrator that is not running needs attention', async () => {
  manager();
  run(['serve', 'orchestrator']);
  const api = await gateway();
  const absent = async () =>
    (await api.get('/v1/cluster')).attention.flatMap(
      ({ detail }: any) => /^no (scheduler|orchestrator) /.exec(detail)?.[1] ?? [],
    );
  await eventually(async () => expect(await absent()).toEqual(['scheduler']));
  run(['serve', 'scheduler']);
  await eventually(async () => expect(await absent()).toEqual([]));
});
