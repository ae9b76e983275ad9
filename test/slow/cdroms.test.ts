// A guest has the right discs after each way of carrying on elsewhere, or later.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { discIn, installEject, mountDisc, reboot } from '../support/cdroms';
import { cliOf } from '../support/cli';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { bootOf, RealHost, sh } from '../support/guests';
import { ensureTinyInstaller, makeDataIso } from '../support/isos';
import { vgaText } from '../support/vga-text';

const cluster = sharedCluster();
const { ok } = cliOf(cluster);
const hosts = new Map<string, RealHost>();

const discs = async () => [await discIn(cluster, 'box', 0), await discIn(cluster, 'box', 1)];
const shows = (fields: object) => cluster.api.shows('/v1/instances/box', fields);
const hostOfBox = async () => hosts.get((await cluster.api.get('/v1/instances/box')).host)!;

beforeAll(async () => {
  for (const name of ['a', 'b']) hosts.set(name, await RealHost.join(cluster, name));
  for (const name of ['one', 'two', 'three'])
    await ok(`image upload ${name}`, await makeDataIso(cluster.scratch, name));
});

describe('a guest with two drives', () => {
  let boot = '';
  beforeAll(async () => {
    await ok('instance create box --image tiny --ha --cdrom one --cdrom', '');
    await ok('instance exec box --timeout 170 -- true');
    await installEject(cluster, 'box');
    boot = await bootOf(cluster, 'box');
  });
  afterAll(() => ok('instance destroy box --purge --yes'));

  test('migrates with a disc that was put in live, and is mounted', async () => {
    await ok('instance insert box two');
    await sh(cluster, 'box', mountDisc(1, '/cd'));
    await ok('instance migrate box');
    expect(await sh(cluster, 'box', 'echo 3 >/proc/sys/vm/drop_caches; cat /cd/label; umount /cd')).toBe('two');
    expect(await discs()).toEqual(['one', 'two']);
  });

  test('has a third drive pending, and still changes its discs and migrates', async () => {
    await ok('instance set box --cdrom three --cdrom two --cdrom one');
    await shows({ pendingChanges: [{ field: 'cdroms', applied: ['three', 'two'], reasonCode: 'change-needs-boot' }] });
    await ok('instance migrate box');
    expect(await discs()).toEqual(['three', 'two']);
    await ok('instance set box --cdrom one --cdrom two');
    await shows({ pendingChanges: [] });
  });

  test('resumes with the disc that it had, and then gets the one that was put in meanwhile', async () => {
    await ok('instance suspend box');
    await ok('instance insert box three --drive 1');
    await ok('instance resume box');
    await shows({ pendingChanges: [] });
    expect(await discs()).toEqual(['three', 'two']);
  });

  test("gets a snapshot's discs back with its memory, though their image has gone", async () => {
    await ok('instance snapshot create box then --memory');
    await ok('instance insert box one --drive 1');
    await ok('image delete three');
    await ok('instance stop box --force');
    await ok('instance snapshot revert box then --purge --yes');
    await ok('instance resume box');
    expect([await bootOf(cluster, 'box'), ...(await discs())]).toEqual([boot, 'three', 'two']);
    await shows({ cdroms: ['three', 'two'], pendingChanges: [] });
  });

  test('ejects while no agent runs, and the next one takes the disc out', async () => {
    const host = await hostOfBox();
    await sh(cluster, 'box', '(sleep 2; eject /dev/sr1; echo ejected >/dev/ttyS0) >/dev/null 2>&1 &');
    await host.agent.stop();
    const log = readdirSync(join(cluster.dir, 'shared'), { recursive: true, encoding: 'utf8' }).find((name) =>
      name.includes('console'),
    )!;
    await eventually(() => expect(readFileSync(join(cluster.dir, 'shared', log), 'utf8')).toContain('ejected'));
    await host.start();
    await shows({ cdroms: ['three', null] });
    await ok('instance insert box two');
  });

  test('ejects and reboots at once, as an installer does, finds the drive empty, and migrates', async () => {
    await reboot(cluster, 'box', 'eject /dev/sr0');
    await shows({ cdroms: [null, 'two'], pendingChanges: [] });
    expect(await discs()).toEqual(['none', 'two']);
    await ok('instance migrate box');
    expect(await discs()).toEqual(['none', 'two']);
  });

  test('fails over with its discs', async () => {
    await ok('instance insert box one');
    const host = await hostOfBox();
    await host.die();
    await cluster.api.shows(`/v1/hosts/${host.name}`, { state: expect.stringMatching(/down|fenced/) });
    await ok(`host fence ${host.name}`);
    await shows({ state: 'running', host: host.name === 'a' ? 'b' : 'a' });
    await ok('instance exec box --timeout 170 -- true');
    expect(await discs()).toEqual(['one', 'two']);
    await host.start();
  });
});

test('under UEFI, a blank disk falls through to the CD, and the reboot comes from the disk', async () => {
  await ok('image upload installer --firmware uefi', await ensureTinyInstaller());
  await ok('instance create efi --cdrom installer --disk-size 1G --memory 384M');
  await ok('instance exec efi --timeout 170 -- test -d /sys/firmware/efi');
  expect((await ok('instance console-log efi')).match(/installer: done/g)).toHaveLength(1);
});

test('with the CD first in its boot order, it boots that though its disk would', async () => {
  await ok('instance set efi --boot cdrom,disk');
  await ok('instance stop efi --force');
  await ok('instance start efi');
  const installs = async () => (await ok('instance console-log efi')).match(/installer: the disks/g);
  await eventually(async () => expect(await installs()).toHaveLength(2), 170_000);
  await ok('instance stop efi --force');
});

test.each(['virtio', 'e1000e'])('with the network first, the firmware asks it through a NIC of %s', async (model) => {
  await ok(`instance create ${model} --image tiny --boot network,disk --nic-model ${model}`);
  await eventually(async () => expect(await vgaText(cluster, model)).toMatch(/iPXE.* net0: 10\.0\.2\.15/));
  await ok(`instance migrate ${model}`);
  await ok(`instance exec ${model} --timeout 170 -- true`);
  await ok(`instance destroy ${model} --purge --yes`);
});
