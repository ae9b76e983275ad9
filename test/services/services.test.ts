// Services through the command line and HTTP. Hooks on simulated hosts succeed at once, so this is about all but them.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cliOf } from '../support/cli';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { drover, ROOT } from '../support/program';

const cluster = sharedCluster(['--sim-hosts', '2']);

const example = (name: string) => join(ROOT, 'examples', 'charms', name);
const { cli, ok, fails } = cliOf(cluster);

function file(name: string, text: string): string {
  writeFileSync(join(cluster.scratch, name), text);
  return join(cluster.scratch, name);
}

function charm(name: string, metadata: string, config = 'options: {}'): string {
  mkdirSync(join(cluster.scratch, name), { recursive: true });
  file(`${name}/metadata.yaml`, `name: ${name}\nsummary: s\ndescription: d\n${metadata}\n`);
  file(`${name}/config.yaml`, config);
  return join(cluster.scratch, name);
}

const service = (name: string) => cluster.api.get(`/v1/services/${name}`);

test('deploy and relate return once all has settled, and the status shows it', async () => {
  const watcher = drover(['status', '--watch'], { DROVER_DIR: cluster.dir });
  cluster.onRemove(() => watcher.stop());
  await watcher.prints(/^Cluster/);
  expect(await ok('deploy --driver sim', example('blog'))).toMatch(/^blog is settled \(.*\): 1 of 1 started\n$/);
  await ok('deploy --driver sim -n 2', example('db'));
  await ok('deploy', example('logger'));
  expect(await ok('relate blog db')).toContain('blog:db and db:server are related');
  await ok('relate logger blog');
  expect(await service('logger')).toMatchObject({ settled: true, units: [{ state: 'started', container: 'blog/0' }] });
  const { settings } = JSON.parse(await ok('relation show db blog --json'));
  expect(Object.keys(settings).sort()).toEqual(['blog/0', 'db/0', 'db/1']);
  await watcher.prints(
    /^blog\/0 +started +blog-0 .*\n {2}logger\/0 +started +blog-0 .*\ndb\/0 [^]*blog:db db:server +store/m,
  );
  await watcher.stop();
});

test('a relation that cannot be made is refused with the reason', async () => {
  await ok('deploy -n 0 --driver sim', charm('twin', 'requires: {main: store, spare: store}'));
  expect(await fails('relate twin db')).toContain('name one of "twin:main db:server", "twin:spare db:server"');
  const refusal = async (...endpoints: string[]) =>
    (await cluster.api.send('POST', '/v1/relations', { endpoints })).body;
  expect(await refusal('blog', 'twin')).toMatchObject({ status: 400, detail: expect.stringContaining('no endpoints') });
  expect(await refusal('db', 'blog')).toMatchObject({ status: 409, detail: expect.stringContaining('already exists') });
  expect((await refusal('blog:nope', 'db')).detail).toContain('blog has no endpoint "nope"');
  expect((await refusal('blog', 'nobody')).detail).toContain('there is no service "nobody"');
});

test('settings from a file arrive as they were typed, all or none, and in no event', async () => {
  const strings = ['a', 'b', 'c', 'd', 'secret'].map((name) => `${name}: {type: string, default: unset}`);
  const typed = charm('typed', '', `options: {${strings.join(', ')}, ratio: {type: float}, count: {type: int}}`);
  const settings = file('typed.yaml', 'typed:\n  a: true\n  b: no\n  c: 1.10\n  d: 0755\n  ratio: 64\n');
  await ok('deploy --driver sim', typed, '--config', settings, '--config', 'secret=hunter2 "$(id)"\n');
  const config = { a: 'true', b: 'no', c: '1.10', d: '0755', ratio: 64, count: null, secret: 'hunter2 "$(id)"\n' };
  expect((await service('typed')).config).toEqual(config);

  expect(await fails('config typed --file', file('bad.yaml', 'a: changed\ncount: 1.5\n'))).toContain(
    'bad.yaml:2: config.count: must be a whole number',
  );
  const { body } = await cluster.api.send('PATCH', '/v1/services/typed', { config: { c: 1.1 } });
  expect(body).toMatchObject({ field: 'config.c', detail: expect.stringContaining('put it in quotes') });
  expect((await service('typed')).config).toEqual(config);

  await ok('config typed secret=hunter3 --reset b --file', file('next.yaml', 'a: null\nc: "2.50"\n'));
  expect((await service('typed')).config).toEqual({ ...config, a: 'unset', b: 'unset', c: '2.50', secret: 'hunter3' });
  const events = JSON.stringify(await cluster.api.events());
  expect(events).toContain('drover.service.configured');
  expect(events).not.toContain('hunter');
});

test('a unit keeps the constraints that it was added under', async () => {
  await ok('project set default --constraints cpu-cores=2');
  await ok('service constraints twin mem=512M');
  await ok('add-unit twin');
  await cluster.api.patch('/v1/services/twin', { constraints: 'mem=1G' });
  await cluster.api.patch('/v1/projects/default', { constraints: '' });
  await cluster.api.post('/v1/services/twin/units', {});
  const { units } = await service('twin');
  expect(units.map(({ constraints }: any) => constraints)).toEqual(['cpu-cores=2 mem=512M', 'mem=1G']);
  expect(await cluster.api.get('/v1/instances/twin-0')).toMatchObject({ cores: 2, memoryMiB: 512 });
  expect(await cluster.api.get('/v1/instances/twin-1')).toMatchObject({ cores: 1, memoryMiB: 1024 });
});

test('an unassigned unit fails a wait until it is assigned, and an upgrade reaches it', async () => {
  await ok('unit unassign twin/0');
  expect(await fails('service wait twin')).toContain('drover unit assign twin/0');
  expect(await ok('unit assign twin/0')).toMatch(/^twin\/0 +started +twin-0/m);
  const { charm: was } = await service('twin');
  await ok('upgrade-charm twin', charm('twin', 'requires: {main: store}'));
  const { charm: now, units } = await service('twin');
  expect(now).not.toBe(was);
  expect(units).toMatchObject([{ charm: now }, { charm: now }]);
});

test('a service is not settled while a unit is stopped, and says what to do', async () => {
  await ok('instance stop db-1');
  const trouble = { code: 'instance-down', detail: 'db/1: its instance db-1 is stopped' };
  expect(await service('db')).toMatchObject({ settled: false, trouble, units: [{ trouble: null }, {}] });
  await ok('expose db');
  expect(await ok('service show db')).toMatch(/State:? +degraded[^]*drover instance start db-1[^]*db\/1 +down/);
  expect(await fails('service wait db')).toMatch(/db\/1: its instance db-1 is stopped\n.*drover instance start db-1/);
  await ok('instance start db-1');
  expect(await ok('service wait db')).toMatch(/^db is settled/);
});

test('removal waits until it is done, and leaves no instance', async () => {
  const { api } = cluster;
  expect(await cli('remove-unit db/1 db-0')).toMatchObject({ status: 2, stderr: expect.stringContaining("'db-0'") });
  expect(await ok('remove-unit db/1')).toBe('db/1 is removed\n');
  expect((await api.post('/v1/services/db/units', {})).items).toMatchObject([{ name: 'db/2' }]);
  await ok('relation remove blog db');
  expect(await ok('service remove blog')).toBe('blog is removed\n');
  expect((await api.get('/v1/relations')).items).toMatchObject([{ endpoints: ['db:ring'] }]);
  expect(await service('logger')).toMatchObject({ units: [] });
  for (const name of ['db', 'logger', 'twin', 'typed']) await api.delete(`/v1/services/${name}`);
  for (const kind of ['services', 'relations', 'instances'])
    await eventually(async () => expect((await api.get(`/v1/${kind}`)).items).toEqual([]));
});

test('a hundred peers settle in fewer events than there are hooks between them', async () => {
  const position = await cluster.api.position();
  expect(await ok('deploy --driver sim -n 100', example('db'))).toMatch(/^db is settled .*100 of 100 started/);
  expect((await cluster.api.position()) - position).toBeLessThan(100 * 100);
});
