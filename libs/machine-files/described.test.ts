import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { MIB } from '#libs/disk-image';
import { verifyChecksums } from '.';
import { DISK, edit, expectDisks, newDisk, open, pathOf, read, refusalOf, sh, write } from './files.testing';

const sample = (name: string): string => readFileSync(join(__dirname, '../machine-description/samples', name), 'utf8');

const OTHER = newDisk();
const STREAM = 'subformat=streamOptimized';

test('an OVA gives its disks in boot order, unpacks only the one that is compressed, and has its sums checked', async () => {
  write('payroll.ovf', sample('vmware.ovf'));
  write('other', OTHER);
  sh(`to vmdk payroll-disk1.vmdk ${STREAM}; mv other disk.raw; to vmdk 'payroll disk2.vmdk' ${STREAM}; gzip *2.vmdk
      gzip <disk.raw >tools.iso; sha256sum --tag payroll* >sums; mv sums payroll.mf; tar cf x.ova tools.iso payroll*`);
  const machine = await open('x.ova');
  expect(machine).toMatchObject({
    name: 'Payroll Zürich',
    disks: [{ source: { file: { path: pathOf('x.ova') } } }, {}, {}],
  });
  expect(machine.disks[2]).toEqual({ label: 'Hard disk 3', sizeBytes: 2048 * MIB });
  expect(readdirSync(pathOf('scratch'))).toHaveLength(1);
  await expectDisks({ ...machine, disks: machine.disks.slice(0, 2) }, DISK, OTHER);

  expect(machine.checksums.map(({ name }) => name).sort()).toEqual([
    'payroll disk2.vmdk.gz',
    'payroll-disk1.vmdk',
    'payroll.ovf',
  ]);
  await verifyChecksums(machine.checksums);
  edit('x.ova', (ova) => ova.write('X', machine.disks[0]!.source!.file.offset + 600));
  await expect(verifyChecksums(machine.checksums)).rejects.toThrow('"payroll-disk1.vmdk" fails the SHA256 checksum');
});

test('an OVF is found in a zip of its folder, and its file may be gzipped under its own name', async () => {
  write('wiki.ovf', sample('virtualbox.ovf'));
  sh(`mkdir vm; to vmdk d ${STREAM}; gzip <d >vm/wiki-disk001.vmdk; mv wiki.ovf vm
      (cd vm; sha1sum --tag * >../mf; mv ../mf wiki.mf); zip -r x.zip vm`);
  const machine = await open('x.zip');
  await expectDisks(machine, DISK);
  expect(machine.checksums).toHaveLength(2);
  await verifyChecksums(machine.checksums);
});

test('a file in chunks is joined, if none is missing', async () => {
  sh(`to vmdk d ${STREAM}; gzip d; split -n 3 -d -a 9 d.gz wiki-disk001.vmdk.`);
  const chunked = `$& ovf:compression="gzip" ovf:chunkSize="9999" ovf:size="${read('d.gz').length}"`;
  write('wiki.ovf', sample('virtualbox.ovf').replace('ovf:id="file1"', chunked));
  const chunks = (...numbers: number[]): string =>
    numbers.map((number) => `wiki-disk001.vmdk.00000000${number}`).join(' ');
  await expectDisks(await open(`wiki.ovf ${chunks(2, 0, 1)}`), DISK);
  expect(await refusalOf(`wiki.ovf ${chunks(0, 2)}`)).toContain(`"${chunks(1)}" as the disk disk1, and no file`);
});

test.each([
  ['../disk.raw', /no file of that name was given\. Give it too/],
  ['ABSOLUTE', /no file of that name was given/],
  ['http://127.0.0.1:1/disk.raw', /drover fetches nothing/],
])('an href of %s leads nowhere', async (href, cause) => {
  sh('mkdir in');
  write(
    'in/x.ovf',
    sample('virtualbox.ovf').replace('wiki-disk001.vmdk', href.replace('ABSOLUTE', encodeURI(pathOf('disk.raw')))),
  );
  expect(await refusalOf('in/x.ovf')).toMatch(cause);
});

test('a described file that is no disk, or a second description, is refused', async () => {
  write('wiki.ovf', sample('virtualbox.ovf'));
  write('wiki-disk001.vmdk', 'Access denied');
  expect(await refusalOf('wiki.ovf wiki-disk001.vmdk')).toMatch(/^"wiki-disk001.vmdk" is text/);
  write('mail.xml', sample('libvirt.xml'));
  expect(await refusalOf('wiki.ovf mail.xml')).toMatch(/each describe a machine/);
});

test("a domain's disks are found by their base names, and a raw one stays raw whatever its guest wrote", async () => {
  write('mail.xml', sample('libvirt.xml'));
  sh(`to qcow2 mail.qcow2; qemu-img create -f qcow2 -u -b old-name -F qcow2 mail.snap1 4M; xz -0 mail.qcow2
      cp mail.snap1 mail-spool; truncate -s 1M mail-spool`);
  const machine = await open('mail-spool disk.raw mail.qcow2.xz mail.xml mail.snap1');
  await expectDisks(machine, DISK, read('mail-spool'));
  expect(machine.notes.at(-1)).toBe('"disk.raw" is left out, since the description has no such disk.');
});

test('two disks of one base name are told apart by their folders, and never share a file', async () => {
  const domain = sample('libvirt.xml')
    .replace('/dev/vg0/mail-spool', '/srv/b/disk')
    .replace('/var/lib/libvirt/images/mail.snap1', '/srv/a/disk');
  write('mail.xml', domain);
  write('other', OTHER);
  sh('mkdir a b; to qcow2 a/disk; mv other b/disk');
  await expectDisks(await open('mail.xml b/disk a/disk'), DISK, OTHER);
  expect(await refusalOf('mail.xml a/disk')).toMatch(/^The disks sda and vda would both be "a\/disk"/);
});

test.each([
  ['as they are', 'mv other vm-104-disk-1; to qcow2 vm-104-disk-3.qcow2', 'vm-104-disk-3.qcow2 vm-104-disk-1'],
  [
    'converted or compressed',
    'zstd other -o vm-104-disk-1.raw.zst; to vmdk vm-104-disk-3.vmdk',
    'vm-104-disk-1.raw.zst vm-104-disk-3.vmdk',
  ],
  [
    'out of a backup',
    'mv other disk-drive-scsi1.raw; mv disk.raw drive-scsi0.img',
    'disk-drive-scsi1.raw drive-scsi0.img',
  ],
])("Proxmox's volumes are matched to files %s", async (_how, script, names) => {
  write('104.conf', sample('proxmox.conf'));
  write('other', OTHER);
  sh(script);
  await expectDisks(await open(`${names} 104.conf`), OTHER, DISK);
});

test("a packed folder of VMware's gives the snapshot that its .vmx names", async () => {
  write('build.vmx', sample('vmware.vmx'));
  sh(`to vmdk build.vmdk subformat=twoGbMaxExtentSparse; echo log >vmware.log
      qemu-img create -f vmdk -o subformat=twoGbMaxExtentSparse -b build.vmdk -F vmdk build-000001.vmdk
      qemu-io -c 'write -P 9 1M 4k' build-000001.vmdk; tar czf x.tgz build* vmware.log`);
  await expectDisks(await open('x.tgz'), Buffer.from(DISK).fill(9, MIB, MIB + 4096));
});
