import { setTimeout as sleep } from 'node:timers/promises';
import pino from 'pino';
import { Database, LOCKS } from '#libs/event-log';
import { clustersPerTest, sharedCluster, type TestCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { TINY } from '../support/guests';
import { drover } from '../support/program';

const startCluster = clustersPerTest();

const ROOMY = ['--sim-hosts', '4', '--sim-cores', '2000', '--sim-memory', '1024G'];

const allInstances = async ({ api }: TestCluster): Promise<any[]> => (await api.get('/v1/instances?limit=10000')).items;

test('when every process is killed under keyed creates, none acknowledged is lost and no retry is doubled', async () => {
  const cluster = await startCluster(ROOMY);
  // Otherwise a doubled create would be refused for its name, and the keys would prove nothing.
  await cluster.api.patch('/v1/settings', { allowDuplicateNames: true });
  const create = (name: string) =>
    cluster.api
      .send('POST', '/v1/instances', { name, driver: 'sim' }, { 'idempotency-key': name })
      .catch(() => undefined);
  const acknowledged = new Map<string, unknown>();
  const sent: string[] = [];

  for (let round = 1; round <= 3; round++) {
    let killed = false;
    const clients = Array.from({ length: 32 }, async () => {
      while (!killed && sent.length < round * 2000) {
        const name = `vm-${sent.length}`;
        sent.push(name);
        const response = await create(name);
        if (response?.status === 201) acknowledged.set(name, response.body);
      }
    });
    const goal = acknowledged.size + 150;
    await eventually(() => expect(acknowledged.size).toBeGreaterThan(goal));
    await Promise.all([
      cluster.signal('postgres', 'SIGKILL'),
      cluster.signal('nats', 'SIGKILL'),
      cluster.up.stop('SIGKILL'),
    ]);
    killed = true;
    await Promise.all(clients);
    await cluster.start();
    const survivors = new Set((await allInstances(cluster)).map(({ name }) => name));
    expect([...acknowledged.keys()].filter((name) => !survivors.has(name))).toEqual([]);
  }
  expect(acknowledged.size).toBeLessThan(sent.length);

  const queue = sent.values();
  const retry = async () => {
    for (const name of queue) {
      expect(await create(name)).toMatchObject({ status: 201, body: acknowledged.get(name) ?? { name } });
    }
  };
  await Promise.all(Array.from({ length: 32 }, retry));
  await cluster.api.shows('/v1/cluster', { instances: { running: sent.length } });
  expect((await allInstances(cluster)).map(({ name }) => name).sort()).toEqual(sent.toSorted());
  const events = await cluster.api.events();
  expect(events.map(({ id }) => Number(id))).toEqual(events.map((_event, index) => index + 1));
  expect(events.filter(({ type }) => type === 'drover.instance.placed')).toHaveLength(sent.length);
});

describe('a cluster with a guest', () => {
  const HOST_TIMEOUT_MS = 3000;
  const BOOT_ID = { command: ['cat', '/proc/sys/kernel/random/boot_id'] };
  const cluster = sharedCluster(['--hosts', '1', ...ROOMY]);
  let guest: unknown;
  let boot: unknown;

  beforeAll(async () => {
    guest = await cluster.api.running('guest', { ...TINY, manual: true });
    boot = await cluster.api.post('/v1/instances/guest/exec', BOOT_ID);
    await cluster.api.patch('/v1/settings', { heartbeatMs: 200, hostTimeoutMs: HOST_TIMEOUT_MS });
  });

  test.each(['postgres', 'nats'] as const)(
    'with %s away, changes get 503, no host is blamed, and all recovers',
    async (server) => {
      const { api } = cluster;
      const [name, before] = [`web-${server}`, await api.position()];
      const create = () => api.send('POST', '/v1/instances', { name, driver: 'sim' }, { 'idempotency-key': name });

      // A check that is under way is shared, and this waits it out.
      await api.get('/readyz');
      await cluster.signal(server, 'SIGSTOP');
      const [refused, ready] = await Promise.all([create(), api.send('GET', '/readyz'), sleep(HOST_TIMEOUT_MS + 500)]);
      expect(refused.body).toMatchObject({ status: 503, code: 'unavailable' });
      expect(ready.status).toBe(503);
      expect((await api.get('/v1/cluster')).attention).toContainEqual(
        expect.objectContaining({ detail: expect.stringMatching(/^no change can be made/) }),
      );
      expect((await api.send('GET', '/healthz')).status).toBe(200);
      expect(await api.get('/v1/instances/guest')).toMatchObject({ state: 'running' });
      await cluster.signal(server, 'SIGCONT');
      await eventually(async () => expect((await create()).status).toBe(201));
      await api.reaches(name, 'running');

      await cluster.signal(server, 'SIGKILL');
      await eventually(() => api.post(`/v1/instances/${name}/stop`));
      await api.reaches(name, 'stopped');

      await sleep(HOST_TIMEOUT_MS + 500);
      expect(await api.post('/v1/instances/guest/exec', BOOT_ID)).toEqual(boot);
      expect(await api.get('/v1/instances/guest')).toEqual(guest);
      const types = (await api.events(before)).map(({ type }) => type);
      expect(types).not.toContain('drover.host.down');
      expect(types.filter((type) => type === 'drover.instance.created')).toHaveLength(1);
    },
  );
});

describe('projections', () => {
  const TABLES = ['instances', 'hosts', 'images', 'networks', 'projects', 'users'];

  async function projected(cluster: TestCluster): Promise<unknown> {
    await eventually(async () => {
      const [{ behind }] = await cluster.sql(
        `SELECT (SELECT max(position) FROM events)::int - (head ->> 'position')::int AS behind FROM projection_checkpoint`,
      );
      expect(behind).toBe(0);
    });
    return Promise.all(TABLES.map((table) => cluster.sql(`SELECT * FROM ${table} ORDER BY serial`)));
  }

  test('a process that freezes in a transaction loses it, and the projections go on', async () => {
    const cluster = await startCluster(ROOMY);
    const frozen = await Database.open(cluster.file.databaseUrl, pino({ enabled: false }));
    cluster.onRemove(() => frozen.close());
    await new Promise<void>((locked) => {
      void frozen.transaction('READ COMMITTED', async (sql) => {
        await sql.query('SELECT pg_advisory_xact_lock($1)', [LOCKS.projector]);
        locked();
        await new Promise(() => undefined);
      });
    });
    await cluster.api.running('web');
    await projected(cluster);
    expect(await cluster.sql('SELECT name FROM instances')).toEqual([{ name: 'web' }]);
  });

  test('come back the same after being dropped, emptied or outdated, and hold secrets apart', async () => {
    const cluster = await startCluster(ROOMY);
    const { api } = cluster;
    await api.running('web', { userData: 's3cret' });
    await api.create('huge', { memoryMiB: 1_048_576, count: 4, hostLabels: { no: 'such' } });
    await api.delete('/v1/instances/huge-2');
    const live = await projected(cluster);
    const served = await allInstances(cluster);
    expect(await cluster.sql(`SELECT name, host, secrets FROM instances WHERE state = 'running'`)).toEqual([
      { name: 'web', host: 'sim-1', secrets: { userData: 's3cret' } },
    ]);
    expect(await cluster.sql(`SELECT FROM instances WHERE entity::text LIKE '%s3cret%'`)).toEqual([]);

    await cluster.sql('DROP TABLE instances, hosts');
    await eventually(async () => expect(await projected(cluster)).toEqual(live));

    for (const damage of [
      'TRUNCATE instances',
      `UPDATE projection_checkpoint SET fold_version = 0; UPDATE hosts SET entity = '{}'`,
    ]) {
      cluster.up.child.kill('SIGSTOP');
      await cluster.sql(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'drover'`);
      await cluster.sql(damage);
      await cluster.up.stop('SIGKILL');
      await cluster.start();
      expect(await allInstances(cluster)).toEqual(served);
      await eventually(async () => expect(await projected(cluster)).toEqual(live));
    }
  });
});

test('a process that meets an event it does not know stops, and asks for an upgrade', async () => {
  const cluster = await startCluster();
  await cluster.sql(`INSERT INTO events SELECT max(position) + 1, 'comet/1', 1, 'comet.sighted', 1, max(at), 'admin',
    '{"type": "Sight", "last": true}', '{}' FROM events`);
  const asksForUpgrade = { status: 1, stderr: expect.stringMatching(/^[^\n]*comet.sighted[^\n]*Upgrade[^\n]*\n$/) };
  expect(await cluster.up.ended).toMatchObject(asksForUpgrade);
  expect(await drover(['up', '--dir', cluster.dir, '--listen', '127.0.0.1:0']).ended).toMatchObject(asksForUpgrade);
});
