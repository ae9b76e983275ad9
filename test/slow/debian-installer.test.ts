// Debian's own installer, on a blank disk with no flags but its memory. The first run downloads it.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { cliOf } from '../support/cli';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { ensureDebianInstaller } from '../support/isos';
import { vgaText } from '../support/vga-text';

const BOOT_LIMIT_MS = 240_000;
jest.setTimeout(3 * BOOT_LIMIT_MS);

const cluster = sharedCluster(['--hosts', '1', '--isolate-guests']);
const { ok } = cliOf(cluster);

beforeAll(async () => ok('image upload debian', await ensureDebianInstaller()));
afterEach(() => ok('instance destroy box --purge --yes'));

/** The firmware's screens have other sizes than the menus, and are nearly blank. A menu has Debian's picture behind it. */
const showsMenu = (width: number, height: number) =>
  eventually(async () => {
    const file = join(cluster.scratch, 'screen.png');
    await ok('instance screenshot box --force', file);
    const png = readFileSync(file);
    expect([png.readUInt32BE(16), png.readUInt32BE(20)]).toEqual([width, height]);
    expect(png.length).toBeGreaterThan(30_000);
  }, BOOT_LIMIT_MS);

const shows = (text: string) =>
  eventually(async () => expect(await vgaText(cluster, 'box')).toContain(text), BOOT_LIMIT_MS);

test('under BIOS it shows its menu, asks for a language, and takes the answer', async () => {
  await ok('instance create box --cdrom debian --disk-size 4G --memory 1G');
  await showsMenu(640, 480);
  // In text mode, what it says can be read from the display's memory.
  await ok('instance keys box tab');
  await ok('instance keys box enter --text', ' vga=normal nomodeset fb=false');
  await shows('Select a language');
  await ok('instance keys box enter');
  await shows('Select your location');
});

test('under UEFI with Secure Boot it shows its menu', async () => {
  await ok('instance create box --cdrom debian --disk-size 4G --memory 1G --secure-boot');
  await showsMenu(800, 600);
});
