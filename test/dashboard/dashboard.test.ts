// One operator's sitting, in real Chromium, with a real guest from the image tiny. Each test goes on from the one before.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Browser } from 'playwright-core';
import { launchChromium } from '../bench/chromium';
import { Tab } from '../support/browser';
import { cliOf } from '../support/cli';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { makeDataIso } from '../support/isos';
import { drover } from '../support/program';

const MARKUP = '<img src=x onerror=alert(1)><b>bold</b>';

const cluster = sharedCluster(['--hosts', '2', '--sim-hosts', '2']);
const { ok } = cliOf(cluster);
let browser: Browser;
let tab: Tab;

beforeAll(async () => {
  browser = await launchChromium();
  tab = await Tab.open(browser, cluster.file.url);
});
afterEach(() => expect(tab.faults.splice(0)).toEqual([]));
afterAll(() => browser?.close());

const isAccessible = async (which = tab) => expect(await which.findings()).toEqual([]);

const tilesOn = (host: string) => tab.the('group', host).locator('.tiles a');

const hasRows = (table: string, rows: unknown[][]) =>
  eventually(async () => expect(await tab.rows(table)).toEqual(rows.map((cells) => expect.arrayContaining(cells))));

test('its files need no token, come under a strict policy, and are all that is served', async () => {
  const { url } = cluster.file;
  const [page, deep] = [await fetch(url), await fetch(`${url}/instances/default/web-1/console`)];
  const policy = page.headers.get('content-security-policy');
  expect(policy).toMatch(/^default-src 'none'; script-src 'self'; /);
  expect(policy).not.toMatch(/unsafe|\*/);
  expect(deep.status).toBe(200);
  expect(deep.headers.get('content-security-policy')).not.toBe(policy);
  for (const path of ['/assets/..%2F..%2Fapps%2Fcli%2Fmain.js', '/assets/none.js', '/nothing'])
    expect((await fetch(url + path)).status).toBe(404);
});

test('a script is kept for a year, and is compressed for a browser that takes that', async () => {
  const { url } = cluster.file;
  const [script] = /\/assets\/[^"]+\.js/.exec(await (await fetch(url)).text())!;
  const get = (encoding: string) => fetch(url + script, { headers: { 'accept-encoding': encoding } });
  const [packed, plain] = [await get('gzip, br'), await get('identity')];
  expect([packed.headers.get('content-encoding'), plain.headers.get('content-encoding')]).toEqual(['gzip', null]);
  expect(packed.headers.get('cache-control')).toBe('public, max-age=31536000, immutable');
  expect(await packed.text()).toBe(await plain.text());
});

test('a wrong token is refused beside its field, and the right one signs in', async () => {
  await tab.visit('/');
  await tab.page.getByLabel('Token').fill('wrong');
  await tab.press('Sign in');
  expect(await tab.refusalOf('Token')).toBe('the token is not valid');
  await isAccessible();
  await tab.page.getByLabel('Token').fill(` ${cluster.file.token} `);
  await tab.page.keyboard.press('Enter');
  await tab.sees('Nothing needs attention');
  expect(await tab.the('navigation', 'Main').getByRole('link').allInnerTexts()).toEqual([
    'Overview',
    'Instances',
    'Hosts',
    'Groups',
    'Services',
    'Volumes',
    'Pools',
    'Backups',
    'Jobs',
    'Trash',
    'Usage',
    'Events',
  ]);
  expect(await tab.page.evaluate('JSON.stringify([localStorage, document.cookie])')).toBe('[{},""]');
});

test('the form shows the reason for a refusal beside its field, and then creates a guest', async () => {
  await tab.follow('Instances');
  await tab.sees('No instances');
  await tab.follow('Create instance');
  const field = (label: string) => tab.page.getByLabel(label, { exact: true });
  await field('Name').fill('no spaces');
  await field('Memory').fill('lots');
  await tab.press('Create');
  expect(await tab.refusalOf('Memory')).toBe('Expected a size, such as 512, 512M or 1.5G.');
  await field('Memory').fill('128M');
  await tab.press('Create');
  const { body } = await cluster.api.send('POST', '/v1/instances', { name: 'no spaces' });
  expect(`name: ${await tab.refusalOf('Name')}`).toBe(body.detail);
  await field('Name').fill('web-1');
  await tab.page.getByText('More options').click();
  await field('Labels').fill(`note=${MARKUP}`);
  await isAccessible();
  await tab.press('Create');
  await tab.isIn('running');
  await tab.sees(`note=${MARKUP}`);
  expect(await cluster.api.get('/v1/instances/web-1')).toMatchObject({ image: 'tiny', memoryMiB: 128, driver: 'qemu' });
  await isAccessible();
});

test('what is typed in the console runs in the guest, before and after a migration', async () => {
  async function types(sum: string, result: number) {
    await tab.page.locator('.console').click();
    await tab.page.keyboard.type(`echo got$((${sum}))\n`);
    await tab.sees(`got${result}`);
  }
  await tab.follow('Console');
  await tab.sees(/#\s*$/, tab.page.locator('.xterm-rows'));
  await types('6*7', 42);
  await tab.page.keyboard.press('Control+]');
  expect(await tab.page.locator('.console:focus-within').count()).toBe(0);
  await isAccessible();

  const { host } = await cluster.api.get('/v1/instances/web-1');
  const other = host === 'local-1' ? 'local-2' : 'local-1';
  await tab.confirm('Migrate', (dialog) => dialog.getByLabel('To host').selectOption({ label: other }));
  await cluster.api.shows('/v1/instances/web-1', { state: 'running', host: other });
  await types('7*8', 56);

  await tab.follow('Story');
  // A poll of the guest may be told after the move.
  await tab.sees(`It moved from ${host} to ${other}`);
  await tab.sees('pending', tab.page.getByRole('listitem').last());
  await isAccessible();
});

test('a snapshot is taken, and deleted only on a yes', async () => {
  await tab.follow('Snapshots');
  await tab.confirm('Take snapshot', async (dialog) => {
    await dialog.getByLabel('Name').fill('early');
    await dialog.getByLabel('Save its memory too').check();
  });
  await hasRows('Snapshots', [['early', expect.stringMatching(/ MiB$/), 'with memory']]);
  await tab.press('Delete');
  await tab.sees('Delete the snapshot early?');
  await isAccessible();
  await tab.page.keyboard.press('Enter');
  await tab.page.getByRole('dialog').waitFor({ state: 'detached' });
  expect((await cluster.api.get('/v1/instances/web-1/snapshots')).items).toHaveLength(1);
  await tab.confirm('Delete');
  await tab.sees('No snapshots');
});

test("a unit's error leads from the overview to its log, which stays text, and is resolved", async () => {
  const charm = join(cluster.scratch, 'shaky');
  mkdirSync(join(charm, 'hooks'), { recursive: true });
  writeFileSync(join(charm, 'metadata.yaml'), 'name: shaky\nsummary: s\ndescription: d\nrequires:\n  db: ledger\n');
  const hook = `#!/bin/sh\n[ -e /tried ] && exit 0\ntouch /tried\necho '${MARKUP}'\nexit 3\n`;
  writeFileSync(join(charm, 'hooks', 'install'), hook, { mode: 0o755 });
  await ok(`deploy ${charm} --to web-1 --no-wait`);
  writeFileSync(join(charm, 'metadata.yaml'), 'name: books\nsummary: s\ndescription: d\nprovides:\n  db: ledger\n');
  await ok(`deploy ${charm} -n 0 --no-wait`);
  await cluster.api.post('/v1/relations', { endpoints: ['shaky', 'books'] });

  await tab.follow('Overview');
  await tab.follow('shaky/0');
  await tab.press('Log');
  await tab.sees(MARKUP, tab.page.getByRole('dialog'));
  await isAccessible();
  await tab.press('Close');
  await tab.confirm('Resolve');
  await tab.isIn('settled');

  await tab.follow('Services');
  await tab.sees('ledger', tab.the('img', 'shaky:db to books:db'));
  await isAccessible();
});

test('a drain shows its progress, and the map shows where the guest went', async () => {
  const { host } = await cluster.api.get('/v1/instances/web-1');
  await tab.follow('Hosts');
  await tab.sees(host);
  await isAccessible();
  await tab.follow(host);
  await tab.confirm('Drain');
  await tab.sees('1 moved, 0 of 1 still here');
  await tab.sees('Nothing runs here');
  await isAccessible();
  await tab.press('Uncordon');
  await tab.the('button', 'Cordon').waitFor();

  await tab.follow('Overview');
  await tilesOn(host === 'local-1' ? 'local-2' : 'local-1').waitFor();
  expect(await tilesOn(host).count()).toBe(0);
});

test('tiles are sized by memory, and a forecast is drawn on the map', async () => {
  await cluster.api.post('/v1/hosts/sim-2/cordon');
  await cluster.api.running('safe', { ha: true, memoryMiB: 4096 });
  await cluster.api.running('plain', { memoryMiB: 1024 });
  await cluster.api.post('/v1/hosts/sim-2/uncordon');
  await tilesOn('sim-1').nth(1).waitFor();
  const [large, small] = await Promise.all([0, 1].map((index) => tilesOn('sim-1').nth(index).boundingBox()));
  expect((large!.width * large!.height) / (small!.width * small!.height)).toBeCloseTo(4, 0);

  await tab.follow('sim-1');
  await tab.follow('What if this host dies?');
  await tab.the('link', 'safe', tab.the('group', 'sim-2')).and(tab.page.locator('[data-fate=arrives]')).waitFor();
  await hasRows('Outcomes', [
    ['safe', 'starts again', 'sim-2'],
    ['plain', 'does not fail over'],
  ]);
  await isAccessible();
});

test('a pending instance needs attention, and says why each host refuses it', async () => {
  await cluster.api.create('giant', { cores: 200 });
  await tab.follow('Overview');
  await tab.sees('Needs attention');
  await isAccessible();
  await tab.follow('giant');
  const { hosts } = await cluster.api.get('/v1/instances/giant/explain');
  await hasRows(
    "Each host's reason",
    hosts.map(({ host, reason }: any) => [host, reason]),
  );
  await tab.confirm('Destroy');
  await hasRows('Instances', [['plain'], ['safe'], ['web-1']]);
});

test('every action of a state is offered in it, and works', async () => {
  await tab.follow('plain');
  const steps = [
    ['Pause', 'paused'],
    ['Unpause', 'running'],
    ['Suspend', 'suspended'],
    ['Resume', 'running'],
    ['Stop', 'stopped'],
  ];
  for (const [action, state] of steps) {
    await (state === 'running' ? tab.press(action!) : tab.confirm(action!));
    await tab.isIn(state!);
  }
  const labels = { lines: 'a\nb=c', padded: 'd ' };
  await cluster.api.ok('PATCH', '/v1/instances/plain', { labels });
  await tab.sees('padded=d');
  await tab.confirm('Change', async (dialog) => {
    await dialog.getByLabel('Memory').fill('2G');
    await dialog.getByLabel('Labels').pressSequentially('e=f');
    await cluster.api.ok('PATCH', '/v1/instances/plain', { priority: 7, labels: { ...labels, late: '1' } });
  });
  const changed = await cluster.api.get('/v1/instances/plain');
  expect([changed.labels, changed.priority]).toEqual([{ ...labels, late: '1', e: 'f' }, 7]);
  await tab.press('Start');
  await tab.isIn('running');
  const { run } = await cluster.api.shows('/v1/instances/plain', { memoryMiB: 2048 });
  await tab.confirm('Restart');
  await cluster.api.shows('/v1/instances/plain', { state: 'running', run: expect.not.stringMatching(run) });
});

test('a rolling update is followed, paused and rolled back', async () => {
  const commit = (template: object) =>
    cluster.api.ok('PUT', '/v1/groups/pool', { size: 3, template: { driver: 'sim', ...template } });
  await commit({});
  await tab.follow('Groups');
  await hasRows('Groups', [['pool', 'converged', '3 of 3']]);
  await isAccessible();
  await tab.follow('pool');
  await commit({ memoryMiB: 512 });
  await tab.sees('Updated to revision 2');
  await tab.sees('3 of 3 ready');

  await commit({ hostLabels: { rack: 'none' } });
  await tab.sees('Updating to revision 3');
  await tab.sees('0 of 3 ready');
  await tab.press('Pause');
  await tab.isIn('paused');
  await isAccessible();
  await tab.confirm('Roll back', (dialog) => dialog.getByText('template.hostLabels').waitFor());
  await tab.isIn('converged');
  await tab.press('Scale');
  await tab.page.getByLabel('Size').fill('2');
  const newest = (await cluster.api.get('/v1/groups/pool')).instances.at(-1).name;
  await tab.page.getByRole('dialog').getByText(newest).waitFor();
  await isAccessible();
  await tab.press('Cancel');
  expect((await cluster.api.get('/v1/groups/pool')).spec.template).toMatchObject({ memoryMiB: 512 });
});

test('the slider shows the lists and the map as they were, and offers no change there', async () => {
  const events = await cluster.api.events();
  const then = events.find(({ type, data }) => type === 'drover.instance.running' && data.name === 'web-1');

  await tab.follow('Instances');
  await tab.page.getByLabel('Search').fill('NOTE=<img');
  await hasRows('Instances', [['web-1']]);
  await tab.page.getByLabel('Search').fill('');
  await tab.page.getByRole('slider').fill(then.id);
  await tab.sees(`The past ${then.time.slice(0, 19).replace('T', ' ')}`);
  await hasRows('Instances', [['web-1', 'running', then.data.host]]);
  expect(await tab.the('link', 'Create instance').count()).toBe(0);
  await isAccessible();

  await tab.follow('Groups');
  await tab.sees('No groups');
  await tab.follow('Services');
  await tab.sees('No services');
  await tab.follow('Overview');
  await tab.page.reload();
  await tilesOn(then.data.host).click();
  await tab.isIn('running');
  expect(await tab.page.getByRole('main').getByRole('button').count()).toBe(0);
  await tab.press('Back to now');
  await tab.the('button', 'Destroy').waitFor();
});

test('usage is charted by project, and downloads as CSV', async () => {
  await tab.follow('Usage');
  await tab.page.locator('.recharts-bar-rectangle path').first().waitFor();
  await hasRows('Usage by project', [['default']]);
  await isAccessible();
  const [download] = await Promise.all([tab.page.waitForEvent('download'), tab.press('Download CSV')]);
  expect(readFileSync(await download.path(), 'utf8')).toMatch(/coreSeconds.*\r?\n.*default,/);
});

test('events come as they happen, and by type', async () => {
  await tab.follow('Events');
  await tab.page.getByLabel('Type').selectOption('host.cordoned');
  const before = (await cluster.api.get('/v1/events?type=drover.host.cordoned')).items
    .map(({ id }: any) => [id])
    .reverse();
  await hasRows('Events', before);
  await cluster.api.post('/v1/hosts/sim-1/cordon');
  await hasRows('Events', [['host.cordoned', 'sim-1', 'admin'], ...before]);
  await isAccessible();
  await tab.visit('/events?at=junk');
  await tab.sees('at: must be', tab.page.getByRole('main'));
  await tab.press('Back to now');
  expect(await tab.page.locator('[type=range]:focus').count()).toBe(1);
});

test("the form makes a blank guest with a CD and its system's hardware, which is then changed", async () => {
  await ok('image upload setup', await makeDataIso(cluster.scratch, 'setup'));
  await tab.visit('/instances');
  await tab.follow('Create instance');
  const field = (label: string) => tab.page.getByLabel(label, { exact: true });
  await field('Name').fill('fresh');
  await field('Image').selectOption({ label: 'None: install from a CD' });
  await field('CD').selectOption({ label: 'setup' });
  await field('System').selectOption({ label: 'Other' });
  await field('Disk').fill('64M');
  await tab.page.locator('summary', { hasText: 'Hardware' }).click();
  await field('NIC model').selectOption('virtio');
  await isAccessible();
  await tab.press('Create');
  await tab.isIn('running');
  await cluster.api.shows('/v1/instances/fresh', { image: null, cdroms: ['setup'], diskMiB: 64 });
  await tab.sees('BIOS, sata disks, virtio NICs');

  await tab.confirm('Change hardware', async (dialog) => {
    await dialog.getByLabel('Add a NIC on').selectOption('default');
    await dialog.getByLabel('Disk bus').selectOption('scsi');
  });
  const { nics } = await cluster.api.shows('/v1/instances/fresh', {
    pendingChanges: [expect.objectContaining({ field: 'diskBus', applied: 'sata', wanted: 'scsi' })],
  });
  expect(nics).toHaveLength(2);
  await tab.sees('Pending changes');
  await cluster.api.ok('POST', '/v1/instances/fresh/stop', { force: true });
});

test('no view is wider than a narrow screen', async () => {
  await tab.page.setViewportSize({ width: 360, height: 700 });
  for (const [view, part] of Object.entries({
    Overview: '.plot',
    Instances: 'td',
    Hosts: 'td',
    Services: '.graph',
    Usage: '.chart',
    Events: 'td',
  })) {
    await tab.follow(view);
    await tab.page.locator(`${part}:visible`).first().waitFor();
    expect([view, await tab.page.evaluate('document.documentElement.scrollWidth <= innerWidth')]).toEqual([view, true]);
  }
  await tab.page.setViewportSize({ width: 1280, height: 800 });
});

test('Back returns to where a view was left', async () => {
  const offset = () => tab.page.evaluate('scrollY');
  await tab.page.setViewportSize({ width: 1280, height: 400 });
  await tab.follow('Overview');
  await tilesOn('sim-1').first().scrollIntoViewIfNeeded();
  await tab.page.evaluate('new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)))');
  const left = await offset();
  expect(left).toBeGreaterThan(0);
  await tab.the('link', 'Events').dispatchEvent('click');
  await tab.the('heading', 'Events').waitFor();
  expect(await offset()).toBe(0);
  await tab.page.goBack();
  await eventually(async () => expect(await offset()).toBe(left));
  await tab.page.setViewportSize({ width: 1280, height: 800 });
});

test('a sign-in that is overtaken by another is given up', async () => {
  const late = await Tab.open(browser, cluster.file.url);
  await late.page.route(
    '**/v1/**',
    (route) => route.request().headers().authorization === 'Bearer slow' || route.continue(),
  );
  await Promise.all([late.page.waitForRequest('**/v1/whoami'), late.visit('/#token=slow')]);
  await Promise.all([late.page.waitForEvent('requestfailed'), late.visit(`/#token=${cluster.file.token}`)]);
  await late.sees('Capacity');
  expect(late.faults).toEqual([]);
  await late.page.context().close();
});

test('`drover dashboard` signs a viewer in, who is offered no change, until the token is revoked', async () => {
  const { id, token } = await cluster.api.post('/v1/tokens', { role: 'viewer', project: 'default' });
  const [opener, copy] = [join(cluster.scratch, 'opener'), join(cluster.scratch, 'opened.html')];
  // It fails once it has its copy, which spares the wait for a browser.
  writeFileSync(opener, `#!/bin/sh\ncp -p "\${1#file://}" ${copy}\necho "$@" >${opener}.args\nexit 1\n`, {
    mode: 0o755,
  });
  const { stdout } = await drover(['dashboard'], { DROVER_URL: cluster.file.url, DROVER_TOKEN: token, BROWSER: opener })
    .ended;
  expect(stdout).toMatch(new RegExp(`^${cluster.file.url}/#token=ticket\\.[\\w-]+\n$`));
  expect(stdout + readFileSync(copy, 'utf8')).not.toContain(token);
  expect(readFileSync(`${opener}.args`, 'utf8')).not.toContain(token);

  const viewer = await Tab.open(browser, cluster.file.url);
  await viewer.page.goto(`file://${copy}`, { waitUntil: 'commit' });
  await viewer.follow('Instances');
  expect(viewer.page.url()).toBe(`${cluster.file.url}/instances`);
  await viewer.follow('web-1');
  await viewer.isIn('running');
  expect(await viewer.page.getByRole('main').getByRole('button').count()).toBe(0);
  for (const name of ['Hosts', 'Console']) expect(await viewer.the('link', name).count()).toBe(0);

  await cluster.api.patch('/v1/projects/default', { quota: { cores: 70 } });
  const then = await cluster.api.position();
  await cluster.api.patch('/v1/projects/default', { quota: { cores: 90 } });
  await viewer.visit(`/?at=${then}`);
  await viewer.sees('of 70');
  await viewer.press('Back to now');
  await viewer.sees('of 90');

  const second = await viewer.page.context().newPage();
  await second.goto(`${cluster.file.url}/groups`);
  await viewer.sees('pool', second);
  await cluster.api.delete(`/v1/tokens/${id}`);
  await viewer.sees('You were signed out');
  expect(viewer.faults).toEqual([`fetched file://${copy}`]);
  await viewer.page.context().close();
});

test('a lost connection is shown, and the page catches up by itself', async () => {
  await tab.follow('Instances');
  await tab.page.getByLabel('Search').fill('sim-');
  await tab.sees('plain');
  await cluster.up.stop('SIGTERM');
  await tab.sees('The connection is lost');
  await tab.page.context().setOffline(true);
  await cluster.start();
  await cluster.api.delete('/v1/groups/pool');
  await cluster.api.post('/v1/bulk/destroy', { name: '*a*' });
  await cluster.api.running('late');
  await tab.page.context().setOffline(false);
  await hasRows('Instances', [['late', 'running simulated']]);
  await tab.page.getByText('The connection is lost').waitFor({ state: 'detached' });
});
