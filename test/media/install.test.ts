// The ordinary story, through the command line: tiny is installed from an ISO, and its discs are changed.
import { hash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { discIn, installEject } from '../support/cdroms';
import { cliOf } from '../support/cli';
import { sharedCluster } from '../support/cluster';
import { sh } from '../support/guests';
import { ensureTinyInstaller, makeDataIso } from '../support/isos';

const cluster = sharedCluster(['--hosts', '1']);
const { ok, fails } = cliOf(cluster);

test('an ISO is stored byte for byte, and is no disk', async () => {
  const iso = await makeDataIso(cluster.scratch, 'tools');
  writeFileSync(`${iso}.gz`, gzipSync(readFileSync(iso)));
  const digest = `sha256:${hash('sha256', readFileSync(iso))}`;
  expect(JSON.parse(await ok('image upload tools --json', `${iso}.gz`))).toMatchObject({ format: 'iso', digest });
  expect(await ok('image list')).toMatch(/^tools .* ISO /m);
  expect(await fails('instance create box --image tools')).toMatch(/tools is an ISO, not a disk.*--cdrom/);
});

test('a blank disk falls through to the CD, and the reboot comes from the disk', async () => {
  await ok('image upload installer', await ensureTinyInstaller());
  await ok('instance create box --cdrom installer --disk-size 1G');
  await ok('instance exec box --timeout 170 -- true');
  const log = await ok('instance console-log box');
  // It ran once, and had no seed to mistake for a disk.
  expect(log.match(/installer: .*\S/g)).toEqual(['installer: the disks are /dev/vda', 'installer: done']);
  expect(await sh(cluster, 'box', 'mkdir /cd && mount -r -t iso9660 /dev/sr0 /cd && ls /cd')).toContain('isolinux.cfg');
});

test('a disc is changed while it runs, even behind a locked tray', async () => {
  expect(await ok('instance monitor box query-block')).toContain('"locked": true');
  await ok('instance insert box tools');
  await sh(cluster, 'box', 'umount /cd');
  expect(await discIn(cluster, 'box')).toBe('tools');
  expect(await fails('image delete tools')).toContain('in use by box');
  await ok('instance eject box');
  expect(await discIn(cluster, 'box')).toBe('none');
});

test('a disc that the guest ejects is out, and can be put in again', async () => {
  await ok('instance insert box tools');
  await installEject(cluster, 'box');
  await sh(cluster, 'box', 'eject /dev/sr0');
  await cluster.api.shows('/v1/instances/box', { cdroms: [null], pendingChanges: [] });
  expect(await discIn(cluster, 'box')).toBe('none');
  await ok('instance insert box tools');
  expect(await discIn(cluster, 'box')).toBe('tools');
});
