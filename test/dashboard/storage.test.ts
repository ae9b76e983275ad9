// The views of volumes, pools, backups, jobs and the trash, in real Chromium. Each test goes on from the one before.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Browser, Locator } from 'playwright-core';
import { launchChromium } from '../bench/chromium';
import { endOf } from '../support/backups';
import { Tab } from '../support/browser';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { TINY } from '../support/guests';
import { makeDataIso } from '../support/isos';
import { slowHost } from '../support/slow-host';

const cluster = sharedCluster(['--hosts', '1', '--sim-hosts', '2']);
let browser: Browser;
let tab: Tab;

beforeAll(async () => {
  browser = await launchChromium();
  tab = await Tab.open(browser, cluster.file.url);
  await tab.visit(`/volumes#token=${cluster.file.token}`);
});
afterEach(() => expect(tab.faults.splice(0)).toEqual([]));
afterAll(() => browser?.close());

const isAccessible = async () => expect(await tab.findings()).toEqual([]);

const hasRows = (table: string, rows: unknown[][]) =>
  eventually(async () => expect(await tab.rows(table)).toEqual(rows.map((cells) => expect.arrayContaining(cells))));

const typing = (texts: Record<string, string>) => async (dialog: Locator) => {
  for (const [label, text] of Object.entries(texts)) await dialog.getByLabel(label, { exact: true }).fill(text);
};

const goTo = (section: string) => tab.the('link', section, tab.the('navigation', 'Main')).click();

const isOn = (title: string) => tab.the('heading', title).waitFor();

test('a volume is created, attached, grown, detached, moved and copied', async () => {
  await tab.sees('No volumes');
  await cluster.api.post('/v1/instances', { name: 'web', driver: 'sim', host: 'sim-1', diskMiB: 1024 });
  await cluster.api.shows('/v1/instances/web', { state: 'running' });
  await tab.confirm('Create volume', typing({ Name: 'data', Size: '10G' }));
  await hasRows('Volumes', [
    ['data', '10 GiB', 'local'],
    ['web.root', 'sim-1', 'web'],
  ]);
  await isAccessible();
  await tab.follow('data');
  await tab.confirm('Attach', typing({ Instance: 'web', 'Name in the guest': 'db' }));
  await tab.sees('/dev/disk/by-id/virtio-db');
  await tab.confirm('Grow', typing({ Size: '20G' }));
  await tab.sees('20 GiB');
  await isAccessible();
  await tab.confirm('Detach');
  await tab.isIn('available');
  await tab.confirm('Move', (dialog) => dialog.getByLabel('To pool').selectOption('shared'));
  await cluster.api.shows('/v1/volumes/data', { pool: 'shared', job: null });
  await tab.confirm('Copy', typing({ 'Name of the copy': 'spare' }));
  await isOn('spare');
  await goTo('Volumes');
  await tab.the('combobox', 'Pool').selectOption('shared');
  await hasRows('Volumes', [['spare'], ['data']]);
});

test('a destroyed volume is restored from the trash, and purged only on a yes', async () => {
  await tab.follow('spare');
  await tab.press('Destroy');
  await tab.sees('The trash keeps its data for 72 hours');
  await isAccessible();
  await tab.page.keyboard.press('Enter');
  await tab.page.getByRole('dialog').waitFor({ state: 'detached' });
  expect((await cluster.api.get('/v1/trash')).items).toEqual([]);
  await tab.confirm('Destroy');
  await goTo('Trash');
  await tab.confirm('Restore', typing({ Name: 'back' }));
  await isOn('back');
  await goTo('Trash');
  await tab.sees('The trash is empty');
  await cluster.api.post('/v1/volumes/back/copy', { name: 'more' });
  for (const name of ['back', 'more']) await cluster.api.ok('DELETE', `/v1/volumes/${name}`);
  await hasRows('Trash', [['more', 'volume', '20 GiB'], ['back']]);
  await isAccessible();
  await tab.press('Purge');
  await tab.sees('Delete the volume more for good?');
  await tab.page.keyboard.press('Enter');
  await tab.page.getByRole('dialog').waitFor({ state: 'detached' });
  expect((await cluster.api.get('/v1/trash')).items).toHaveLength(2);
  await tab.confirm('Purge');
  await hasRows('Trash', [['back']]);
  await cluster.api.post('/v1/volumes/data/copy', { name: 'brief' });
  await tab.visit('/volumes/default/brief');
  await tab.confirm('Destroy', (dialog) => dialog.getByLabel('Skip the trash').check());
  await goTo('Trash');
  await hasRows('Trash', [['back']]);
  await tab.confirm('Empty trash');
  await tab.sees('The trash is empty');
});

test('an instance shows its volumes, is cloned and renamed, and migrates while it is stopped', async () => {
  await tab.visit('/instances/default/web/volumes');
  await tab.confirm('Attach volume', (dialog) => dialog.getByLabel('Volume').selectOption({ label: 'data' }));
  await hasRows('Volumes', [
    ['web.root', 'root'],
    ['data', 'shared'],
  ]);
  await isAccessible();
  await tab.press('Destroy');
  await tab.sees('Only detached, and kept: data.');
  await tab.sees('it skips the trash');
  await tab.press('Cancel');
  await tab.confirm('Clone', typing({ 'Name of the clone': 'twin' }));
  await isOn('twin');
  await tab.confirm('Rename', typing({ Name: 'www' }));
  await isOn('www');
  await tab.confirm('Migrate', (dialog) => dialog.getByLabel('To host').selectOption('sim-2'));
  await cluster.api.shows('/v1/instances/www', { state: 'stopped', diskHost: 'sim-2' });
});

test('a job shows its progress, and is cancelled', async () => {
  const host = await slowHost(cluster, 'slow');
  await cluster.api.post('/v1/instances', { name: 'tardy', driver: 'sim', host: 'slow', role: 'slow', diskMiB: 4096 });
  await cluster.api.shows('/v1/instances/tardy', { state: 'running' });
  const { job } = await cluster.api.post('/v1/volumes/tardy.root/move', { pool: 'shared' });
  host.copies(job, 2 ** 30, 2 ** 32);
  await goTo('Jobs');
  await tab.sees('copying: 1 GiB of 4 GiB');
  await isAccessible();
  await tab.confirm('Cancel job');
  await host.isToldToCancel(job);
  host.ends(job, 'it was cancelled');
  await tab.the('combobox', 'State').selectOption('cancelled');
  await hasRows('Jobs', [['move', 'tardy.root', 'cancelled']]);
});

test('an admin defines, changes and deletes a pool, and the create form offers it', async () => {
  await goTo('Pools');
  await tab.confirm('Define pool', typing({ Name: 'nvme', Options: `path=${cluster.scratch}/none`, Hosts: 'local-1' }));
  await hasRows('Pools', [['local'], ['shared'], ['nvme', 'dir']]);
  await tab.the('meter', 'Used').first().waitFor();
  await isAccessible();
  await tab.visit('/instances/new');
  await tab.page.getByText('More options').click();
  await tab.page.getByLabel('Storage').selectOption('nvme');
  await goTo('Overview');
  await tab.follow('nvme');
  await tab.sees(/local-1: the folder .* does not exist/);
  await tab.confirm('Change', typing({ Overcommit: '1.5' }));
  expect(await cluster.api.get('/v1/pools/nvme')).toMatchObject({ overcommit: 1.5, hosts: ['local-1'] });
  await isAccessible();
  await tab.confirm('Delete');
  await hasRows('Pools', [['local'], ['shared']]);
});

test('an admin finds a disk that no volume owns, and takes it in', async () => {
  const folder = join(cluster.dir, 'hosts', 'local-1', 'disks');
  mkdirSync(folder, { recursive: true });
  execFileSync('qemu-img', ['create', '-f', 'qcow2', join(folder, 'stray.qcow2'), '3M']);
  await tab.follow('local');
  await tab.press('Look for them');
  await hasRows('Unowned disks', [['stray', 'local-1', '3 MiB']]);
  await isAccessible();
  await tab.confirm('Take in', typing({ Name: 'found' }));
  await isOn('found');
});

describe('backups', () => {
  const lastJob = async () => endOf(cluster.api, (await cluster.api.get('/v1/jobs')).items.at(-1).id);
  let before: number;
  let backupPage: string;

  test('an instance is backed up from its page, and the overview says what is at risk', async () => {
    await cluster.api.running('shop', { ...TINY, host: 'local-1' });
    await cluster.api.post('/v1/instances/shop/stop', { force: true });
    await cluster.api.reaches('shop', 'stopped');
    before = (await cluster.api.get('/v1/cluster')).position;
    await goTo('Overview');
    await tab.sees('No backup plan covers 1 instance');
    await tab.sees('It lies on the same disk as the guests');
    await tab.the('link', 'shop', tab.page.getByRole('status')).click();
    await tab.the('link', 'Backups', tab.the('navigation', 'Instance')).click();
    await tab.confirm('Back up now');
    await hasRows('Backups', [['shop', 'done', 'local', '512 MiB']]);
    await tab.the('group', 'Backups').getByRole('link').first().click();
    await tab.sees((await cluster.api.get('/v1/backups')).items[0].snapshot);
    await isAccessible();
    backupPage = new URL(tab.page.url()).pathname;
  });

  test('a file is downloaded from a backup, and a disk is restored as a volume', async () => {
    const download = tab.page.waitForEvent('download');
    await tab.press('Download a file');
    await tab.page.getByLabel('Path').fill('/etc/passwd');
    await tab.press('Download');
    const file = await download;
    expect(file.suggestedFilename()).toBe('passwd');
    expect(readFileSync(await file.path(), 'utf8')).toMatch(/^root:/);
    await tab.confirm('Restore a disk', typing({ Name: 'old' }));
    await isOn('old');
    await hasRows('Jobs', [['restore', 'done']]);
  });

  test('a restore in place says what it overwrites, and a stray Enter does nothing', async () => {
    await tab.visit(backupPage);
    await tab.press('Restore in place');
    await tab.sees('Overwrite the disks of shop?');
    await tab.sees('The trash keeps what is overwritten');
    await tab.page.keyboard.press('Enter');
    await tab.page.getByRole('dialog').waitFor({ state: 'detached' });
    expect((await cluster.api.get('/v1/jobs?subject=shop')).items.at(-1).kind).toBe('get-file');
    await tab.confirm('Restore in place');
    await isOn('shop');
    await goTo('Trash');
    await hasRows('Trash', [['shop', 'restore']]);
  });

  test("a store's key needs attention until it is shown, and a second store is created and checked", async () => {
    await goTo('Overview');
    await tab.the('link', 'local', tab.page.locator('.concerns')).click();
    await tab.press('Show key');
    await tab.the('button', 'Show key', tab.page.getByRole('dialog')).click();
    const shown = await tab.the('group', 'Key').innerText();
    expect(shown).toBe((await cluster.api.post('/v1/stores/local/key', {})).key);
    await tab.press('Close');
    expect(await tab.page.content()).not.toContain(shown);
    await tab.visit('/stores');
    await tab.confirm('Create store', typing({ Name: 'vault', Folder: `${cluster.scratch}/vault`, Bandwidth: '50' }));
    await tab.sees('50 MiB/s');
    await tab.confirm('Check');
    expect(await lastJob()).toMatchObject({ kind: 'check', subject: 'vault', state: 'done' });
    await hasRows('Jobs', [['check', 'done'], ['open-store']]);
  });

  test('a plan is created, changed, paused and run, and its backups outlast it', async () => {
    await tab.visit('/backup-plans');
    await tab.confirm('Create plan', async (dialog) => {
      await typing({ Name: 'leap', Schedule: '0 2 29 2 *', Labels: 'backup=yes', Keep: 'daily' })(dialog);
      await tab.the('button', 'Create plan', dialog).click();
      expect(await tab.refusalOf('Keep')).toContain('daily=7');
      await isAccessible();
      await typing({ Keep: 'last=2' })(dialog);
    });
    await tab.confirm('Change', typing({ Labels: '' }));
    await tab.press('Pause');
    await tab.isIn('paused');
    expect(await cluster.api.get('/v1/backup-plans/leap')).toMatchObject({ keep: { last: 2 }, store: 'local' });
    await tab.sees('the whole project');
    await cluster.api.patch('/v1/instances/shop', { labels: { backup: 'yes' } });
    await cluster.api.patch('/v1/backup-plans/leap', { labels: { backup: 'yes' } });
    await tab.confirm('Run now');
    await hasRows('Backups', [['shop', 'done', 'leap']]);
    await tab.confirm('Delete');
    await tab.sees('No plans');
    await goTo('Backups');
    await tab.the('combobox', 'Plan').selectOption('leap');
    await hasRows('Backups', [['shop', 'leap']]);
  });

  test('a deleted backup is still there in the past, where nothing is offered', async () => {
    const { position } = await cluster.api.get('/v1/cluster');
    await tab.visit(backupPage);
    await tab.confirm('Delete');
    await hasRows('Backups', [['shop', 'leap']]);
    await tab.visit(`${backupPage}?at=${position}`);
    await tab.isIn('done');
    expect(await tab.page.locator('main .buttons button').count()).toBe(0);
    await tab.visit(`/backups?at=${before}`);
    await tab.sees('No backups');
  });
});

test('a viewer is offered no change, and no view is wider than a narrow screen', async () => {
  await cluster.api.post('/v1/volumes/data/copy', { name: 'gone' });
  await cluster.api.ok('DELETE', '/v1/volumes/gone');
  const { token } = await cluster.api.post('/v1/tokens', { role: 'viewer', project: 'default' });
  const viewer = await Tab.open(browser, cluster.file.url);
  await viewer.page.setViewportSize({ width: 360, height: 700 });
  await viewer.visit(`/#token=${token}`);
  for (const view of ['Volumes', 'Pools', 'Backups', 'Stores', 'Jobs', 'Trash']) {
    await viewer.follow(view);
    await viewer.the('group', view).waitFor();
    expect(await viewer.page.locator('main .buttons button').count()).toBe(0);
    expect([view, await viewer.page.evaluate('document.documentElement.scrollWidth <= innerWidth')]).toEqual([
      view,
      true,
    ]);
  }
  expect(viewer.faults).toEqual([]);
});

test("a disc is put in an instance's drive, and ejected", async () => {
  await cluster.api.ok('PUT', '/v1/images/tools', readFileSync(await makeDataIso(cluster.scratch, 'tools')));
  await cluster.api.running('player', { cdroms: [null, { image: 'tools' }] });
  await tab.visit('/instances/default/player');
  await tab.confirm('Insert', (dialog) => dialog.getByLabel('ISO').selectOption({ label: 'tools' }));
  await cluster.api.shows('/v1/instances/player', { cdroms: ['tools', 'tools'], pendingChanges: [] });
  await tab.confirm('Eject');
  await hasRows('CD drives', [
    ['1', 'Empty'],
    ['2', 'tools'],
  ]);
  await isAccessible();
});
