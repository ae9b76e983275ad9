// noVNC in real Chromium, on a real guest whose boot sector draws each key.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Browser } from 'playwright-core';
import { launchChromium } from '../bench/chromium';
import { Tab } from '../support/browser';
import { cliOf } from '../support/cli';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { ROOT } from '../support/program';
import { typewriterDisk } from '../support/vnc';

const PATH = '/v1/instances/vm';

/** Counts the blue cells in the first row of the canvas. */
const COUNT_TYPED = `(() => {
  const row = document.querySelector('.screen canvas').getContext('2d').getImageData(0, 0, 720, 1).data;
  return row.filter((blue, at) => at % 36 === 2 && blue > 0).length;
})()`;

const cluster = sharedCluster(['--hosts', '2']);
let browser: Browser;

afterAll(() => browser?.close());

const prints = (text: string) =>
  eventually(async () => expect((await cluster.api.get(`${PATH}/console-log`)).slice(-text.length)).toBe(text));

test('the Screen tab shows a guest, types into it, follows its migration, and comes back after a stop', async () => {
  const { api } = cluster;
  await api.ok('PUT', '/v1/images/typewriter', typewriterDisk());
  const { host } = await api.running('vm', { driver: 'qemu', image: 'typewriter', memoryMiB: 32 });
  browser = await launchChromium();
  const tab = await Tab.open(browser, cluster.file.url);
  const { page } = tab;
  const shows = (count: number) => eventually(async () => expect(await page.evaluate(COUNT_TYPED)).toBe(count));
  let sockets = 0;
  page.on('websocket', (socket) => (sockets += Number(socket.url().includes('/screen'))));

  await page.goto(/http\S+/.exec(await cliOf(cluster).ok('dashboard'))![0]);
  await tab.the('link', 'Instances').first().waitFor();
  await tab.visit('/instances/default/vm/screen');
  await Promise.all([tab.sees('connected', page.locator('.spread')), prints('>')]);
  await page.keyboard.type('ab', { delay: 30 });
  await shows(2);
  await page.keyboard.press('Control+]');
  expect(await page.locator('.screen:focus-within').count()).toBe(0);
  await tab.confirm('Type text', (dialog) => dialog.getByLabel('Text').fill(' P$1'));
  await prints('>ab P$1');
  expect(await tab.findings()).toEqual([]);

  await api.post(`${PATH}/migrate`);
  expect((await api.reaches('vm', 'running')).host).not.toBe(host);
  await tab.press('Full screen');
  await page.locator('.screen:fullscreen:focus-within').waitFor();
  await page.keyboard.press('c');
  await shows(7);
  expect(sockets).toBe(1);
  await page.evaluate('document.exitFullscreen()');
  await tab.press('Actual size');
  await eventually(async () => expect((await page.locator('.screen canvas').boundingBox())?.width).toBe(720));

  // The firmware reboots on these keys.
  await tab.press('Ctrl-Alt-Del');
  await prints('>');
  await shows(0);

  await api.post(`${PATH}/stop`, { force: true });
  await tab.sees('It is stopped');
  await api.post(`${PATH}/start`);
  await tab.sees('connected', page.locator('.spread'));
  await api.post(`${PATH}/stop`, { force: true });
  // The test's own reading of the canvas draws a hint from Chromium.
  expect(tab.faults.filter((fault) => !fault.includes('willReadFrequently'))).toEqual([]);
});

test("noVNC's licence goes with the dashboard", () => {
  const notices = readFileSync(join(ROOT, 'dist/dashboard/LICENSES.md'), 'utf8');
  for (const part of ['The noVNC authors', 'Mozilla Public License Version 2.0', 'github.com/novnc/noVNC'])
    expect(notices).toContain(part);
});
