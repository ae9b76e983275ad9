import { parse } from 'csv-parse/sync';
import pino from 'pino';
import { Database, discardUsage, EventReader, UsageProjector } from '#libs/event-log';
import { destroy, newTeam, SIM, tokenFor } from '../access/team';
import { cliOf } from '../support/cli';
import { sharedCluster } from '../support/cluster';
import { SmallAgent } from '../support/small-agent';

const cluster = sharedCluster(['--hosts', '0']);
const { ok, cli } = cliOf(cluster);
const SINCE = 'from=2000-01-01';

/** The project, user and host named shop run one instance, and are all deleted unless they are to stay. */
async function era(instance: string, stays: boolean) {
  const { api } = cluster;
  await SmallAgent.join(cluster, 'shop');
  const { member } = await newTeam(api, 'shop');
  const { id } = await member.running(instance);
  await member.ok('PUT', `/v1/groups/${instance}s`, { size: 0, template: SIM });
  const [project, user, host] = await Promise.all(
    ['projects', 'users', 'hosts'].map(async (kind): Promise<string> => (await api.get(`/v1/${kind}/shop`)).id),
  );
  const position = await api.position();
  if (!stays) {
    await member.post(`/v1/groups/${instance}s/free`);
    await destroy(member, id);
    for (const kind of ['projects', 'users', 'hosts']) await api.delete(`/v1/${kind}/shop`);
  }
  return { id, project, user, host, position, member };
}

let first: Awaited<ReturnType<typeof era>>;
let second: typeof first;
let refusal: string;

beforeAll(async () => {
  first = await era('relic', false);
  refusal = (await cli('usage --project shop')).stderr;
  second = await era('fresh', true);
});

const namesAt = async (path: string, api = cluster.api) => (await api.get(path)).items.map(({ name }: any) => name);

test('a project, a user and a host each have a bill of their own, apart from a deleted namesake', async () => {
  const { api } = cluster;
  const usage = (more: string) => api.get(`/v1/usage?${SINCE}&${more}`);
  for (const by of ['project', 'user', 'host'] as const)
    expect((await usage(`by=${by}`)).items).toMatchObject(
      [first, second].map((each) => ({ key: 'shop', id: each[by] })),
    );
  expect((await usage('by=instance&project=shop')).items).toMatchObject([{ name: 'fresh', projectId: second.project }]);
  const focus: any[] = parse(await usage('format=focus'), { columns: true });
  expect(new Set(focus.map((row) => row.SubAccountId))).toEqual(new Set([first.project, second.project]));

  expect(refusal).toContain(first.project);
  const shown = await ok(`usage --by instance --from 2000-01-01 --project ${first.project}`);
  expect([shown.includes('relic'), shown.includes('fresh')]).toEqual([true, false]);
});

test("a deleted project's past opens by its id, or by its name at a moment when it had that", async () => {
  const { api } = cluster;
  const [old, then] = [`project=${first.project}`, `at=${first.position}`];
  for (const project of [old, 'project=shop']) {
    expect(await namesAt(`/v1/instances?${project}&${then}`)).toEqual(['relic']);
    expect(await namesAt(`/v1/groups?${project}&${then}`)).toEqual(['relics']);
    expect(await api.get(`/v1/instances/relic?${project}&${then}`)).toMatchObject({
      id: first.id,
      projectId: first.project,
      state: 'running',
    });
  }
  expect(await namesAt(`/v1/instances?${old}&state=destroyed`)).toEqual(['relic']);
  for (const path of [first.id, 'relic/why'])
    expect(await api.get(`/v1/instances/${path}?${old}`)).toMatchObject({ id: first.id, state: 'destroyed' });
  expect((await api.get(`/v1/instances/${first.id}/events?${old}`)).items.at(-1).type).toBe(
    'drover.instance.destroyed',
  );
  expect(await ok(`instance why relic --project ${first.project}`)).toContain('shop created it');
});

test("neither project's id reaches what is the other's", async () => {
  const { api } = cluster;
  const [old, heir] = [first, second].map(({ project }) => `project=${project}`);
  for (const query of [old, `${heir}&at=${first.position}`, `${heir}&state=destroyed`])
    expect([query, await namesAt(`/v1/instances?${query}`)]).toEqual([query, []]);
  for (const [query, { id, project }] of [[old, first] as const, [heir, second] as const]) {
    const { items } = await api.get(`/v1/events?${query}&type=drover.instance.created,drover.project.created`);
    expect(items.map(({ subject }: any) => subject)).toEqual([`project/${project}`, `instance/${id}`]);
    const { items: changed } = await api.get(`/v1/diff?from=${first.position}&${query}`);
    expect(changed.filter(({ kind }: any) => kind === 'instance')).toMatchObject([{ id }]);
  }
  expect((await api.send('POST', `/v1/instances/fresh/stop?${old}`)).status).toBe(404);
  for (const path of [
    `usage?${old}`,
    `events?${old}`,
    `instances?${old}&at=${first.position}`,
    `instances/${first.id}`,
  ])
    expect([path, (await second.member.send('GET', `/v1/${path}`)).status]).toEqual([path, 404]);
});

test("an idempotency key of a deleted user means nothing to that user's namesake", async () => {
  const { api } = cluster;
  const create = async (name: string) => {
    await api.post('/v1/users', { name: 'ann' });
    const ann = await tokenFor(api, { user: 'ann', role: 'member', project: 'default' });
    const { status } = await ann.send('POST', '/v1/instances', { name, ...SIM }, { 'idempotency-key': 'k' });
    await api.delete('/v1/users/ann');
    return status;
  };
  expect([await create('one'), await create('two')]).toEqual([201, 201]);
});

test("a removed host's disks are not its namesake's, unless that joins from the same folder", async () => {
  const { api } = cluster;
  const agent = await SmallAgent.join(cluster, 'rack');
  const { id } = await api.get('/v1/hosts/rack');
  await api.running('db', { host: 'rack' });
  await api.delete('/v1/hosts/rack?force=true');
  const heir = await SmallAgent.join(cluster, 'rack');
  await api.post('/v1/instances/db/start');
  const removed = `rack[removed:${id}]`;
  await api.shows('/v1/instances/db', {
    state: 'pending',
    diskHost: removed,
    reason: expect.stringContaining(removed),
  });
  expect(await api.get('/v1/instances/db/console-log')).toBe('');
  expect(heir.started).toEqual([]);

  const { joinToken: token } = await api.post('/v1/hosts/rack/join-token');
  await api.post('/v1/join', { token, previous: agent.token });
  expect(await api.get('/v1/instances/db')).toMatchObject({ diskHost: 'rack', pinnedHost: 'rack' });
});

test('the cluster tells namesakes apart after a restart too, and agrees with its log', async () => {
  await cluster.detach();
  await cluster.up.stop();
  await cluster.start();
  expect(await namesAt(`/v1/instances?project=${first.project}&state=destroyed`)).toEqual(['relic']);
  expect(await cli('admin verify')).toMatchObject({ status: 0 });
});

test('events without ids, as 0.1.0 wrote them, give the same bills, also to sinks that take over from each other', async () => {
  const { api } = cluster;
  const period = `${SINCE}&to=${new Date().toISOString()}`;
  const bills = () =>
    Promise.all(['project', 'user', 'host'].map((by) => api.shows(`/v1/usage?${period}&by=${by}`, { final: true })));
  const [before, position] = [await bills(), await api.position()];
  await cluster.sql(`UPDATE events SET data = (data::jsonb - '{projectId,userId,hostId}'::text[])::json`);
  const database = await Database.open(cluster.file.databaseUrl, pino({ enabled: false }));
  cluster.onRemove(() => database.close());
  await discardUsage(database);
  for (let reached = 0; reached < position;) {
    const projector = new UsageProjector(database, (after) => new EventReader(database).readCommands(after, 10));
    await projector.step();
    await projector.step();
    reached = projector.position!;
  }
  expect(await bills()).toEqual(before);
});
