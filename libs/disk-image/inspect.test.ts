import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { MAX_DISK_MIB } from '#libs/domain';
import { requireProgram } from '#libs/runtime';
import { BadImage, decompressed, type DiskFormat } from '.';
import { imageOf, toolsIn } from './image.testing';
import { inspectLayer } from './inspect';
import { wholeFile } from './source';

// The characters that mean something in QEMU's options must mean nothing in a path.
const dir = mkdtempSync(join(tmpdir(), 'drover-disk,a=b:"c '));
afterAll(() => rmSync(dir, { recursive: true, force: true }));

const MIB = 2 ** 20;
const pathOf = (name: string): string => join(dir, name);
const qemuImg = (...args: string[]): Buffer => execFileSync('qemu-img', args, { cwd: dir, stdio: 'pipe' });

/** Data that compresses, a hole, and data up to an end that is no whole cluster. */
const text = (bytes: number): Buffer => Buffer.from(randomBytes(bytes / 2).toString('hex'));
const CONTENT = Buffer.concat([Buffer.alloc(512), text(MIB), Buffer.alloc(MIB), text(MIB / 2)]);
writeFileSync(pathOf('disk.raw'), CONTENT);

function converted(format: string, ...options: string[]): Buffer {
  qemuImg('convert', '-f', 'raw', '-O', format, ...options, 'disk.raw', 'made');
  return readFileSync(pathOf('made'));
}

function created(format: string, ...rest: string[]): Buffer {
  qemuImg('create', '-f', format, 'made', ...rest);
  return readFileSync(pathOf('made'));
}

function edited(bytes: Buffer, edit: (copy: Buffer) => unknown): Buffer {
  const copy = Buffer.from(bytes);
  edit(copy);
  return copy;
}

async function expectContent(path: string, format: DiskFormat): Promise<void> {
  const image = await imageOf(path);
  expect(image).toMatchObject({ format, virtualMiB: 3 });
  expect(String(qemuImg('compare', '-f', 'raw', '-F', 'qcow2', 'disk.raw', image.path))).toContain('identical');
}

/** A new file each time, since the jail takes away the right to write to one. */
function given(bytes: Buffer | string): string {
  rmSync(pathOf('given'), { force: true });
  writeFileSync(pathOf('given'), bytes);
  return pathOf('given');
}

async function faultOf(bytes: Buffer | string, format?: DiskFormat): Promise<string> {
  const outcome: unknown = await imageOf(given(bytes), format).catch((error: unknown) => error);
  expect(outcome).toBeInstanceOf(BadImage);
  return (outcome as BadImage).message;
}

/** As VMware writes a stream: the header defers to a copy of itself, between two markers at the end. */
function withFooter(vmdk: Buffer, editFooter: (footer: Buffer) => unknown = () => undefined): Buffer {
  const marker = edited(Buffer.alloc(512), (sector) => sector.writeUInt32LE(3, 12));
  const footer = edited(vmdk.subarray(0, 512), editFooter);
  return Buffer.concat([edited(vmdk, (copy) => copy.fill(0xff, 56, 64)), marker, footer, Buffer.alloc(512)]);
}

const stream = (): Buffer => converted('vmdk', '-o', 'subformat=streamOptimized');

describe.each<[string, DiskFormat, () => Buffer]>([
  ['qcow2', 'qcow2', () => converted('qcow2')],
  ['qcow2 of version 2', 'qcow2', () => converted('qcow2', '-o', 'compat=0.10')],
  ['qcow2 with small clusters', 'qcow2', () => converted('qcow2', '-o', 'cluster_size=512')],
  ['qcow2 with subclusters', 'qcow2', () => converted('qcow2', '-o', 'extended_l2=on')],
  ['preallocated qcow2', 'qcow2', () => converted('qcow2', '-o', 'preallocation=metadata')],
  ['qcow2 with zlib', 'qcow2', () => converted('qcow2', '-c')],
  ['qcow2 with zstd', 'qcow2', () => converted('qcow2', '-c', '-o', 'compression_type=zstd')],
  ['sparse VMDK', 'vmdk', () => converted('vmdk')],
  ['stream VMDK', 'vmdk', stream],
  ['stream VMDK with a footer', 'vmdk', () => withFooter(stream())],
  ['dynamic VHD', 'vhd', () => converted('vpc', '-o', 'force_size=on')],
  ['VDI', 'vdi', () => converted('vdi')],
  ['Parallels disk', 'parallels', () => converted('parallels')],
  ['qcow', 'qcow', () => converted('qcow')],
  ['QED', 'qed', () => converted('qed')],
])('a %s', (_what, format, make) => {
  test('passes, and converts to the same disk', async () => {
    await expectContent(given(make()), format);
  });

  test('is refused when it is cut short, wherever that is', async () => {
    const whole = make();
    const isOwn = format === 'qcow2' || format === 'vmdk';
    // The last block of a VDI is half padding.
    const lengths = [
      ...(isOwn ? [4, 50, 600] : []),
      70_000,
      whole.length >> 1,
      whole.length - (isOwn ? 140_000 : 700_000),
    ];
    for (const length of lengths) expect(await faultOf(whole.subarray(0, length))).toMatch(/^is cut short/);
  });
});

test.each<[string, DiskFormat, () => Buffer]>([
  ['fixed VHD', 'vhd', () => converted('vpc', '-o', 'subformat=fixed,force_size=on')],
  ['VHDX', 'vhdx', () => converted('vhdx', '-o', 'block_size=1M')],
])('a %s converts to the same disk, and half of one is refused', async (_what, format, make) => {
  const whole = make();
  await expectContent(given(whole), format);
  for (const length of [whole.length >> 1, whole.length - MIB]) await faultOf(whole.subarray(0, length));
});

test('a differencing VHD refers to another file', async () => {
  const child = edited(converted('vpc'), (copy) => copy.writeUInt32BE(4, 60));
  expect(await faultOf(child)).toMatch(/^refers to another file/);
});

test.each(['gzip', 'xz', 'zstd', 'bzip2'])(
  'a disk in %s is unpacked, unless it is cut short or too large',
  async (name) => {
    const packed = execFileSync(name, ['-1c', 'disk.raw'], { cwd: dir, maxBuffer: 16 * MIB });
    const tools = await toolsIn(dir);
    expect(readFileSync(await decompressed(given(packed), tools)).equals(CONTENT)).toBe(true);
    await expect(decompressed(given(packed), await toolsIn(dir, MIB))).rejects.toMatchObject({ code: 'ENOSPC' });
    await expect(decompressed(given(packed.subarray(0, -100)), tools)).rejects.toThrow(/cut short/);
    expect(await decompressed(given(CONTENT), tools)).toBe(pathOf('given'));
  },
);

test('an archive gives its one disk with all the files of that, and no refusal names a file in it', async () => {
  const tar = (...names: string[]): Buffer => execFileSync('tar', ['-c', ...names], { cwd: dir, maxBuffer: 16 * MIB });
  converted('vmdk', '-o', 'subformat=twoGbMaxExtentSparse');
  await expectContent(given(tar('made', 'made-s001')), 'vmdk');
  expect(await faultOf(tar('made'))).toMatch(
    /^holds a file that refers to another file, its extent, which was not given\. An/,
  );
  qemuImg('convert', '-f', 'raw', '-O', 'qcow2', 'disk.raw', 'base');
  created('qcow2', '-b', 'base', '-F', 'qcow2');
  await expectContent(given(tar('base', 'made')), 'qcow2');
  converted('vdi');
  expect(await faultOf(tar('base', 'made'))).toMatch(/^holds 2 disks/);
  expect(await imageOf(given(tar('disk.raw')), 'raw')).toMatchObject({ format: 'raw', virtualMiB: 3 });
});

test('a qcow2 that lacks one byte of data is cut short, and one that lacks only padding is not', async () => {
  writeFileSync(pathOf('one.raw'), text(65_536));
  qemuImg('convert', '-f', 'raw', '-O', 'qcow2', 'one.raw', 'plain');
  expect(await faultOf(readFileSync(pathOf('plain')).subarray(0, -1))).toMatch(/cut short/);

  qemuImg('convert', '-c', '-f', 'raw', '-O', 'qcow2', 'one.raw', 'packed');
  const packed = readFileSync(pathOf('packed'));
  const dataEnd = packed.findLastIndex((byte) => byte !== 0) + 1;
  expect(await imageOf(given(packed.subarray(0, dataEnd + 1)))).toMatchObject({ format: 'qcow2' });
  expect(await faultOf(packed.subarray(0, dataEnd - 4))).toMatch(/cut short/);
});

test('blank disks pass, up to the largest size', async () => {
  const largest = given(created('qcow2', `${MAX_DISK_MIB}M`));
  expect(await imageOf(largest)).toEqual({ path: largest, format: 'qcow2', virtualMiB: MAX_DISK_MIB });
  expect(await imageOf(given(created('vmdk', '1G')))).toMatchObject({ format: 'vmdk', virtualMiB: 1024 });
});

test.each<[string, () => Buffer]>([
  ['a backing file', () => created('qcow2', '-b', 'disk.raw', '-F', 'raw')],
  ['a data file', () => created('qcow2', '-o', 'data_file=data.raw', '1M')],
  ['a flat extent', () => created('vmdk', '-o', 'subformat=monolithicFlat', '1M')],
  ['split extents', () => created('vmdk', '-o', 'subformat=twoGbMaxExtentSparse', '1M')],
  [
    'a descriptor elsewhere',
    () => created('vmdk', '-o', 'subformat=twoGbMaxExtentSparse', '1M') && readFileSync(pathOf('made-s001')),
  ],
  ['a parent', () => qemuImg('create', '-f', 'vmdk', 'base', '1M') && created('vmdk', '-b', 'base', '-F', 'vmdk')],
  ['no capacity of its own', () => edited(converted('vmdk'), (copy) => copy.fill(0, 12, 20))],
  [
    'a second extent',
    () => edited(converted('vmdk'), (copy) => copy.write('\nRW 1 FLAT "disk.raw" 0\n', copy.indexOf(0, 512))),
  ],
])('an image with %s refers to another file, and the advice is to flatten it', async (_what, make) => {
  const fault = await faultOf(make());
  expect(fault).toMatch(/^refers to another file.*flatten it/);
  expect(fault).not.toContain('disk.raw');
});

const SECRET = ['--object', 'secret,id=key,data=word', '-o', 'encrypt.format=aes,encrypt.key-secret=key'];
const qcow2With = (at: number, value: number) => () => edited(converted('qcow2'), (c) => c.writeUInt32BE(value, at));
const vmdkWith = (at: number, value: number) => () => edited(converted('vmdk'), (c) => c.writeUInt32LE(value, at));

test.each<[string, () => Buffer, RegExp]>([
  ['a key', () => created('qcow2', ...SECRET, '1M'), /is encrypted/],
  ['one MiB too many', () => created('qcow2', `${MAX_DISK_MIB + 1}M`), /absurd size/],
  ['no size', () => created('qcow2', '0'), /size of 0/],
  ['a huge L1 table', qcow2With(36, 2 ** 31), /absurd tables/],
  ['huge clusters', qcow2With(20, 40), /absurd tables/],
  ['a huge refcount table', qcow2With(56, 2 ** 20), /absurd tables/],
  ['countless snapshots', qcow2With(60, 60_000), /absurd tables/],
  ['the dirty bit', qcow2With(76, 1), /in use or corrupt/],
  ['an unknown feature', qcow2With(76, 256), /does not know/],
  ['an unknown version', qcow2With(4, 4), /version 4/],
  ['a huge capacity', vmdkWith(16, 2 ** 20), /absurd size/],
  ['grains of no size', vmdkWith(20, 0), /absurd tables/],
  ['huge grain tables', vmdkWith(44, 2 ** 30), /absurd tables/],
  ['a huge capacity in its footer', () => withFooter(stream(), (c) => c.writeUInt32LE(2 ** 20, 16)), /absurd size/],
])('an image with %s is refused', async (_what, make, fault) => {
  expect(await faultOf(make())).toMatch(fault);
});

test.each<[string, () => Buffer | string]>([
  ['HTML', () => '<!DOCTYPE html><title>Not found</title>'.padEnd(512)],
  ['text', () => 'hello'],
  ['lz4', () => edited(CONTENT, (copy) => copy.write('04224d18', 'hex'))],
  ['not a disk image', () => CONTENT],
  ['not a disk image', () => Buffer.alloc(MIB)],
])('%s is named, unless it is said to be raw', async (name, make) => {
  expect(await faultOf(make())).toMatch(new RegExp(`^is (an? )?${name}\\b`));
  expect(await imageOf(pathOf('given'), 'raw')).toMatchObject({ format: 'raw' });
});

test('a bare file system is a raw disk', async () => {
  execFileSync(requireProgram('mke2fs'), ['-qF', '-t', 'ext4', given(Buffer.alloc(4 * MIB))]);
  expect(await imageOf(pathOf('given'))).toMatchObject({ format: 'raw', virtualMiB: 4 });
});

test.each([
  ['qcow2', 0, 104],
  ['vmdk', 0, 104],
  ['qcow', 8, 48],
  ['qed', 4, 64],
  ['parallels', 16, 64],
  ['vpc', 528, 548],
  ['vdi', 0x154, 0x17c],
])('no value of a byte in a %s header does worse than have it refused', async (format, from, to) => {
  const [whole, tools] = [created(format, '64M'), await toolsIn(dir)];
  for (let at = from; at < to; at++) {
    for (const value of [0, 0x7f, 0xff]) {
      const file = await wholeFile(given(edited(whole, (copy) => copy.writeUInt8(value, at))));
      await inspectLayer(file, undefined, tools).catch((error: unknown) => {
        expect(error).toBeInstanceOf(BadImage);
      });
    }
  }
});

test('a stated format must be the true one, and nothing is no disk in any', async () => {
  expect(await faultOf(CONTENT, 'qcow2')).toMatch(/not a qcow2 image/);
  expect(await faultOf(converted('qcow2'), 'vmdk')).toMatch(/looks like qcow2/);
  expect(await faultOf('', 'raw')).toBe('is empty');
});

test('a raw disk is cut short if it ends within a sector or a partition', async () => {
  const partitioned = edited(CONTENT, (copy) => {
    copy.writeUInt16BE(0x55aa, 510);
    copy.writeUInt8(0x83, 450);
    copy.writeUInt32LE(1, 454);
    copy.writeUInt32LE(CONTENT.length / 512 - 1, 458);
  });
  expect(await imageOf(given(partitioned))).toMatchObject({ format: 'raw', virtualMiB: 3 });
  expect(await faultOf(partitioned.subarray(0, -512))).toMatch(/cut short.*partition table/);
  expect(await faultOf(partitioned.subarray(0, -1))).toMatch(/cut short/);
});

test('an overlay that is said to be raw becomes its own bytes, and not those of its base', async () => {
  const overlay = created('qcow2', '-b', 'disk.raw', '-F', 'raw');
  qemuImg('convert', '-f', 'qcow2', '-O', 'raw', (await imageOf(given(overlay), 'raw')).path, 'back');
  truncateSync(pathOf('back'), overlay.length);
  expect(readFileSync(pathOf('back')).equals(overlay)).toBe(true);
});

test('a check refuses tables that contradict each other, and lets a leak pass', async () => {
  const qcow2 = converted('qcow2');
  const refcounts = Number(qcow2.readBigUInt64BE(Number(qcow2.readBigUInt64BE(48))));
  const leaky = edited(qcow2, (copy) => copy.writeUInt16BE(2, refcounts));
  await imageOf(given(leaky));
  expect(() => qemuImg('check', 'given')).toThrow(/Leaked/);
  await expect(imageOf(given(edited(qcow2, (copy) => copy.fill(0, refcounts, refcounts + 64))))).rejects.toThrow(
    /is damaged/,
  );
});

test('a conversion gives the same bytes each time, and stops at its limit', async () => {
  const [first, second] = await Promise.all([imageOf(given(CONTENT), 'raw'), imageOf(pathOf('given'), 'raw')]);
  expect(readFileSync(first.path).equals(readFileSync(second.path))).toBe(true);
  await expect(imageOf(pathOf('given'), 'raw', MIB)).rejects.toMatchObject({ code: 'ENOSPC' });
});
