// The example charms on three tiny guests, from deployment to removal. Each test starts where the last one ended.
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { TestCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { sh } from '../support/guests';
import { expectClean, Lan } from '../support/lan';
import { ROOT } from '../support/program';

const MOTTO = 'motto-7f3a';
const TITLE = `title-91c2 'one' "two"\n$(touch /tmp/ran) \`id\``;

/** A gate answers nothing, so only a time limit tells that it is shut. */
const FETCH = `
  fetch(process.argv[1], { signal: AbortSignal.timeout(2000) })
    .then((response) => response.text())
    .then(console.log, (error) => console.log(error.cause?.code ?? error.name))
    .then(() => process.exit());`;

const cluster = new TestCluster();
const lan = new Lan(cluster);
const example = (name: string): string => join(ROOT, 'examples/charms', name);

async function cli(...args: string[]): Promise<string> {
  const { status, stdout, stderr } = await cluster.cli(...args);
  if (status !== 0) throw new Error(`drover ${args.join(' ')} exited ${status}: ${stdout}${stderr}`);
  return stdout;
}

const unitOf = async (service: string) => (await cluster.api.get(`/v1/services/${service}`)).units[0];
const urlOf = (place: string): string => `http://${place.replace('/tcp', '')}/`;
const visit = async (place: string) => (await lan.client.run(process.execPath, '-e', FETCH, urlOf(place))).trim();
const expectPage = (place: string, text: string) => eventually(async () => expect(await visit(place)).toContain(text));

/** Where each is reached from outside: `blog` is on the bridge, and `notes` on a user network. */
const at = { blog: '', notes: '' };

beforeAll(async () => {
  await cluster.start();
  await lan.start();
});

afterAll(() => cluster.remove());

test('services deploy and relate, and a subordinate joins its principal', async () => {
  const small = ['--memory', '96M', '--constraints', 'mem=128M', '--no-wait'];
  await Promise.all([
    cli('deploy', example('blog'), '-n', '1', '--network', 'lan', ...small),
    cli('deploy', example('db'), '--network', 'lan', '--config', `motto=${MOTTO}`, ...small),
    cli('deploy', example('logger')),
  ]);
  await cli('relate', 'logger', 'blog', '--no-wait');
  await cli('relate', 'blog', 'db');

  const blog = await unitOf('blog');
  expect(blog).toMatchObject({ state: 'started', ports: ['80/tcp'], reachableAt: [], workload: { state: 'active' } });
  expect(await cluster.api.get('/v1/instances/blog-0')).toMatchObject({ memoryMiB: 128 });
  await cluster.api.shows('/v1/services/logger', {
    units: [{ container: 'blog/0', instance: 'blog-0', workload: { message: 'Beside blog/0' } }],
  });
  expect(await cli('status')).toMatch(/blog/);
  at.blog = `${blog.publicAddress}:80/tcp`;
});

test('an outsider reaches only what is exposed, and a unit reaches any port of another', async () => {
  const db = `${(await unitOf('db')).privateAddress}:80`;
  await sh(cluster, 'db-0', 'echo private >/www/index.html');
  expect(await sh(cluster, 'blog-0', `wget -qO- ${urlOf(db)}`)).toBe('private');
  expect(await visit(at.blog)).toBe('TimeoutError');

  await cluster.api.patch('/v1/services/db', { exposed: true });
  expect(await cli('expose', 'blog')).toContain(at.blog);
  await expectPage(at.blog, `<p>${MOTTO}</p>`);
  expect(await visit(db)).toBe('TimeoutError');
});

test('a setting reaches its hook as text', async () => {
  await cli('service', 'config', 'blog', `title=${TITLE}`);
  await expectPage(at.blog, `<h1>${TITLE.replaceAll('"', '&quot;')}</h1>`);
  await sh(cluster, 'blog-0', 'test ! -e /tmp/ran');
});

test("a unit that is added on a user network is exposed by a forward, beside its instance's own", async () => {
  const template = { memoryMiB: 96, forwards: [{ guestPort: 22 }] };
  await cluster.api.post('/v1/services', { name: 'notes', charm: 'blog', units: 0, template });
  await cli('unit', 'add', 'notes');
  const { host } = await cluster.api.shows('/v1/instances/notes-0', { forwards: [{ guestPort: 22 }] });

  await cli('expose', 'notes');
  const { publicAddress, reachableAt } = await unitOf('notes');
  expect(publicAddress).toBe(lan.addressOf(host));
  await expectPage((at.notes = reachableAt[0]), 'notes/0');
  await cluster.api.shows('/v1/instances/notes-0', { forwards: [{ guestPort: 22 }, { guestPort: 80 }] });
});

test("an upgrade's hook fails, shows its output, and is retried", async () => {
  const copy = join(cluster.scratch, 'blog');
  const hook = (name: string): string => join(copy, 'hooks', name);
  cpSync(example('blog'), copy, { recursive: true, verbatimSymlinks: true });
  writeFileSync(hook('config-changed'), readFileSync(hook('config-changed'), 'utf8').replace('<footer>', '$&new '));
  rmSync(hook('upgrade-charm'));
  const script = '#!/bin/sh\n[ -e /tmp/mended ] || { echo "not mended" >&2; exit 3; }\n';
  writeFileSync(hook('upgrade-charm'), script, { mode: 0o755 });

  await expect(cli('service', 'upgrade', 'blog', copy)).rejects.toThrow(/hook failed: "upgrade-charm"/);
  expect(await unitOf('blog')).toMatchObject({ state: 'error' });
  expect(await cli('unit', 'log', 'blog/0')).toContain('not mended');

  await sh(cluster, 'blog-0', 'touch /tmp/mended');
  await cli('unit', 'resolved', 'blog/0', '--retry');
  await expectPage(at.blog, '<footer>new blog/0');
});

test('guests that migrate stay exposed, and no more than that', async () => {
  await sh(cluster, 'blog-0', 'httpd -p 81 -h /www');
  for (const name of ['blog-0', 'notes-0']) {
    const host = (await cluster.api.get(`/v1/instances/${name}`)).host === 'h1' ? 'h2' : 'h1';
    await cluster.api.post(`/v1/instances/${name}/migrate`, { host });
    await cluster.api.shows(`/v1/instances/${name}`, { state: 'running', host, reason: null });
  }
  await expectPage(at.blog, MOTTO);
  const unopened = at.blog.replace(':80', ':81');
  expect(await sh(cluster, 'db-0', `wget -qO- ${urlOf(unopened)}`)).toContain(MOTTO);
  expect(await visit(unopened)).toBe('TimeoutError');

  const publicAddress = lan.addressOf((await cluster.api.get('/v1/instances/notes-0')).host);
  const moved = { publicAddress, reachableAt: [expect.stringContaining(`${publicAddress}:`)] };
  const { units } = await cluster.api.shows('/v1/services/notes', { units: [moved] });
  await expectPage((at.notes = units[0].reachableAt[0]), 'notes/0');
});

test('new agents close what was unexposed while they were away', async () => {
  const hosts = Object.keys(lan.hosts);
  await Promise.all(hosts.map((host) => lan.agents[host]!.stop()));
  await Promise.all([cli('unexpose', 'blog'), cli('unexpose', 'notes')]);
  await Promise.all([expectPage(at.blog, MOTTO), expectPage(at.notes, 'notes/0')]);

  await Promise.all(hosts.map((host) => lan.startAgent(host)));
  await Promise.all([expectPage(at.blog, 'TimeoutError'), expectPage(at.notes, 'ECONNREFUSED')]);
  await cluster.api.shows('/v1/instances/notes-0', { state: 'running', forwards: [{ guestPort: 22 }] });
  expect(await sh(cluster, 'db-0', `wget -qO- ${urlOf(at.blog)}`)).toContain(MOTTO);
});

test('removal leaves no instance, disk, tap or rule, and no setting is in the events', async () => {
  await Promise.all(['logger', 'blog', 'db', 'notes'].map((name) => cli('service', 'remove', name)));
  for (const kind of ['services', 'relations', 'instances']) await cluster.api.shows(`/v1/${kind}`, { items: [] });
  await cluster.api.emptyTrash();
  for (const [name, host] of Object.entries(lan.hosts)) {
    await eventually(() => expectClean(host));
    const folders = ['disks', 'runs'].map((folder) => join(lan.dirOf(name), folder));
    await eventually(async () => expect(await host.run('find', ...folders, '-type', 'f')).toBe(''));
  }
  const events = JSON.stringify(await cluster.api.events());
  expect(events).toContain('blog/0');
  expect(events).not.toMatch(/motto-7f3a|title-91c2/);
});
