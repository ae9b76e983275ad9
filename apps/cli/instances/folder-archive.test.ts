import { mkdirSync, mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { type Header, pack } from 'tar-stream';
import { unpackFolder } from './folder-archive';

const scratch = mkdtempSync(join(tmpdir(), 'drover-folders-'));
const outside = join(scratch, 'outside');

beforeAll(() => mkdirSync(outside));
afterAll(() => rmSync(scratch, { recursive: true }));

type Entry = Partial<Header> & { name: string };

test.each<[string, Entry[]]>([
  ['a name that climbs out', [{ name: '../../outside/x' }]],
  ['an absolute name', [{ name: join(outside, 'x') }]],
  ['a file behind a link', [{ name: 'l', type: 'symlink', linkname: outside }, { name: 'l/x' }]],
  [
    'a link behind a link',
    [
      { name: 'l', type: 'symlink', linkname: outside },
      { name: 'l/x', type: 'symlink', linkname: 'y' },
    ],
  ],
  ['a hard link to what is outside', [{ name: 'x', type: 'link', linkname: __filename }]],
])('an archive with %s is refused, and nothing is written', async (_what, entries) => {
  const archive = pack();
  for (const entry of entries) archive.entry(entry, '');
  archive.finalize();
  const unpacking = unpackFolder(join(scratch, 'copy'), async () => Readable.from(archive));
  await expect(unpacking).rejects.toThrow(/outside the folder|Cannot write/);
  expect(readdirSync(scratch, { recursive: true })).toEqual(['outside']);
});

test('what anyone may write to in the guest, just the user may write to in the copy', async () => {
  const [archive, copy] = [pack(), join(scratch, 'copy')];
  archive.entry({ name: 'open', type: 'directory', mode: 0o1777 }, '');
  archive.entry({ name: 'open/x', mode: 0o4777 }, '');
  archive.finalize();
  await unpackFolder(copy, async () => Readable.from(archive));
  expect(['open', 'open/x'].map((name) => statSync(join(copy, name)).mode & 0o7777)).toEqual([0o755, 0o755]);
});
