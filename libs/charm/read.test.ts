import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { crc32, deflateRawSync, gzipSync } from 'node:zlib';
import { type Header, pack } from 'tar-stream';
import { packFolder, readCharm, TooLarge } from '.';
import { readTar } from './tar';

type Item = Partial<Header> & { name: string; text?: string | Buffer };

const SCRIPT = '#!/bin/sh\ntrue\n';
const METADATA = { name: 'metadata.yaml', text: 'name: web\nsummary: s\ndescription: d\nrequires: {db: store}\n' };
const link = (name: string, linkname: string): Item => ({ name, type: 'symlink', linkname });
const CHARM: Item[] = [
  METADATA,
  { name: 'hooks/común', text: SCRIPT, mode: 0o700 },
  link('hooks/install', 'común'),
  { name: 'revision', text: '7\r\n' },
];
const below = (folder: string) => CHARM.map((item) => ({ ...item, name: folder + item.name }));

function tar(items: Item[]): Promise<Buffer> {
  const archive = pack();
  for (const { text, ...header } of items) {
    if (header.type) archive.entry(header);
    else archive.entry(header, text ?? '');
  }
  archive.finalize();
  return buffer(archive);
}

const words = (...values: number[]) => Buffer.from(Uint32Array.from(values).buffer);

/** `size` overrides the true one. An item with no mode is as Windows writes it. */
function zip(items: Item[]): Buffer {
  let files = Buffer.alloc(0);
  let index = Buffer.alloc(0);
  for (const { name, text, linkname, mode = linkname ? 0o120777 : 0, size } of items) {
    const [path, bytes] = [Buffer.from(name), Buffer.from(linkname ?? text ?? '')];
    const packed = deflateRawSync(bytes);
    const sizes = words(8 << 16, 0, crc32(bytes), packed.length, size ?? bytes.length, path.length);
    const common = Buffer.concat([Buffer.from([20, 0]), sizes]);
    const place = Buffer.concat([Buffer.alloc(6), words(mode << 16, files.length)]);
    index = Buffer.concat([index, words(0x02014b50), Buffer.from([20, 0]), common, place, path]);
    files = Buffer.concat([files, words(0x04034b50), common, path, packed]);
  }
  const end = words(0x06054b50, 0, items.length * 0x10001, index.length, files.length);
  return Buffer.concat([files, index, end, Buffer.alloc(2)]);
}

const filesOf = async (upload: Buffer) =>
  Object.fromEntries((await readTar((await readCharm(upload)).tar)).map(({ path, content }) => [path, content]));

const scratch = mkdtempSync(join(tmpdir(), 'drover-charm-'));
afterAll(() => rmSync(scratch, { recursive: true }));

test('the same files give the same charm, however they are packed', async () => {
  const charm = await readCharm(await tar(CHARM));
  expect(charm).toMatchObject({ revision: 7, content: { name: 'web', options: {}, sizeBytes: charm.tar.length } });
  const folder = join(scratch, 'web');
  mkdirSync(join(folder, '.git'), { recursive: true });
  execFileSync('tar', ['-x', '-C', folder], { input: charm.tar });
  expect(readFileSync(join(folder, 'hooks/install'), 'utf8')).toBe(SCRIPT);
  const litter = [{ name: '__MACOSX/web/x' }, { name: '._web' }, { name: 'web/.git/HEAD' }];
  for (const upload of [
    gzipSync(await tar(below('./').reverse())),
    await tar([...below('web/'), ...litter]),
    zip([...below('web/'), ...litter]),
    zip(below('web\\')),
    execFileSync('tar', ['-cz', '-C', scratch, 'web']),
    await buffer(await packFolder(folder)),
  ])
    expect((await readCharm(upload)).content).toEqual(charm.content);
});

test('run bits are kept, and a hook or its target is given one', async () => {
  const script = (name: string, mode?: number) => ({ name, text: SCRIPT, mode });
  const items = [script('hooks/db-relation-joined'), script('all'), script('hooks/lib'), script('tool', 0o104755)];
  expect(await filesOf(zip([METADATA, link('hooks/stop', '../all'), ...items]))).toMatchObject({
    'hooks/db-relation-joined': { isExecutable: true },
    'hooks/stop': { kind: 'symlink', target: '../all' },
    'hooks/lib': { isExecutable: false },
    all: { isExecutable: true },
    tool: { isExecutable: true },
  });
});

test('a hard link becomes a copy', async () => {
  const files = await filesOf(await tar([...CHARM, { name: 'hooks/stop', type: 'link', linkname: 'hooks/común' }]));
  expect(files['hooks/stop']).toEqual({ kind: 'file', bytes: Buffer.from(SCRIPT), isExecutable: true });
});

test.each<[string, ...Item[]]>([
  ['/etc/x: the path is absolute', { name: '/etc/x' }],
  ['a/../../x: the path has ".."', { name: 'a/../../x' }],
  ['a\\nb: the path has a control character', { name: 'a\nb' }],
  ['has a name of over 255', { name: 'x'.repeat(256) }],
  ['a: is a link whose target is absolute', link('a', '/etc')],
  ['hooks/a: is a link that leads outside', link('hooks/a', '../../x')],
  ['b: is a link that leads outside', link('hooks/up', '..'), link('b', 'hooks/up/..')],
  ['a: is a link in a loop', link('a', 'b'), link('b', 'a')],
  ['a/x: lies below a, which is a symlink', { name: 'a/x' }, link('a', 'hooks')],
  ['revision/x: lies below revision, which is a file', { name: 'revision/x' }],
  ['revision: is in the archive twice', { name: './revision' }],
  ['hooks/start: its #! line ends in a carriage return', { name: 'hooks/start', text: '#!/bin/sh\r\n' }],
  ['all: starts with a byte order mark', link('hooks/start', '../all'), { name: 'all', text: `\uFEFF${SCRIPT}` }],
  ['hooks/start: is a folder', { name: 'hooks/start/x' }],
  ['config.yml: must be named config.yaml', { name: 'config.yml', text: 'options:' }],
  ['can hold 256 KiB', { name: 'config.yaml', text: `options: {a: {default: ${'x'.repeat(2 ** 18)}}}` }],
])('a tar or zip is refused with "%s"', async (cause, ...items) => {
  for (const make of [tar, zip]) await expect(readCharm(await make([...CHARM, ...items]))).rejects.toThrow(cause);
});

test.each<[string, () => Buffer | Promise<Buffer>]>([
  ['expected a .tar.gz', () => Buffer.alloc(0)],
  ['expected a .tar.gz', () => gzipSync(METADATA.text)],
  ['metadata.yaml: there is none', () => tar(below('a/b/'))],
  ['leads outside', () => tar([...below('web/'), link('web/a', '../web/revision')])],
  ['revision:1: must be a whole number', () => tar([METADATA, { name: 'revision', text: '1.2' }])],
  ['dispatch: is not supported', () => tar([METADATA, { name: 'dispatch' }])],
  ['a: a charm can hold only files', () => tar([METADATA, { name: 'a', type: 'block-device' }])],
  ['a: a charm can hold only files', () => zip([METADATA, { name: 'a', mode: 0o010644 }])],
  ['a: is a hard link to no file', () => tar([METADATA, { name: 'a', type: 'link', linkname: '/etc/passwd' }])],
  ['is damaged', async () => (await tar(CHARM)).subarray(0, 1024)],
  ['is damaged', async () => gzipSync(await tar(CHARM)).subarray(0, -9)],
  ['is damaged', () => zip(CHARM).subarray(0, -30)],
  ['is damaged', () => zip([{ ...METADATA, size: 3 }])],
])('an upload is refused with "%s" (%#)', async (cause, make) => {
  await expect(readCharm(await make())).rejects.toThrow(cause);
});

test('an archive that would unpack past the limits is refused', async () => {
  const mib = Buffer.alloc(2 ** 20);
  const copies = Array.from({ length: 64 }, (_, n): Item => ({ name: `c${n}`, type: 'link', linkname: 'big' }));
  const deep = Array.from({ length: 101 }, (_, n) => ({ name: `${n}/${'a/'.repeat(100)}x` }));
  for (const upload of [
    Buffer.concat(Array(100).fill(gzipSync(mib))),
    zip([{ name: 'big', size: 2 ** 30 }]),
    await tar([{ name: 'big', text: mib }, ...copies]),
    await tar(deep),
  ])
    await expect(readCharm(upload)).rejects.toThrow(TooLarge);
});

test('packing a folder follows no link, and takes only a charm', async () => {
  const folder = mkdtempSync(join(scratch, 'other-'));
  await expect(packFolder(folder)).rejects.toThrow('is not a charm');
  writeFileSync(join(folder, METADATA.name), METADATA.text);
  symlinkSync('..', join(folder, 'up'));
  await expect(readCharm(await buffer(await packFolder(folder)))).rejects.toThrow('up: is a link that leads outside');
});
