import { existsSync, readdirSync, statSync } from 'node:fs';
import { constants, deflateRawSync } from 'node:zlib';
import { MIB } from '#libs/disk-image';
import { DISK, edit, expectDisks, newDisk, open, pathOf, read, refusalOf, sh, write } from './files.testing';

const SPARSE = 'fallocate -d disk.raw; tar --sparse';
const LONG = 'a'.repeat(120);

test.each([
  'gzip <disk.raw >x',
  '(gzip <disk.raw; echo signature) >x',
  'xz -0 <disk.raw >x',
  'zstd disk.raw -o x',
  'cat disk.raw | zstd >x',
  'pzstd -q <disk.raw >x',
  'bzip2 <disk.raw >x',
  'zip - disk.raw | cat >x',
  'zip -fz x. disk.raw; mv x. x',
  'zip -0 x. disk.raw; mv x. x',
  'zip -Z bzip2 x. disk.raw; mv x. x',
  `${SPARSE} --format=oldgnu -czf x disk.raw`,
  `${SPARSE} --format=pax -cf x disk.raw`,
  `${SPARSE} --format=pax --sparse-version=0.0 -cf x disk.raw`,
  `${SPARSE} --format=pax --sparse-version=0.1 -cf x disk.raw`,
  'gzip disk.raw; tar cf a.tar disk.raw.gz; xz -0 a.tar; zip x. a.tar.xz; mv x. x',
])('the disk of `%s` is unpacked into one sparse file', async (script) => {
  sh(script);
  const machine = await open('x');
  const [only, ...rest] = readdirSync(pathOf('scratch'));
  expect(rest).toEqual([]);
  expect(statSync(pathOf(`scratch/${only}`)).blocks * 512).toBeLessThan(MIB);
  await expectDisks(machine, DISK);
});

test.each(['gnu', 'pax', 'ustar'])(
  'a %s tar gives its disks in order, by long names, and says what else it has',
  async (format) => {
    const second = newDisk();
    write('second', second);
    sh(`mkdir ${LONG}; to qcow2 ${LONG}/b.img; echo {} >metadata.json; echo x >._second
      tar --format=${format} -cf x.box second ._second metadata.json ${LONG}/b.img`);
    const machine = await open('x.box');
    expect(machine).toMatchObject({ name: 'x', disks: [{ label: 'second' }, { label: 'b.img' }] });
    expect(machine.notes[1]).toBe('These are no disks, and are left out: "metadata.json".');
    expect(readdirSync(pathOf('scratch'))).toEqual([]);
    await expectDisks(machine, second, DISK);
  },
);

test("a size in a tar's header may be binary, as it is from 8 GiB on", async () => {
  sh('tar cf x disk.raw');
  edit('x', (tar) => {
    tar.fill(0, 124, 136).fill(0x80, 124, 125).writeUInt32BE(DISK.length, 132);
    const sum = tar
      .fill(' ', 148, 156)
      .subarray(0, 512)
      .reduce((total, byte) => total + byte, 0);
    tar.write(`${sum.toString(8).padStart(6, '0')}\0`, 148);
  });
  await expectDisks(await open('x'), DISK);
});

test('a zip with Deflate64 is unpacked', async () => {
  // Without matches, the two kinds of Deflate are the same.
  const packed = deflateRawSync(DISK, { strategy: constants.Z_HUFFMAN_ONLY });
  sh('mv disk.raw "[a].raw"; zip -X0 x.zip "[a].raw"');
  const stored = read('x.zip');
  const [head, tail] = [stored.subarray(0, 37), stored.subarray(37 + DISK.length)];
  for (const [header, at] of [
    [head, 8],
    [tail, 10],
  ] as const) {
    header.writeUInt16LE(9, at);
    header.writeUInt32LE(packed.length, at + 10);
  }
  tail.writeUInt32LE(head.length + packed.length, tail.length - 6);
  write('x.zip', Buffer.concat([head, packed, tail]));
  await expectDisks(await open('x.zip'), DISK);
});

test.each([
  ['xz -0 <disk.raw | head -c -99 >x', /^"x" is damaged or cut short, and xz cannot/],
  ['zstd -c disk.raw | head -c -99 >x', /^"x" is damaged or cut short, and zstd cannot/],
  ['tar c disk.raw | head -c 99999 >x', /^"x" is cut short/],
  ['zip - disk.raw | head -c -30 >x', /^"x" is a zip file that is damaged/],
  ['zip -P word x. disk.raw; mv x. x', /^"x\/disk.raw" is encrypted/],
  ['gzip <disk.raw | gzip | gzip | gzip | gzip >x', /is packed over 4 times/],
  ['ln -s "$PWD/disk.raw" link; tar cf x link', /no plain file in it/],
  ['ln -s "$PWD/disk.raw" link; zip -y x. link; mv x. x', /no plain file in it/],
  ['ln disk.raw link; tar cf x disk.raw link; tar --delete -f x disk.raw', /no plain file in it/],
  ['echo hello >README; tar cf x README', /^"x\/README" is text/],
  ['touch a; yes a | head -4100 | tar --hard-dereference -cf x -T -', /holds over 4096 files/],
  ['head -c 300M /dev/zero | zstd >x', /begins with 256 MiB of zeros/],
])('`%s` is refused with the cause', async (script, cause) => {
  sh(script);
  expect(await refusalOf('x')).toMatch(cause);
});

const SMALL = { maxBytes: 3 * MIB, roomBytes: 64 * MIB };

test.each([
  'xz -0 <disk.raw >x',
  'zstd disk.raw -o x',
  'cat disk.raw /dev/zero | head -c 9M | zstd >x',
  `${SPARSE} -cf x disk.raw`,
  'zip x. disk.raw; mv x. x',
])('what `%s` says is past the limit is refused before anything is unpacked', async (script) => {
  sh(script);
  const onProgress = jest.fn();
  expect(await refusalOf('x', { limits: SMALL, onProgress })).toMatch(/would unpack to more than 3 MiB/);
  expect(onProgress).not.toHaveBeenCalled();
});

test('what does not say its size stops at the limit, or where the room ends', async () => {
  sh('gzip <disk.raw >x');
  expect(await refusalOf('x', { limits: SMALL })).toMatch(/would unpack to more than 3 MiB/);
  await expect(open('x', { limits: { maxBytes: 8 * MIB, roomBytes: 99_999 } })).rejects.toMatchObject({
    code: 'ENOSPC',
  });
  expect(existsSync(pathOf('scratch'))).toBe(false);
});

test('a zip whose member is larger than it says, or has a wrong sum, is damaged', async () => {
  for (const [at, cause] of [
    [24, /does not have the size/],
    [16, /crc error/],
  ] as const) {
    sh('rm -f x.zip; zip x.zip disk.raw');
    edit('x.zip', (zip) => zip.writeUInt32LE(MIB, zip.lastIndexOf('PK\x01\x02') + at));
    expect(await refusalOf('x.zip')).toMatch(cause);
  }
});

test('unpacking shows progress, and leaves nothing when it is cancelled', async () => {
  sh('gzip <disk.raw >x');
  const stop = new AbortController();
  const onProgress = jest.fn(() => stop.abort(new Error('cancelled')));
  await expect(open('x', { signal: stop.signal, onProgress })).rejects.toThrow('cancelled');
  expect(onProgress).toHaveBeenCalledWith({
    doing: 'unpacking x',
    doneBytes: read('x').length,
    totalBytes: read('x').length,
  });
  expect(existsSync(pathOf('scratch'))).toBe(false);
});
