import { deflateSync } from 'node:zlib';
import { MIB } from '#libs/disk-image';
import { DISK, edit, expectDisks, open, read, refusalOf, sh, write } from './files.testing';

test.each([
  ['qcow', ''],
  ['qcow2', 'compression_type=zstd'],
  ['qed', ''],
  ['vpc', 'force_size=on'],
  ['vpc', 'subformat=fixed,force_size=on'],
  ['vhdx', 'block_size=1M'],
  ['vhdx', 'block_size=1M,subformat=fixed'],
  ['vdi', 'static=on'],
  ['parallels', ''],
  ['vmdk', 'subformat=streamOptimized'],
])('%s %s is read in place in a tar, and is refused when its end is missing', async (format, options) => {
  sh(`to ${format} x ${options}; tar cf x.tar x`);
  const machine = await open('x.tar');
  expect(machine.disks[0]?.source?.file).toMatchObject({ path: expect.stringMatching(/x\.tar$/), offset: 512 });
  await expectDisks(machine, DISK);
  // Without its footer, a fixed VHD is a raw disk, whose partition table must tell.
  if (options.includes('fixed,')) return;
  const whole = read('x');
  write('x', whole.subarray(0, whole.findLastIndex(Boolean) - 600));
  expect(await refusalOf('x')).toMatch(/^"x" is cut short/);
});

test.each([
  ['monolithicFlat', 'x-flat.vmdk x.vmdk'],
  ['twoGbMaxExtentFlat', 'x.vmdk x-f001.vmdk'],
  ['twoGbMaxExtentSparse', 'x-s001.vmdk x.vmdk'],
])('a %s VMDK is one disk, as files or in a tar, and needs all of them whole', async (kind, names) => {
  sh(`to vmdk x.vmdk subformat=${kind}; tar cf x.tar ${names}`);
  await expectDisks(await open(names), DISK);
  await expectDisks(await open('x.tar'), DISK);
  expect(await refusalOf('x.vmdk')).toMatch(/its extent, which was not given\. It names "x-\w+\.vmdk"\. Give that too/);
  sh('truncate -s -70000 x-*');
  expect(await refusalOf(names)).toMatch(/^"x-\w+\.vmdk" is cut short/);
});

const descriptor = (...lines: string[]): string =>
  ['# Disk DescriptorFile', 'version=1', 'createType="vmfs"', ...lines, ''].join('\r\n');

test("ESXi's extents, zeros and offsets each land in their place, even if one begins like an archive", async () => {
  const second = Buffer.concat([Buffer.from('1f8b0800', 'hex'), DISK.subarray(4, MIB)]);
  write('b', second);
  write('x.vmdk', descriptor('RW 8192 VMFS "disk.raw"', 'RW 2048 ZERO', 'RDONLY 2047 FLAT "/vmfs/volumes/a/b" 1'));
  await expectDisks(await open('b disk.raw x.vmdk'), Buffer.concat([DISK, Buffer.alloc(MIB), second.subarray(512)]));
});

test('an ESXi snapshot is read over its parent, if that has not changed', async () => {
  const delta = Buffer.alloc(38 * 512);
  delta.write('COWD');
  [1, 3, 8192, 1, 4, 2].forEach((value, index) => delta.writeUInt32LE(value, 4 + 4 * index));
  delta.writeUInt32LE(5, 4 * 512);
  delta.writeUInt32LE(37, 5 * 512 + 4 * 9);
  write('x-delta.vmdk', delta.fill(7, 37 * 512));
  write(
    'x.vmdk',
    descriptor('CID=2', 'parentCID=0a', 'parentFileNameHint="base.vmdk"', 'RW 8192 VMFSSPARSE "x-delta.vmdk"'),
  );
  const names = 'base.vmdk disk.raw x.vmdk x-delta.vmdk';
  write('base.vmdk', descriptor('CID=a', 'RW 8192 VMFS "disk.raw"'));
  await expectDisks(await open(names), Buffer.from(DISK).fill(7, 9 * 512, 10 * 512));
  write('base.vmdk', descriptor('CID=b', 'RW 8192 VMFS "disk.raw"'));
  expect(await refusalOf(names)).toMatch(/^"x.vmdk" does not fit its parent/);
  expect(await refusalOf('x-delta.vmdk')).toMatch(/its descriptor was not given\. Give the descriptor/);
});

const CHANGED = Buffer.from(DISK).fill(9, MIB, MIB + 4096);

test.each(['qcow2', 'qcow', 'qed', 'vmdk'])(
  'a %s overlay is read over its base, and only if that is given',
  async (format) => {
    sh(
      `to ${format} base; qemu-img create -f ${format} -b base -F ${format} top; qemu-io -f ${format} -c 'write -P 9 1M 4k' top`,
    );
    await expectDisks(await open('base top'), CHANGED);
    sh('tar cf x.tar base top');
    await expectDisks(await open('x.tar'), CHANGED);
    expect(await refusalOf('top')).toMatch(/^"top" refers to another file.*It names "base"/);
  },
);

test('a qcow2 is read as it is now, without its snapshots, and with its data file', async () => {
  sh(`to qcow2 x; qemu-img snapshot -c old x; qemu-io -c 'write -P 9 1M 4k' x; to qcow2 y data_file=data`);
  await expectDisks(await open('x data y'), CHANGED, DISK);
  expect(await refusalOf('y')).toMatch(/its data file, which was not given/);
});

test.each(['"$PWD/disk.raw"', '../disk.raw', 'top', `'json:{"driver":"null-co"}'`])(
  'a reference to %s leads to no file but those given',
  async (reference) => {
    sh(`mkdir in; qemu-img create -f qcow2 -u -b ${reference} -F raw in/top 4M`);
    expect(await refusalOf('in/top')).toMatch(/which was not given/);
  },
);

test('overlays that are each the base of the other are refused', async () => {
  sh('qemu-img create -f qcow2 -u -b b -F qcow2 a 4M; qemu-img create -f qcow2 -u -b a -F qcow2 b 4M');
  expect(await refusalOf('a b')).toMatch(/which was not given/);
});

test('a VHD has the size that it states, and not that of its geometry', async () => {
  sh('to vpc x force_size=on');
  edit('x', (bytes) => {
    for (const footer of [bytes.subarray(0, 512), bytes.subarray(-512)]) {
      footer.write('vbox', 28);
      footer.writeUInt32BE(0x0078_0411, 56);
      footer.writeUInt32BE(~footer.fill(0, 64, 68).reduce((sum, byte) => sum + byte, 0) >>> 0, 64);
    }
  });
  await expectDisks(await open('x'), DISK);
});

function crc32c(bytes: Buffer): number {
  let crc = ~0;
  for (const byte of bytes) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0x82f63b78 : 0);
  }
  return ~crc >>> 0;
}

test("a VHDX's log is replayed, and its file is left as it came", async () => {
  sh(`qemu-img create -f vhdx -o block_size=1M,block_state_zero=on x 4M; qemu-io -f vhdx -c 'write -P 9 1M 4k' x`);
  // As after a crash: the log has the change to the table of blocks, and the table has not.
  edit('x', (bytes) => {
    const [entry, table] = [bytes.indexOf('loge'), 2 * MIB];
    expect(bytes.readUInt8(table + 8)).toBe(6);
    bytes.fill(0, table, table + 4096);
    for (const header of [64, 128].map((kib) => bytes.subarray(kib * 1024, (kib + 4) * 1024))) {
      bytes.copy(header, 48, entry + 32, entry + 48);
      header.writeUInt32LE(crc32c(header.fill(0, 4, 8)), 4);
    }
  });
  expect(() => sh('qemu-img info x')).toThrow(/log that needs to be replayed/);
  const before = read('x');
  await expectDisks(await open('x'), Buffer.alloc(4 * MIB).fill(9, MIB, MIB + 4096));
  expect(read('x').equals(before)).toBe(true);
});

const bigEndian = (bytes: number, ...numbers: number[]): Buffer =>
  Buffer.from(numbers.map((number) => number.toString(16).padStart(2 * bytes, '0')).join(''), 'hex');

test('cloop, Bochs and DMG files, which qemu-img cannot write, are read', async () => {
  const [data, packed] = [DISK.subarray(0, 4096), deflateSync(DISK.subarray(0, 4096))];
  const script = Buffer.from('#!/bin/sh\n#V2.0 Format\n'.padEnd(128, '\0'));
  write('cloop', Buffer.concat([script, bigEndian(4, 4096, 1), bigEndian(8, 152, 152 + packed.length), packed]));

  const bochs = Buffer.alloc(1536);
  bochs.write(`${'Bochs Virtual HD Image'.padEnd(32, '\0')}${'Redolog'.padEnd(16, '\0')}Growing`);
  [0x20000, 512, 128, 1, 4096, 0, 4096].forEach((value, index) => bochs.writeUInt32LE(value, 64 + 4 * index));
  write('bochs', Buffer.concat([bochs.fill(0xff, 1024), data]));

  const chunk = Buffer.concat([bigEndian(4, 0x80000005, 0), bigEndian(8, 0, 8, 0, packed.length)]);
  const list = Buffer.from(
    `<data>${Buffer.concat([Buffer.from('mish'.padEnd(204, '\0')), chunk]).toString('base64')}</data>`,
  );
  const trailer = Buffer.from('koly'.padEnd(512, '\0'));
  bigEndian(8, packed.length, list.length).copy(trailer, 216);
  bigEndian(8, 8).copy(trailer, 492);
  write('dmg', Buffer.concat([packed, list, trailer]));
  await expectDisks(await open('cloop bochs dmg'), data, data, data);
});

const SECRET = '--object secret,id=key,data=word';

test.each<[string, () => void, RegExp]>([
  [
    'a differencing VDI',
    () => (sh('to vdi x'), edit('x', (bytes) => bytes.writeUInt32LE(4, 0x4c))),
    /differencing disk\. Merge/,
  ],
  [
    'a differencing VHDX',
    () => (sh('to vhdx x block_size=1M'), edit('x', (bytes) => bytes.writeUInt32LE(2, 3 * MIB + 65_540))),
    /differencing/,
  ],
  [
    'an encrypted qcow',
    () => sh(`qemu-img create -f qcow ${SECRET} -o encrypt.format=aes,encrypt.key-secret=key x 1M`),
    /is encrypted/,
  ],
  ['a LUKS volume', () => write('x', Buffer.from('LUKS\xba\xbe'.padEnd(4096, '\0'), 'latin1')), /encrypted LUKS/],
  [
    'an encrypted VMDK',
    () => write('x', descriptor('encryption.keySafe = "a"', 'RW 1 VMFS "disk.raw"')),
    /is encrypted/,
  ],
  ["a host's device", () => write('x', descriptor('RW 1 VMFSRDM "x-rdmp.vmdk"')), /maps a device of its host/],
  ['a page of HTML', () => write('x', '<!DOCTYPE html><title>Not found</title>'), /^"x" is an HTML or XML page/],
  ['a disk past the limit', () => sh('qemu-img create -f qcow2 x 5G'), /^The disk x has 5 GiB, and the limit is 4 GiB/],
])('%s is refused with the cause', async (_what, make, cause) => {
  make();
  expect(await refusalOf('x')).toMatch(cause);
});

test.each<[string, string, object]>([
  [
    'only an EFI partition',
    'sgdisk -g -n 1:0:+1M -t 1:ef00 -n 2:0:0 disk.raw; to qcow2 x',
    { firmware: 'uefi', os: 'linux', diskBus: 'virtio' },
  ],
  [
    'boot code and a BIOS partition too',
    'sgdisk -g -n 1:0:+1M -t 1:ef00 -n 2:0:0 -t 2:ef02 disk.raw; code; to vmdk x',
    { firmware: 'bios', diskBus: 'sata', nicModel: 'e1000e' },
  ],
  [
    "Windows's partitions and boot code",
    'sgdisk -g -n 1:0:+1M -t 1:ef00 -n 2:0:0 -t 2:0c01 disk.raw; code; to raw x',
    { firmware: 'uefi', os: 'windows', diskBus: 'sata' },
  ],
  ['no EFI partition', 'to raw x', { firmware: 'bios', diskBus: 'virtio', nicModel: 'virtio' }],
])('the hardware for a plain disk with %s is guessed', async (_what, script, expected) => {
  sh(`code() { printf '\\x33\\xc0' | dd of=disk.raw conv=notrunc; }; ${script}`);
  expect(await open('x')).toMatchObject({ kind: 'disks', name: 'x', ...expected });
});
