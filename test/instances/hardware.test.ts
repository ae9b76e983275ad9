// One guest and its exports, through the command line. Each test starts where the last one ended.
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cliOf } from '../support/cli';
import { sharedCluster } from '../support/cluster';
import { sh } from '../support/guests';

const cluster = sharedCluster(['--hosts', '1']);

const ok = (line: string, ...more: string[]) => cliOf(cluster).ok(line, ...more);
const scratch = (name: string): string => join(cluster.scratch, name);
const shown = (name: string) => cluster.api.get(`/v1/instances/${name}`);

const SELF = 'cat /sys/class/dmi/id/product_uuid /sys/class/net/eth0/address; readlink /sys/class/net/eth0';

let self: string;

test('a guest has its UUID, a display adapter, and a processor that RHEL 9 accepts', async () => {
  writeFileSync(scratch('init.sh'), '#!/bin/sh\necho empty >/db\n');
  await ok('vm create db --image tiny --memory 128M --user-data', scratch('init.sh'));
  const { uuid, cpu, hardware } = await shown('db');
  expect(hardware).toMatchObject({ version: 2, cpu, machine: expect.stringMatching(/^pc-q35-/) });
  self = await sh(cluster, 'db', SELF);
  expect(self).toContain(uuid);
  expect(self).toContain(hardware.devices['nic:0']);
  expect(await sh(cluster, 'db', `cat /sys/bus/pci/devices/0000:${hardware.devices.display}/class`)).toBe('0x030000');
  const flags = (await sh(cluster, 'db', 'grep -m1 flags /proc/cpuinfo')).split(' ');
  expect(flags).toEqual(expect.arrayContaining(['cx16', 'lahf_lm', 'popcnt', 'pni', 'ssse3', 'sse4_1', 'sse4_2']));
});

test('an import is the same guest, whose user data does not run again, and a new disk does not move its NIC', async () => {
  await sh(cluster, 'db', 'until [ -e /run/seed/ended ]; do sleep 0.1; done; grep -q empty /db && echo orders >/db');
  await ok('vm stop db');
  await ok('vm export db', scratch('db.tar'));
  await ok('vm destroy db --yes');
  await ok('vm import', scratch('db.tar'));
  await ok('vm set db --disk data=8M');
  await ok('vm start db');
  expect(await sh(cluster, 'db', SELF)).toBe(self);
  expect(await sh(cluster, 'db', 'cat /db /sys/block/vdb/serial')).toBe('orders\ndata');
});

test('a second import is a clone, which has the data, an identity of its own, and no user data', async () => {
  expect(await ok('vm import --name copy', scratch('db.tar'))).toMatch(/is a clone .* no user data/);
  await ok('vm start copy');
  expect(await sh(cluster, 'copy', 'cat /db /run/seed/user-data')).toBe('orders');
  const [original, clone] = [await shown('db'), await shown('copy')];
  expect(clone.uuid).not.toBe(original.uuid);
  expect(clone.nics[0].mac).not.toBe(original.nics[0].mac);
  await ok('vm destroy db copy --yes');
});

test("an image has its instance's firmware, UEFI variables and size of that moment, and so has an export", async () => {
  const disks = join(cluster.dir, 'hosts', 'local-1', 'disks');
  const variablesOf = async (name: string) => join(disks, `${(await shown(name)).id}-root.vars`);
  // The end of the flash is spare, so the firmware leaves a mark there alone.
  const markOf = async (name: string) =>
    readFileSync(await variablesOf(name))
      .subarray(-4)
      .toString();
  const stop = (name: string) => ok(`vm stop ${name} --force`);

  execFileSync('qemu-img', ['create', '-q', '-f', 'qcow2', scratch('blank.qcow2'), '1M']);
  expect(await ok('image upload blank --firmware uefi', scratch('blank.qcow2'))).toMatch(/Firmware:? +uefi/);
  await ok('vm create efi --image blank --memory 64M --firmware bios');
  expect(await ok('vm set efi --firmware uefi')).toMatch(/Pending +firmware from bios to uefi/);
  await stop('efi');
  await ok('snapshot create efi made');
  writeFileSync(await variablesOf('efi'), readFileSync(await variablesOf('efi')).fill('mark', 540_668));
  await ok('vm set efi --disk-size 4M');

  expect(JSON.parse(await ok('image create golden --from efi --json'))).toMatchObject({
    firmware: 'uefi',
    virtualMiB: 4,
  });
  await ok('vm create child --image golden --memory 64M');
  await stop('child');
  expect([await shown('child'), await markOf('child')]).toMatchObject([{ firmware: 'uefi', diskMiB: 4 }, 'mark']);

  await ok('vm export efi', scratch('efi.tar'));
  await ok('vm import --name twin', scratch('efi.tar'));
  await ok('vm start twin');
  await stop('twin');
  expect(await markOf('twin')).toBe('mark');
  await ok('snapshot revert efi made');
  expect(await markOf('efi')).not.toBe('mark');
});

function repack(command: string): Buffer {
  const litter = 'touch .DS_Store ._manifest.json disks/._root.qcow2 && echo notes >README';
  const script = `rm -rf unpacked out && mkdir unpacked && cd unpacked && tar xf ../efi.tar && ${litter} && ${command}`;
  execFileSync('sh', ['-c', script], { cwd: cluster.scratch });
  return readFileSync(scratch('out'));
}

test.each([
  ['tar', 'tar cf ../out manifest.json disks uefi-variables.qcow2'],
  ['tar, of the folder itself and in the order of the alphabet', 'tar cf ../out --sort=name .'],
  ['tar, inside a folder, in the POSIX format', 'tar cf ../out --posix -C .. unpacked'],
  ['tar, from a list that names each file twice', 'find . | tar cf ../out -T -'],
  ['tar, with an edited manifest appended', 'cp ../efi.tar ../out && tar rf ../out manifest.json'],
  ['tar and gzip', 'tar czf ../out *'],
  ['tar and zstd', 'tar c * | zstd -q >../out'],
  ['xz alone', 'xz <../efi.tar >../out'],
  ['zip', 'cd .. && zip -qr - unpacked | cat >out'],
  ['zip alone', 'cd .. && zip -q - efi.tar >out'],
])('an export is imported after it was packed again with %s', async (_, command) => {
  const { id, ...imported } = await cluster.api.post('/v1/imports?name=again', repack(command));
  expect(imported).toMatchObject({
    state: 'stopped',
    firmware: 'uefi',
    imageDigest: (await shown('twin')).imageDigest,
  });
  await cluster.api.delete(`/v1/instances/${id}`);
});

test.each(['gnu', 'posix'])('a %s tar with a sparse file is refused, with what to do', async (format) => {
  const archive = repack(`truncate -s 9M disks/root.qcow2 && tar cf ../out --sparse --format ${format} *`);
  expect((await cluster.api.send('POST', '/v1/imports', archive)).body.detail).toContain('without --sparse');
});
