import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import type { ClusterEvent } from '#libs/domain';
import { World } from '../domain/world.testing';
import { BadBackup, type BackupSources, examineBackup, type Manifest, summaryOf, whileExamined, writeBackup } from '.';
import { encodeManifest, logEntry, MAX_CHUNK_BYTES, MAX_SMALL_BYTES } from './format';
import { type Entry, entryOf, packSealed } from './sealed-tar';

const BLOB = Buffer.from('the bytes of an image');
const HEX = createHash('sha256').update(BLOB).digest('hex');

const world = new World('h1');
const content = { digest: `sha256:${HEX}`, sizeBytes: BLOB.length, virtualMiB: 1, format: 'raw' } as const;
world.must({ type: 'StoreImage', project: 'default', name: 'base', content, replace: false });
world.must({ type: 'CreateInstances', project: 'default', request: { name: 'vm', driver: 'sim', count: 2 } });
const { log, cluster } = world;

const manifest: Manifest = {
  format: 1,
  release: '0.1.0',
  cluster: cluster.root.id,
  generation: 1,
  position: log.length,
  time: '2026-01-05T10:00:00.000Z',
};

const backupOf = (changes: Partial<BackupSources> = {}) =>
  buffer(
    writeBackup({
      manifest,
      keys: new Map([['pki/ca.key', Buffer.from('a key')]]),
      log: [log],
      blobs: [{ hex: HEX, sizeBytes: BLOB.length, chunks: Readable.from([BLOB]) }],
      ...changes,
    }),
  );

const examine = (bytes: Buffer) => examineBackup('FILE', Readable.from([bytes]));

async function refusalOf(bytes: Buffer | Promise<Buffer>): Promise<string> {
  const error = await examine(await bytes).catch((caught) => caught);
  expect(error).toBeInstanceOf(BadBackup);
  return error.message;
}

test('a backup passes through its examination unchanged, and one that is damaged fails before its end', async () => {
  const passed = (...chunks: Buffer[]) => buffer(whileExamined('FILE', Readable.from(chunks)));
  const bytes = await backupOf();
  expect(await passed(bytes.subarray(0, 700), bytes.subarray(700))).toEqual(bytes);
  await expect(passed(bytes.subarray(0, -512))).rejects.toBeInstanceOf(BadBackup);
  const rotten = await backupOf({ blobs: [{ hex: HEX, sizeBytes: 1, chunks: Readable.from([Buffer.from('x')]) }] });
  const more = Array.from({ length: 64 }, () => Buffer.alloc(2 ** 16));
  await expect(passed(rotten, ...more)).rejects.toThrow('does not match its digest');
});

test('a backup reads back as the cluster, its keys and its blobs, and tar can list it', async () => {
  const bytes = await backupOf();
  const examined = await examine(bytes);
  expect(summaryOf(examined)).toEqual({
    ...manifest,
    ...{ hosts: 1, instances: 2, keys: ['pki/ca.key'], blobs: 1, missingBlobs: [] },
  });
  expect([...examined.cluster.instances.values()]).toEqual([...cluster.instances.values()]);
  const tar = (...args: string[]) => execFileSync('tar', args, { input: bytes, encoding: 'utf8' });
  expect(tar('-t')).toBe(`manifest.json\nkeys/pki/ca.key\nlog/000000000001.jsonl.gz\nblobs/${HEX}\nsha256\n`);
  expect(tar('-xO', 'sha256').trim()).toBe(createHash('sha256').update(bytes.subarray(0, -2048)).digest('hex'));
});

test('a blob that the log names and the backup lacks is reported', async () => {
  expect(summaryOf(await examine(await backupOf({ blobs: [] }))).missingBlobs).toEqual([content.digest]);
});

test('a changed byte shows wherever it is, and so does a cut or an addition', async () => {
  const bytes = await backupOf();
  // The stride shares no factor with a block, so it falls on headers, contents and padding alike.
  for (let at = 0; at < bytes.length; at += 23) {
    const changed = Buffer.from(bytes);
    changed[at]! ^= 1 << (at % 8);
    expect(await refusalOf(changed)).toMatch(/^FILE (is damaged|is not a drover backup|was made by a newer)/);
  }
  for (let length = 0; length < bytes.length; length += 128)
    expect(await refusalOf(bytes.subarray(0, length))).toMatch(/cut short|is not a drover backup|checksum/);
  for (const more of [Buffer.alloc(1), Buffer.alloc(512), bytes])
    expect(await refusalOf(Buffer.concat([bytes, more]))).toMatch(/^FILE is damaged/);
});

test('a long log goes in chunks, and is read only as fast as the backup is', async () => {
  const noted = (position: number) => ({
    ...log.at(-1)!,
    ...{ position, stream: `command/${position}`, version: 1, type: 'command.noted', data: {} },
    private: { filler: createHash('shake256', { outputLength: 50_000 }).update(`${position}`).digest('hex') },
  });
  const count = 100;
  let taken = 0;
  function* pages() {
    yield log;
    while (taken < count) yield [noted(log.length + ++taken) as unknown as ClusterEvent];
  }
  const sources = { manifest: { ...manifest, position: log.length + count }, keys: new Map(), blobs: [] };
  const takenAt: number[] = [];
  async function* slowly() {
    for await (const chunk of writeBackup({ ...sources, log: pages() })) {
      if (takenAt.length === 0) await new Promise((resolve) => setTimeout(resolve, 500));
      takenAt.push(taken);
      yield chunk;
    }
  }
  const heads: number[] = [];
  await examineBackup('FILE', slowly(), { events: async ({ position }) => void heads.push(position) });
  expect(takenAt[0]).toBeLessThan(count / 2);
  expect(heads.length).toBeGreaterThan(5);
});

test('a source that fails leaves no seal', async () => {
  async function* failing() {
    yield log;
    throw new Error('Postgres has gone');
  }
  await expect(backupOf({ log: failing() })).rejects.toThrow('Postgres has gone');
});

const withLast = (changes: object) => [[...log.slice(0, -1), { ...log.at(-1)!, ...changes }]];

test.each<[string, object, string]>([
  ['a later format', { manifest: { ...manifest, format: 2 } }, 'newer drover: its format is 2, not 1. Upgrade'],
  [
    'an unknown type',
    { log: withLast({ type: 'instance.teleported' }) },
    'newer drover: event 10 is a "instance.teleported"',
  ],
  ['a later schema', { log: withLast({ schema: 99 }) }, 'of schema 99. Upgrade'],
  ['a gap', { log: [log.toSpliced(5, 1)] }, 'its log lacks event 6'],
  ['a short log', { log: [log.slice(0, 4)] }, 'its log ends at 4, and its manifest says'],
  ['half a command', { log: withLast({ command: { type: 'X' } }) }, 'in the middle of a command'],
  ['time going backward', { log: withLast({ at: 0 }) }, 'is out of order'],
  ['a wrong version', { log: withLast({ version: 7 }) }, 'is out of order'],
  ['an event with no data', { log: withLast({ data: null }) }, 'is not an event'],
  ['a NUL', { log: withLast({ actor: '\0' }) }, 'is not an event'],
  ['an event that cannot fold', { log: withLast({ type: 'instance.running' }) }, 'does not follow from those before'],
  ["another cluster's manifest", { manifest: { ...manifest, cluster: 'other' } }, 'is not of the cluster'],
  ['a manifest with no time', { manifest: { ...manifest, time: 'noon' } }, 'its manifest has no valid "time"'],
])('%s is refused, although its checksum is right', async (_name, changes, words) => {
  expect(await refusalOf(backupOf(changes))).toContain(words.replace('event 10', `event ${log.length}`));
});

const file = (name: string, bytes = 1) => entryOf(name, Buffer.alloc(bytes));
const special = (type: Entry['header']['type']): Entry => ({
  header: { name: 'keys/admin.json', size: 0, type, linkname: 'manifest.json' },
  chunks: Readable.from([]),
});

test.each<[string, () => Entry[], string]>([
  ['a path that climbs', () => [file('keys/../cluster.json')], '"keys/../cluster.json", which does not belong'],
  ['an absolute path', () => [file('/keys/a')], 'does not belong'],
  ['a blob that is not named by a digest', () => [file('blobs/.cluster')], 'does not belong'],
  ['a key twice', () => [file('keys/a'), file('keys/a')], 'does not belong'],
  ['a second manifest', () => [file('manifest.json')], 'does not belong'],
  ['a symbolic link', () => [special('symlink')], 'is not a plain file'],
  ['a hard link', () => [special('link')], 'is not a plain file'],
  ['a folder', () => [special('directory')], 'is not a plain file'],
  ['a huge key', () => [file('keys/a', MAX_SMALL_BYTES + 1)], `keys/a is over ${MAX_SMALL_BYTES} bytes`],
  ["a blob under another's name", () => [file(`blobs/${HEX}`)], 'does not match its digest'],
  [
    'a chunk that unpacks to too much',
    () => [entryOf(logEntry(1), gzipSync(Buffer.alloc(MAX_CHUNK_BYTES + 1), { level: 1 }))],
    'cannot be unpacked',
  ],
])('%s is refused', async (_name, entries, words) => {
  const opening = entryOf('manifest.json', encodeManifest(manifest));
  expect(await refusalOf(buffer(packSealed([opening, ...entries()])))).toContain(words);
});

test('other files are told from backups', async () => {
  const other = buffer(packSealed([entryOf('manifest.json', Buffer.from('{"format": 1}'))]));
  for (const bytes of [Buffer.alloc(0), Buffer.from('words'), gzipSync(await backupOf()), other])
    expect(await refusalOf(bytes)).toMatch(/^FILE is not a drover backup/);
});
