import { Client } from 'pg';
import pino from 'pino';
import { Cluster, type Kind, KINDS } from '#libs/domain';
import { Database, EventReader, LOCKS, PastClusters } from '#libs/event-log';
import { hasMilestones } from '../../libs/event-log/projections/tables';
import { cliOf } from '../support/cli';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { connectWith } from '../support/nats';

const cluster = sharedCluster(['--sim-hosts', '2']);
const { cli, ok } = cliOf(cluster);

const get = (path: string) => cluster.api.get(path);
const refusal = async (path: string) => (await cluster.api.send('GET', path)).body;
const namesIn = async (path: string) => (await get(path)).items.map(({ name }: any) => name);

/** What the API said at a moment, to hold against what it later says of that moment. */
const snapshot = () =>
  eventually(async () => {
    const position = await cluster.api.position();
    const [instances, hosts] = [(await get('/v1/instances')).items, (await get('/v1/hosts')).items];
    expect([...instances, ...hosts].filter(({ stale }) => stale)).toEqual([]);
    expect(await cluster.api.position()).toBe(position);
    return { position, instances, hosts };
  });

const caughtUp = () =>
  eventually(async () => {
    const { position, followers } = await get('/v1/admin/status');
    expect(followers).toEqual(['projections', 'usage', 'stream'].map((name) => ({ name, position })));
  });

let early: Awaited<ReturnType<typeof snapshot>>;
let late: typeof early;
let oldWeb: any;

beforeAll(async () => {
  const { api } = cluster;
  await api.patch('/v1/settings', { hostTimeoutMs: 600_000 });
  oldWeb = await api.running('web', { cores: 2, host: 'sim-1', labels: { tier: 'front' }, userData: 's3cret' });
  await api.running('db', { host: 'sim-2' });
  await api.create('huge', { cores: 200, count: 3 });
  await api.post('/v1/hosts', { name: 'spare' });
  early = await snapshot();
  await api.delete('/v1/instances/web');
  await api.reaches(oldWeb.id, 'destroyed');
  await api.delete('/v1/hosts/spare');
  // Enough for the streams of both to have milestones.
  for (let round = 1; round <= 35; round++) {
    await api.patch('/v1/instances/db', { priority: round });
    await api.patch('/v1/hosts/sim-2', { labels: { round: String(round) } });
  }
  await api.running('web', { cores: 4, host: 'sim-2' });
  late = await snapshot();
});

describe('time travel', () => {
  test('shows instances and hosts just as the API showed them then', async () => {
    for (const { position, instances, hosts } of [late, early]) {
      const at = { position, time: expect.any(String) };
      expect(await get(`/v1/instances?at=${position}`)).toEqual({ items: instances, next: null, at });
      expect(await get(`/v1/hosts?at=${position}`)).toEqual({ items: hosts, next: null, at });
    }
    const { body, headers } = await cluster.api.send('GET', `/v1/instances/web?at=${early.position}`);
    expect(body).toMatchObject({ id: oldWeb.id, state: 'running', at: { position: early.position } });
    expect(Number(headers.get('drover-position'))).toBeGreaterThanOrEqual(late.position);
    expect(await get(`/v1/hosts/sim-1?at=${early.position}`)).toMatchObject({ usedCores: 2 });
    expect(await get(`/v1/hosts/spare?at=${early.position}`)).toMatchObject({ state: 'new' });
    expect(await get(`/v1/instances/${oldWeb.id}?at=${late.position}`)).toMatchObject({ state: 'destroyed' });
  });

  test('filters and pages', async () => {
    const list = `/v1/instances?at=${early.position}`;
    expect(await namesIn(`${list}&host=sim-1&label=tier=front&state=running`)).toEqual(['web']);
    const { next } = await get(`${list}&state=pending&limit=2`);
    expect(await namesIn(`${list}&state=pending&after=${next}`)).toEqual(['huge-3']);
    expect(await namesIn(`${list}&state=destroyed`)).toEqual([]);
    expect(await namesIn(`/v1/instances?at=${late.position}&state=destroyed`)).toEqual(['web']);
  });

  test('takes a time, or a position inside a command, back to where a command ends', async () => {
    const events = await cluster.api.events();
    const inside = Number(events.find(({ data }) => data.name === 'huge-2').id);
    expect(await get(`/v1/instances?at=${inside}`)).toMatchObject({ items: [{}, {}], at: { position: inside - 2 } });
    for (const { time } of events.filter((_event, index) => index % 20 === 0)) {
      for (const ms of [Date.parse(time), Date.parse(time) - 1]) {
        const position = events.findLastIndex((event) => Date.parse(event.time) <= ms) + 1;
        const asked = new Date(ms).toISOString();
        expect((await get(`/v1/hosts?at=${asked}`)).at).toEqual({ position, time: asked });
      }
    }
  });

  test('knows nothing before the log, takes a future time for now, and refuses the rest', async () => {
    expect(await get('/v1/instances?at=2001-01-01')).toMatchObject({ items: [], at: { position: 0 } });
    expect((await refusal('/v1/hosts/sim-1?at=0')).detail).toMatch(
      /^there is no host "sim-1" as of .* \(position 0\)$/,
    );
    expect(await refusal(`/v1/instances/${oldWeb.id}?at=4`)).toMatchObject({ status: 404 });
    expect((await get('/v1/instances?at=2999-01-01')).items).toEqual(late.instances);
    expect((await refusal('/v1/hosts?at=99999')).detail).toMatch(/^at: is past the end of the log/);
    expect((await refusal('/v1/hosts?at=5/1/2026')).detail).toMatch(/^at: must be a position in the log, or a time/);
    expect(await refusal('/v1/instances/web?at=9&wait=running')).toMatchObject({ status: 400, field: 'wait' });
  });

  test('is marked as the past in the CLI', async () => {
    expect(await cli(`instance list --at ${early.position}`)).toMatchObject({
      stdout: expect.stringMatching(/^web +running \(simulated\) +sim-1/m),
      stderr: expect.stringMatching(new RegExp(`^The past: as of .* \\(position ${early.position}\\)`)),
    });
  });

  test('gives what a replay gives at every command, also while the projections lag', async () => {
    const database = await Database.open(cluster.file.databaseUrl, pino({ enabled: false }));
    cluster.onRemove(() => database.close());
    // Only the past of groups and services has secrets.
    const shown = (kind: Kind, entity: object) => (hasMilestones(kind) ? { ...entity, secrets: undefined } : entity);
    const contentsOf = (state?: Cluster) =>
      KINDS.map((kind) => [...(state?.all(kind).values() ?? [])].map((entity) => shown(kind, entity)));
    await caughtUp();
    await database.transaction('READ COMMITTED', async (sql) => {
      await sql.query('SET LOCAL idle_in_transaction_session_timeout = 0');
      await sql.query('SELECT pg_advisory_xact_lock($1)', [LOCKS.projector]);
      for (let round = 1; round <= 34; round++) await cluster.api.patch('/v1/instances/huge-3', { priority: round });
      await cluster.api.create('brief', { cores: 200 });
      for (const name of ['huge-3', 'brief']) await cluster.api.delete(`/v1/instances/${name}`);

      const [present, states] = [new Cluster(), new Array<Cluster>()];
      for (const event of await new EventReader(database).read({ after: 0 })) {
        present.apply(event);
        if (event.command.last) states.push(present.copy());
      }
      const scrubbed = new PastClusters(database, () => present);
      for (const [index, state] of states.entries()) {
        const cold = new PastClusters(database, () => present);
        expect(contentsOf(await cold.at(state.head))).toEqual(contentsOf(state));
        const other = states[(index * 37) % states.length]!;
        if (index % 4 === 0) expect(contentsOf(await scrubbed.at(other.head))).toEqual(contentsOf(other));
      }
    });
    expect(await cluster.sql('SELECT DISTINCT id FROM milestones')).not.toEqual([]);
  });
});

test('diff lists what came, went and changed, with the fields', async () => {
  const path = `/v1/diff?from=${early.position}&to=${late.position}`;
  const { items } = await get(path);
  const lines = items.map(({ kind, name, change }: any) => `${kind} ${name} ${change}`);
  expect(lines.toSorted()).toEqual([
    'host sim-1 changed',
    'host sim-2 changed',
    'host spare went',
    'instance db changed',
    'instance web came',
    'instance web went',
  ]);
  expect(items.find(({ name }: any) => name === 'db').fields).toEqual([{ field: 'priority', from: 0, to: 35 }]);
  const { next } = await get(`${path}&limit=4`);
  expect(await get(`${path}&after=${next}`)).toMatchObject({ items: items.slice(4), next: null });
  expect(await refusal('/v1/diff?from=20&to=10')).toMatchObject({ status: 400, detail: 'from: is later than to' });
  expect(await ok(`diff --from ${early.position} --to ${late.position}`)).toMatch(
    /^host +sim-1 +changed +usedCores 2 -> 0/m,
  );
});

test('why finds a destroyed instance by its name, and the group update behind its end', async () => {
  const { api } = cluster;
  for (const memoryMiB of [128, 192]) {
    await api.ok('PUT', '/v1/groups/pool', { size: 1, template: { driver: 'sim', memoryMiB } });
    await api.shows('/v1/groups/pool', { converged: true, instances: [{ memoryMiB }] });
  }
  const story = await ok('instance why POOL-1');
  expect(story).toMatch(/^pool-1 \(\w+\) is destroyed/);
  expect(story).toMatch(
    /ordered it destroyed.\n.*The group pool was updating to revision 2, which admin had committed/,
  );
  const { next } = await get('/v1/instances/pool-1/why?limit=1');
  expect((await get(`/v1/instances/pool-1/why?after=${next}`)).items[0].text).toMatch(
    /^The scheduler placed it on sim/,
  );
  expect(await refusal('/v1/instances/nobody/why')).toMatchObject({ status: 404 });

  await api.delete('/v1/groups/pool');
  await api.delete('/v1/hosts/sim-2?force=true');
  expect((await get('/v1/instances/db/why')).items.at(-1)).toMatchObject({
    state: 'stopped',
    cause: { text: 'admin removed the host sim-2.', actor: 'admin' },
  });
});

describe('verify', () => {
  const findings = async (): Promise<string[]> =>
    (await cluster.api.post('/v1/admin/verify')).findings.map(({ check, detail }: any) => `${check}: ${detail}`);

  test('finds damage to what is made from the log, and a rebuild mends it', async () => {
    expect(await ok('admin verify')).toMatch(/^Sound/);
    await cluster.sql(`
      UPDATE instances SET cores = 9, secrets = '{"userData": "s3cret"}' WHERE id = '${oldWeb.id}';
      UPDATE hosts SET entity = jsonb_set(entity, '{cordoned}', 'true') WHERE name = 'sim-1';
      DELETE FROM instances WHERE name = 'pool-1';
      INSERT INTO users SELECT 'ghost', 1, true, 1, '{}', NULL, 'ghost';
      UPDATE milestones SET entity = '{}' WHERE id LIKE 'host/%';
      UPDATE usage_accounts SET core_ms = core_ms + 1 WHERE address = 'instance/${oldWeb.id}'`);
    const { status, stdout } = await cli('admin verify');
    expect(status).toBe(1);
    for (const finding of [
      `the row ${oldWeb.id} of instances differs from the log in cores, secrets`,
      'of hosts differs from the log in entity',
      'of instances is missing',
      'users has 2 rows, but the log gives 1',
      'of milestones differs',
      'the usage of instances/default is',
      'Run `drover admin rebuild projections usage`',
    ])
      expect(stdout).toContain(finding);
    expect(stdout).not.toContain('s3cret');

    expect(await ok('admin rebuild')).toMatch(/^Rebuilt projections, usage, stream/);
    expect(await findings()).toEqual([]);
  });

  test('a table that is emptied of ended rows alone is rebuilt unasked', async () => {
    await caughtUp();
    await cluster.sql('DELETE FROM groups; DELETE FROM milestones');
    await eventually(async () => expect(await cluster.sql('SELECT name FROM groups')).toEqual([{ name: 'pool' }]));
  });

  test('finds a stream that ends with an event that the log does not have', async () => {
    await caughtUp();
    const [nats, postgres] = [await connectWith(cluster.file.nats), new Client(cluster.file.databaseUrl)];
    await postgres.connect();
    try {
      // A relay would mend it, so this takes the relay's place.
      await eventually(async () => {
        await postgres.query(
          `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'drover-lock'`,
        );
        expect((await postgres.query('SELECT pg_try_advisory_lock($1) AS won', [LOCKS.relay])).rows).toEqual([
          { won: true },
        ]);
      });
      const forged = { ...(await cluster.api.events()).at(-1), subject: 'instance/other' };
      await eventually(async () => {
        await nats.jetstream().publish('drover.events.instance.changed', JSON.stringify(forged));
        expect(await findings()).toEqual(['stream: its last event is not the one in the log']);
      });
    } finally {
      await Promise.all([nats.close(), postgres.end()]);
    }
    await eventually(async () => expect(await findings()).toEqual([]));
  });

  test('finds damage to the log itself', async () => {
    await caughtUp();
    const placements = await cluster.sql(`SELECT position, data ->> 'run' AS run FROM events
      WHERE type = 'instance.placed' ORDER BY position LIMIT 2`);
    const [one, other] = placements;
    await cluster.sql(`
      UPDATE events SET data = replace(data::text, '${other.run}', '${one.run}')::json;
      UPDATE events SET command = command || '{"key": "twice"}' WHERE position IN (${one.position}, ${other.position});
      DELETE FROM events WHERE type = 'instance.changed' AND data -> 'spec' ->> 'priority' = '35'`);
    expect(await findings()).toEqual(
      expect.arrayContaining([
        `runs: the run id ${one.run} had been used by event ${one.position}`,
        `keys: its idempotency key had been used by event ${one.position}`,
        'gaps: the event before it went missing',
        expect.stringMatching(/^replica: this gateway's memory differs from the log in instance/),
      ]),
    );
  });
});
