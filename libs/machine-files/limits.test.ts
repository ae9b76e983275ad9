import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { MIB, TooLarge } from '#libs/disk-image';
import { readMachine, verifyChecksums } from '.';
import { DISK, expectDisks, open, read, refusalOf, sh, write } from './files.testing';

const OVF = readFileSync(join(__dirname, '../machine-description/samples/virtualbox.ovf'), 'utf8');
const FILES = 'wiki.ovf wiki.mf wiki-disk001.vmdk';

const linesFor = (name: string, count: number): string => `SHA1(${name})= ${'0'.repeat(40)}\n`.repeat(count);

beforeEach(() => {
  write('wiki.ovf', OVF);
  sh('to vmdk wiki-disk001.vmdk');
});

test('the largest manifest, in an OVA with 4000 other files, is read in a process apart and its sums count', async () => {
  sh('sha1sum --tag wiki* >sums; mkdir more; cd more; touch $(seq 4000)');
  write('wiki.mf', linesFor('q', 4094) + String(read('sums')));
  sh(`tar cf x.ova ${FILES} more`);
  const machine = await open('x.ova', { by: readMachine });
  expect(machine.checksums.map(({ name }) => name)).toEqual(['wiki.ovf', 'wiki-disk001.vmdk']);
  await verifyChecksums(machine.checksums);
  await expectDisks(machine, DISK);
});

test.each([
  [linesFor('q', 4097), 'wiki.mf: it has over 4096 lines'],
  [linesFor('q'.repeat(1000), 1), 'has over 1024 characters'],
  [linesFor('wiki.ovf', 65), 'has over 64 lines for "wiki.ovf"'],
])('a manifest past a limit is refused (%#)', async (manifest, refusal) => {
  write('wiki.mf', manifest);
  expect(await refusalOf(FILES)).toContain(refusal);
});

test('an id may have 1024 characters, and no more', async () => {
  const withId = (length: number): void => write('wiki.ovf', OVF.replaceAll('"file1"', `"${'f'.repeat(length)}"`));
  withId(1024);
  await expectDisks(await open('wiki.ovf wiki-disk001.vmdk'), DISK);
  withId(1025);
  expect(await refusalOf('wiki.ovf wiki-disk001.vmdk')).toMatch(/^wiki.ovf, line \d+: .* has over 1024 characters/);
});

test('progress, and the kind of a failure, come back from the process', async () => {
  sh('gzip disk.raw');
  const [by, onProgress] = [readMachine, jest.fn()];
  const small = { maxBytes: MIB, roomBytes: 64 * MIB };
  await expect(open('disk.raw.gz', { by, onProgress, limits: small })).rejects.toBeInstanceOf(TooLarge);
  expect(onProgress).toHaveBeenCalledWith(expect.objectContaining({ doing: 'unpacking disk.raw.gz' }));
  const full = { maxBytes: 64 * MIB, roomBytes: 0 };
  await expect(open('disk.raw.gz', { by, limits: full })).rejects.toMatchObject({ code: 'ENOSPC' });
});
