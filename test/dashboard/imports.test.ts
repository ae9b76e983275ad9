// An import in real Chromium, whose upload is cut by a reload.
import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Browser } from 'playwright-core';
import { launchChromium } from '../bench/chromium';
import { Tab } from '../support/browser';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { qemuImg, storedIn } from '../support/foreign';

const MIB = 2 ** 20;

const cluster = sharedCluster(['--hosts', '1']);
let browser: Browser;
beforeAll(async () => void (browser = await launchChromium()));
afterAll(() => browser?.close());

test('files are chosen, their upload is resumed after a reload, and the notes are shown', async () => {
  const [conf, disk] = [join(cluster.scratch, '7.conf'), join(cluster.scratch, 'vm-7-disk-0.raw')];
  writeFileSync(
    conf,
    'name: seven\nmemory: 512\nnet0: virtio=BC:24:11:00:00:07,bridge=vmbr0\nvirtio0: local-lvm:vm-7-disk-0,size=40M\n',
  );
  writeFileSync(disk, Buffer.concat([randomBytes(MIB), Buffer.alloc(37 * MIB), randomBytes(MIB), Buffer.alloc(MIB)]));
  const tab = await Tab.open(browser, cluster.file.url);
  const { page } = tab;
  await tab.visit('/instances');
  await page.getByLabel('Token').fill(cluster.file.token);
  await tab.press('Sign in');
  await tab.follow('Import');
  await page.getByLabel('Files').setInputFiles([conf, disk]);
  expect(await tab.findings()).toEqual([]);

  const secondPart = /files\/1\?.*offset=[1-9]/;
  await page.route(secondPart, (route) => route.abort());
  await tab.press('Import');
  await tab.sees('The upload goes on as soon as it can');
  await page.reload();
  await page.unroute(secondPart);
  await page.getByLabel('Files').setInputFiles([conf]);
  await tab.press('Resume');
  expect(await tab.refusalOf('Files')).toMatch(/not those that this upload began with/);
  await page.getByLabel('Files').setInputFiles([disk, conf]);
  const [resumed] = await Promise.all([page.waitForRequest(/\/files\//), tab.press('Resume')]);
  expect(resumed.url()).toContain(`offset=${32 * MIB}`);

  await tab.sees('is imported, and is stopped');
  await tab.sees('NIC 1 was on "vmbr0", and is now on the network default.');
  expect(await tab.findings()).toEqual([]);
  await tab.follow('seven');
  await tab.isIn('stopped');
  const [volume] = await eventually(() => (expect(storedIn(cluster)).toHaveLength(1), storedIn(cluster)));
  expect(qemuImg('compare', '-f', 'raw', '-F', 'qcow2', disk, volume!)).toMatch(/identical/);
  expect(tab.faults).toEqual([]);
});
