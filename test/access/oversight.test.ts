// What an admin of several projects sees, and whether the advice that they are given can be followed.
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Api } from '../support/api';
import { cliOf } from '../support/cli';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { drover } from '../support/program';
import { SmallAgent } from '../support/small-agent';

const cluster = sharedCluster(['--sim-hosts', '2']);
const { cli, ok, fails } = cliOf(cluster);
let member: Api;

const namesIn = ({ items }: any) => items.map(({ project, name, instance }: any) => `${project}/${name ?? instance}`);

beforeAll(async () => {
  const { api, file } = cluster;
  await api.post('/v1/projects', { name: 'shop', quota: { cores: 10 } });
  await api.post('/v1/users', { name: 'ann' });
  member = new Api(file.url, (await api.post('/v1/tokens', { user: 'ann', role: 'member', project: 'shop' })).token);
  for (const each of [api, member]) await each.running('web', { host: 'sim-1', ha: true });
});

test('an admin lists all projects at once, and a member only its own', async () => {
  const { api } = cluster;
  const before = await api.position();
  for (const each of [api, member]) await each.ok('PUT', '/v1/groups/pool', { size: 0, template: { driver: 'sim' } });
  for (const [path, name] of Object.entries({ instances: 'web', protection: 'web', groups: 'pool' })) {
    expect(namesIn(await api.get(`/v1/${path}?allProjects=true`))).toEqual([`default/${name}`, `shop/${name}`]);
    expect(namesIn(await member.get(`/v1/${path}?allProjects=true`))).toEqual([`shop/${name}`]);
  }
  await member.delete(`/v1/instances/${(await member.running('brief')).id}`);
  await member.create('late', { cores: 2, hostLabels: { rack: 'none' } });
  await eventually(async () =>
    expect(namesIn(await api.get('/v1/instances?allProjects=true&state=destroyed'))).toEqual(['shop/brief']),
  );
  expect(namesIn(await api.get(`/v1/diff?allProjects=true&from=${before}`))).toEqual(['shop/late']);
  await member.delete('/v1/instances/late');
  for (const path of ['services', 'relations', 'charms', 'images'])
    expect((await api.send('GET', `/v1/${path}?allProjects=true`)).status).toBe(200);

  expect(await ok('vm ls -A --host sim-1')).toMatch(/^PROJECT +NAME .*\ndefault +web .*\nshop +web .*\n$/);
  expect((await cli('vm ls --host sim-1')).stderr).toContain('--all-projects');
  expect(await fails('vm ls -A --project shop')).toContain('--all-projects: cannot be combined');
});

test('advice that is followed word for word acts on the same project, and not on a namesake', async () => {
  const advice = /`drover (.*?)`/.exec(await fails('vm set web --role other --project shop'))![1]!;
  await ok(advice);
  expect((await member.get('/v1/instances/web')).state).toBe('stopped');
  expect((await cluster.api.get('/v1/instances/web')).state).toBe('running');
});

test('an instance that fits nowhere is mended while it waits, and then starts', async () => {
  await cluster.api.create('slip', { memoryMiB: 512_000, diskMiB: 512_000, host: 'sim-1', hostLabels: { rack: 'x' } });
  await ok('vm set slip --memory 512M --disk-size 500M --host sim-2 --remove-host-label rack');
  expect(await cluster.api.reaches('slip', 'running')).toMatchObject({ host: 'sim-2', diskMiB: 500, hostLabels: {} });
  await ok('vm destroy slip');
});

test('a project has the quota of the moment that is asked for', async () => {
  const then = await cluster.api.position();
  await cluster.api.patch('/v1/projects/shop', { quota: { cores: 20 } });
  expect((await member.get(`/v1/projects/shop?at=${then}`)).quota).toEqual({ cores: 10 });
});

test('what a cordoned host has left is not free capacity', async () => {
  const freeCores = async () => {
    const { cores, usedCores } = (await cluster.api.get('/v1/cluster')).capacity;
    return cores - usedCores;
  };
  const before = await freeCores();
  const { cores, usedCores } = await cluster.api.post('/v1/hosts/sim-1/cordon');
  expect([usedCores, await freeCores()]).toEqual([1, before - (cores - 1)]);
  await cluster.api.post('/v1/hosts/sim-1/uncordon');
});

test('a bulk destroy does not ask after each instance', async () => {
  await ok('vm create load --driver sim --count 60');
  const paths: string[] = [];
  const counter = createServer((asked, answer) => {
    paths.push(asked.url!);
    const { method, headers } = asked;
    const relay = request(cluster.file.url + asked.url!, { method, headers }, (given) =>
      given.pipe(answer.writeHead(given.statusCode!, given.headers)),
    );
    asked.pipe(relay);
  }).listen(0, '127.0.0.1');
  await once(counter, 'listening');
  const env = {
    DROVER_URL: `http://127.0.0.1:${(counter.address() as AddressInfo).port}`,
    DROVER_TOKEN: cluster.file.token,
  };
  const outcome = await drover(['vm', 'destroy', 'load-*', '--yes'], env).ended.finally(() => counter.close());
  expect(outcome).toMatchObject({ status: 0, stdout: '60 instances (simulated): 60 destroyed\n' });
  expect(paths.filter((path) => path.startsWith('/v1/instances/'))).toEqual([]);
  expect(namesIn(await cluster.api.get('/v1/instances'))).toEqual(['default/web']);
});

describe('beside a host that never finishes a migration', () => {
  let agent: SmallAgent;

  beforeAll(async () => {
    agent = await SmallAgent.join(cluster, 'deaf', { features: ['migration'] });
    for (const name of ['one', 'two']) await member.running(name, { host: 'deaf', hints: { allowElsewhere: true } });
  });

  test.each([
    ['vm migrate one --project shop', /migration goes on.*`drover instance cancel-migration one --project shop`/],
    ['host drain deaf', /drain goes on.*`drover host uncordon deaf`/],
  ])('Ctrl-C of `%s` says that it goes on, as it does', async (line, said) => {
    const program = drover(line.split(' '), { DROVER_DIR: cluster.dir });
    await eventually(() => expect(program.stderr).toMatch(/migrating|draining/));
    expect((await program.stop('SIGINT')).stderr).toMatch(said);
    expect(program.child.signalCode).toBe('SIGINT');
    expect((await member.get('/v1/instances/one')).state).toBe('migrating');
  });

  test("a member's status names its guests once that host is silent, with advice for its project once they stop", async () => {
    await cluster.api.patch('/v1/settings', { heartbeatMs: 200, hostTimeoutMs: 3000 });
    agent.silent = true;
    await cluster.api.shows('/v1/hosts/deaf', { state: 'down' });
    const env = { DROVER_URL: cluster.file.url, DROVER_TOKEN: member.token };
    expect((await drover(['status'], env).ended).stdout).toMatch(/Needs attention:\n +instance one +orphaned/);
    await cluster.api.post('/v1/hosts/deaf/fence');
    expect(await ok('status')).toMatch(
      /instance two \(in shop\) +stopped: .*`drover instance start two --project shop`/,
    );
  });
});
