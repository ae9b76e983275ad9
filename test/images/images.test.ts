import { execFileSync } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer, json } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { pack } from 'tar-stream';
import { sharedCluster } from '../support/cluster';
import { eventually } from '../support/eventually';
import { once } from '../support/limit';

const cluster = sharedCluster(['--hosts', '2']);

const send = (...args: Parameters<typeof cluster.api.send>) => cluster.api.send(...args);
const upload = (name: string, bytes: Buffer) => cluster.api.ok('PUT', `/v1/images/${name}`, bytes);
const hashOf = (bytes: Buffer, kind = 'sha256'): string => createHash(kind).update(bytes).digest('hex');
const scratch = (name: string): string => join(cluster.scratch, name);
const run = (program: string, ...args: string[]) =>
  execFileSync(program, args, { cwd: cluster.scratch, encoding: 'utf8' });
const bearer = () => ({ authorization: `Bearer ${cluster.api.token}` });
const problem = (code: string, detail: string) => ({ code, detail: expect.stringContaining(detail) });

/** A raw disk unlike any other, which prints OK and halts. */
function bootDisk(): Buffer {
  const disk = Buffer.concat([Buffer.alloc(512), randomBytes(2 ** 20 - 512)]);
  disk.write('baf803b04feeb04beeb00aeef4ebfd', 'hex');
  disk.writeUInt16BE(0x55aa, 510);
  return disk;
}

function bootImage(format: string, ...options: string[]): Buffer {
  writeFileSync(scratch('disk.raw'), bootDisk());
  run('qemu-img', 'convert', '-f', 'raw', '-O', format, ...options, 'disk.raw', 'made');
  return readFileSync(scratch('made'));
}

function overlay(): Buffer {
  writeFileSync(scratch('base.raw'), bootDisk());
  run('qemu-img', 'create', '-f', 'qcow2', '-b', scratch('base.raw'), '-F', 'raw', 'overlay');
  return readFileSync(scratch('overlay'));
}

async function boots(name: string, image: string): Promise<void> {
  await cluster.api.running(name, { driver: 'qemu', image, memoryMiB: 32 });
  await eventually(async () => expect(await cluster.api.get(`/v1/instances/${name}/console-log`)).toContain('OK'));
}

async function destroy(name: string): Promise<void> {
  await cluster.api.reaches((await cluster.api.delete(`/v1/instances/${name}?purge=true`)).id, 'destroyed');
}

async function stop(name: string, force = true): Promise<void> {
  await cluster.api.post(`/v1/instances/${name}/stop`, { force });
  await cluster.api.reaches(name, 'stopped');
}

async function sh(name: string, script: string): Promise<string> {
  const result = await cluster.api.post(`/v1/instances/${name}/exec`, { command: ['sh', '-c', script] });
  expect(result).toMatchObject({ exitCode: 0 });
  return result.stdout.trim();
}

const blobFolder = (): string[] => readdirSync(join(cluster.dir, 'blobs')).filter((name) => name !== '.cluster');

/** The gateway's folder comes to hold the blobs of the images, and nothing else. */
async function expectNoLitter(): Promise<void> {
  const { items } = await cluster.api.get('/v1/images');
  const named = new Set(items.map(({ digest }: any) => digest.replace('sha256:', '')));
  await eventually(() => expect(new Set(blobFolder())).toEqual(named), 30_000);
}

describe('an upload', () => {
  test('of an overlay is refused, and a copy outlives its original and is kept while in use', async () => {
    const { api } = cluster;
    const [part, base] = [overlay(), scratch('base.raw')];
    // A pipe opens for writing only once somebody has opened it for reading.
    rmSync(base);
    run('mkfifo', base);
    const opened = jest.fn((pipe: FileHandle) => pipe.close());
    const watching = open(base, 'w').then(opened);
    const { body } = await send('PUT', '/v1/images/part', part);
    const opens = opened.mock.calls.length;
    const reader = await open(base, 'r+');
    await watching.finally(() => reader.close());
    rmSync(base);
    expect([body, opens]).toMatchObject([problem('invalid', 'flatten'), 0]);

    const whole = bootImage('qcow2');
    const { digest } = await upload('whole', whole);
    expect(digest).toBe(`sha256:${hashOf(whole)}`);
    expect(await api.post('/v1/images/whole/copy', { name: 'copy' })).toMatchObject({ name: 'copy', digest });
    await api.delete('/v1/images/whole');
    await boots('from-copy', 'copy');
    expect((await send('DELETE', '/v1/images/copy')).body).toMatchObject(problem('in-use', 'from-copy'));

    await destroy('from-copy');
    await api.delete('/v1/images/copy');
    await expectNoLitter();
  });

  test('is copied only under a good and free name, and a refusal says so', async () => {
    const position = await cluster.api.position();
    const copy = async (from: string, name: string) => (await send('POST', `/v1/images/${from}/copy`, { name })).body;
    for (const name of ['../out', '/etc/out', 'a/b', '..', '']) {
      expect(await copy('tiny', name)).toMatchObject({ code: 'invalid', field: 'name' });
    }
    expect(await copy('tiny', 'TINY')).toMatchObject({ code: 'name-taken' });
    expect(await copy('nothing', 'fine')).toMatchObject({ code: 'not-found' });
    expect(await cluster.api.position()).toBe(position);
  });

  test.each(['raw', 'vmdk'])('in %s is checked as given, kept as qcow2, and boots', async (format) => {
    const bytes = bootImage(format, ...(format === 'vmdk' ? ['-o', 'subformat=streamOptimized'] : []));
    const put = () =>
      send('PUT', `/v1/images/${format}?checksum=${hashOf(bytes)}`, bytes, { 'idempotency-key': format });
    const { body: image } = await put();
    expect(image).toMatchObject({ format, virtualMiB: 1 });
    expect((await put()).body).toEqual(image);
    expect(await cluster.api.get(`/v1/blobs/${image.digest}`)).toMatch(/^QFI/);
    await boots(format, format);
    await destroy(format);
  });

  test.each(['parallels', 'qcow2'])('in %s and compressed is unpacked, and boots', async (format) => {
    const bytes = gzipSync(bootImage(format));
    const image = await upload(`packed-${format}?checksum=${hashOf(bytes)}`, bytes);
    const blob = readFileSync(join(cluster.dir, 'blobs', image.digest.slice(7)));
    expect(image).toMatchObject({ format, virtualMiB: 1, digest: `sha256:${hashOf(blob)}` });
    await boots(format, image.name);
    await destroy(format);
  });

  test('in a sparse, compressed tar is the same image as its disk alone', async () => {
    const plain = await upload('alone', Buffer.concat([bootImage('raw'), Buffer.alloc(2 ** 22)]));
    run('truncate', '-s', '+4M', 'disk.raw');
    run('tar', '-Sczf', 'disk.tar.gz', 'disk.raw');
    expect(await cluster.cli('image', 'upload', 'tarred', scratch('disk.tar.gz'))).toMatchObject({ status: 0 });
    expect(await cluster.api.get('/v1/images/tarred')).toMatchObject({ format: 'raw', digest: plain.digest });
    await expectNoLitter();
  });

  test('over an image with other content is refused, unless it asks to replace that', async () => {
    const first = bootImage('qcow2');
    const { digest } = await upload('taken', first);
    expect(await upload('taken', first)).toMatchObject({ digest });
    bootImage('qcow2');
    expect(await cluster.cli('image', 'upload', 'TAKEN', scratch('made'))).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('--replace'),
    });
    expect(await cluster.api.get('/v1/images/taken')).toMatchObject({ digest });
    expect(await cluster.cli('image', 'upload', 'taken', scratch('made'), '--replace')).toMatchObject({ status: 0 });
    expect(await cluster.api.get('/v1/images/taken')).not.toMatchObject({ digest });
  });

  test("does not take a shared image's place in a template unasked", async () => {
    const { api } = cluster;
    await api.post('/v1/projects', { name: 'shop' });
    await api.ok('PUT', '/v1/groups/web?project=shop', { size: 0, template: { image: 'tiny' } });
    const { body } = await send('PUT', '/v1/images/tiny?project=shop', bootImage('qcow2'));
    expect(body).toMatchObject(problem('name-taken', 'in the template of the group web'));
    await api.delete('/v1/groups/web?project=shop');
  });

  test('that replaces an image leaves the old bytes for as long as an instance is made of them', async () => {
    const old = await upload('base', bootImage('qcow2'));
    await boots('old', 'base');
    const spare = await upload('base?replace=true', bootImage('qcow2'));
    await upload('base?replace=true', bootImage('qcow2'));
    await eventually(() => expect(blobFolder()).not.toContain(spare.digest.slice(7)));
    expect((await send('GET', `/v1/blobs/${old.digest}`)).status).toBe(200);
    await destroy('old');
    await expectNoLitter();
  });

  test('that is bad is refused with the cause, and leaves no litter', async () => {
    run('qemu-img', 'create', '-f', 'qcow2', 'huge', '100T');
    const position = await cluster.api.position();
    for (const [query, bytes, cause] of [
      ['', bootImage('qcow2').subarray(0, -1000), 'cut short'],
      ['', bootImage('vmdk', '-o', 'subformat=monolithicFlat'), 'refers to another file'],
      ['', readFileSync(scratch('huge')), 'absurd size'],
      ['', gzipSync(bootDisk()).subarray(0, -100), 'gzip'],
      ['', randomBytes(2 ** 20).fill(0, 0, 512), 'not a disk image'],
      ['', Buffer.alloc(0), 'empty'],
      ['?format=qcow2', bootDisk(), 'not a qcow2'],
      [`?checksum=${'0'.repeat(64)}`, bootDisk(), 'checksum'],
    ] as const) {
      expect((await send('PUT', `/v1/images/bad${query}`, bytes)).body).toMatchObject(problem('invalid', cause));
    }
    expect(await cluster.api.position()).toBe(position);
    await expectNoLitter();
  });

  test('that breaks off leaves no litter, and one that is too large is refused at once', async () => {
    const begin = (bytes: number) => {
      const headers = { ...bearer(), 'content-length': bytes };
      const asked = request(`${cluster.api.url}/v1/images/half`, { method: 'PUT', headers });
      asked.on('error', () => undefined).write(bootDisk());
      return asked;
    };
    const half = begin(2 ** 21);
    await eventually(() => expect(blobFolder().join()).toContain('.draft'));
    half.destroy();
    await expectNoLitter();

    const huge = begin(2 ** 40);
    expect(await json((await once(huge, 'response'))[0])).toMatchObject(problem('too-large', '64 GiB'));
    huge.destroy();
  });

  test("is not swept from a folder that is another cluster's", async () => {
    const marker = join(cluster.dir, 'blobs', '.cluster');
    const { digest } = await upload('theirs', bootImage('qcow2'));
    writeFileSync(marker, 'another');
    await cluster.api.delete('/v1/images/theirs');
    const log = join(cluster.dir, 'logs', 'drover.log');
    await eventually(() => expect(readFileSync(log, 'utf8')).toContain("another cluster's"));
    expect(blobFolder()).toContain(digest.slice(7));
    rmSync(marker);
    await cluster.api.patch('/v1/images/tiny', { description: 'any change of an image starts a sweep' });
    await expectNoLitter();
  });

  test('from a host that has no capture to make is forbidden', async () => {
    const { joinToken } = await cluster.api.post('/v1/hosts', { name: 'idle' });
    const { token } = await cluster.api.post('/v1/join', { token: joinToken });
    const { body } = await send('POST', '/v1/blobs', bootImage('qcow2'), { authorization: `Bearer ${token}` });
    expect(body).toMatchObject(problem('forbidden', 'capture'));
  });
});

describe('an import from a URL', () => {
  const image = bootDisk();
  const page = Buffer.from('<html>private words</html>');
  const checksum = hashOf(image);
  let fetches = 0;
  const server = createServer(({ url }, response) => {
    fetches += 1;
    const location = { '/moved': '/image', '/loop': '/loop', '/ftp': 'ftp://127.0.0.1/private' }[url ?? ''];
    if (location) response.writeHead(302, { location }).end();
    else if (url === '/image') response.end(image);
    else if (url === '/page') response.end(page);
    else if (url === '/huge') response.writeHead(200, { 'content-length': 2 ** 40 }).write(image);
    else if (url === '/half') response.write(image, () => response.destroy());
    else response.writeHead(404, 'private').end(page);
  });
  const urlOf = (path: string): string => `http://127.0.0.1:${(server.address() as AddressInfo).port}${path}`;
  beforeAll(() => once(server.listen(0, '127.0.0.1'), 'listening'));
  afterAll(() => server.close().closeAllConnections());

  test('follows a redirect, and fetches nothing for a retry or a name that is taken', async () => {
    const asked = { name: 'fetched', url: urlOf('/moved'), checksum: `sha512:${hashOf(image, 'sha512')}` };
    const create = (more: object, key: string) =>
      send('POST', '/v1/images', { ...asked, description: 'first', ...more }, { 'idempotency-key': key });
    const first = await create({}, 'url');
    expect(first).toMatchObject({ status: 201, body: { name: 'fetched', format: 'raw', description: 'first' } });
    await cluster.api.patch('/v1/images/fetched', { description: 'second' });

    expect(await create({}, 'url')).toMatchObject({ status: 201, body: first.body });
    expect((await create({ name: 'other' }, 'url')).body).toMatchObject(problem('conflict', 'Idempotency-Key'));
    expect((await create({}, 'another')).body).toMatchObject({ code: 'name-taken' });
    expect(fetches).toBe(2);
  });

  test.each([
    ['/image', undefined, problem('invalid', 'checksum: is needed')],
    ['/page', checksum, problem('invalid', 'fails its checksum')],
    ['/page', hashOf(page), problem('invalid', 'HTML')],
    ['/missing', checksum, problem('invalid', 'status 404')],
    ['/loop', checksum, problem('invalid', 'more than 5')],
    ['/ftp', checksum, problem('invalid', 'not an http')],
    ['/half', checksum, problem('invalid', 'broke off')],
    ['/huge', checksum, problem('too-large', '64 GiB')],
  ])('%#: of %s is refused without a word of what came', async (path, sum, expected) => {
    const { body } = await send('POST', '/v1/images', { name: 'bad', url: urlOf(path), checksum: sum });
    expect(body).toMatchObject(expected);
    expect(body.detail).not.toContain('private');
    await expectNoLitter();
  });
});

describe("an instance's disks", () => {
  const TINY = { driver: 'qemu', memoryMiB: 128 };

  test('go into an image and an export, and what the guest wrote comes back from each', async () => {
    const { api } = cluster;
    const asked = { disks: [{ name: 'data', sizeMiB: 8 }], labels: { tier: 'web' } };
    await api.running('source', { ...TINY, image: 'tiny', userData: '# mine', ...asked });
    const data = '/dev/$(grep -l data /sys/block/vd*/serial | cut -d/ -f4)';
    await sh('source', `echo on-root > /kept && echo on-data > ${data} && sync`);
    expect((await send('POST', '/v1/instances/source/export')).body).toMatchObject(problem('wrong-state', 'stopped'));
    await stop('source', false);

    const capture = () =>
      send('POST', '/v1/images', { name: 'golden', instance: 'source' }, { 'idempotency-key': 'g' });
    const golden = await capture();
    expect(golden).toMatchObject({ status: 201, body: { name: 'golden', format: 'qcow2' } });
    expect((await capture()).body).toEqual(golden.body);

    const exported = await fetch(`${api.url}/v1/instances/source/export`, { method: 'POST', headers: bearer() });
    const archive = Buffer.from(await exported.arrayBuffer());
    writeFileSync(scratch('source.tar'), archive);
    expect(run('tar', '-tf', 'source.tar')).toBe('manifest.json\ndisks/root.qcow2\ndisks/data.qcow2\n');
    mkdirSync(scratch('unpacked'));
    run('tar', '-xf', 'source.tar', '-C', 'unpacked');
    expect(JSON.parse(readFileSync(scratch('unpacked/manifest.json'), 'utf8'))).toMatchObject({
      version: 2,
      request: { name: 'source', userData: '# mine' },
    });
    expect((await send('POST', '/v1/imports', archive)).body).toMatchObject({ code: 'name-taken' });
    await destroy('source');
    await expectNoLitter();

    expect(await api.post('/v1/imports', archive)).toMatchObject({ name: 'source', state: 'stopped', ...asked });
    await api.post('/v1/instances/source/start');
    await Promise.all([api.reaches('source', 'running'), api.running('clone', { ...TINY, image: 'golden' })]);
    expect(await sh('source', `cat /kept; head -c 7 ${data}`)).toBe('on-root\non-data');
    expect(await sh('clone', 'cat /kept')).toBe('on-root');
    await Promise.all([destroy('source'), destroy('clone')]);
    await expectNoLitter();
  });

  test('are let go of when the reader of their export hangs up', async () => {
    await upload('large', Buffer.concat([bootDisk(), randomBytes(32 * 2 ** 20)]));
    await boots('large', 'large');
    await stop('large');
    const asked = request(`${cluster.api.url}/v1/instances/large/export`, { method: 'POST', headers: bearer() }).end();
    expect((await once(asked, 'response'))[0].statusCode).toBe(200);
    expect(blobFolder().join()).toContain('.pin');
    asked.destroy();
    await expectNoLitter();
    await destroy('large');
  });

  test("answer a snapshot's request with its outcome, and a retry with the same", async () => {
    const { api } = cluster;
    const path = '/v1/instances/snapped/snapshots';
    const keyed = (method: string, to: string, body?: object) => send(method, to, body, { 'idempotency-key': method });
    await upload('snapped', bootDisk());
    await boots('snapped', 'snapped');
    const taken = await keyed('POST', path, { name: 'one' });
    expect(taken).toMatchObject({ status: 201, body: { name: 'one', disks: ['root'] } });
    expect((await api.get(path)).items).toEqual([taken.body]);
    const later = await api.post(path, { name: 'later' });
    const { items, next } = await api.get(`${path}?limit=1`);
    expect([items, await api.get(`${path}?after=${next}`)]).toEqual([[taken.body], { items: [later], next: null }]);
    await send('DELETE', `${path}/later`);
    expect((await send('POST', `${path}/one/revert`)).body).toMatchObject(problem('wrong-state', 'stopped'));
    await stop('snapped');
    expect(await api.post(`${path}/one/revert?purge=true`)).toMatchObject({ state: 'stopped', job: null });

    expect((await keyed('DELETE', `${path}/one`)).body).toEqual(taken.body);
    expect((await keyed('DELETE', `${path}/one`)).body).toEqual(taken.body);
    expect((await keyed('POST', path, { name: 'one' })).body).toEqual(taken.body);
    expect((await api.get(path)).items).toEqual([]);

    const { id } = await api.get('/v1/instances/snapped');
    run('find', cluster.dir, '-path', `*/${id}-root.layers*`, '-delete');
    expect((await send('POST', path, { name: 'two' })).body).toMatchObject(problem('conflict', 'the snapshot failed'));
    expect((await send('POST', '/v1/instances/snapped/export')).body).toMatchObject(problem('conflict', 'failed'));
    await destroy('snapped');
    await expectNoLitter();
  });
});

describe('an import of an instance', () => {
  type Entry = readonly [name: string, bytes: Buffer, type?: 'symlink'];
  const ROOT = 'disks/root.qcow2';

  function manifest(disk: Buffer, changes: object = {}): Entry {
    const disks = [{ name: 'root', digest: `sha256:${hashOf(disk)}`, sizeBytes: disk.length }];
    const fields = { format: 'drover-instance', version: 1, request: { name: 'packed' }, disks, ...changes };
    return ['manifest.json', Buffer.from(JSON.stringify(fields))];
  }

  function tar(...entries: Entry[]): Promise<Buffer> {
    const archive = pack();
    for (const [name, bytes, type] of entries) archive.entry({ name, type, linkname: type && 'base.raw' }, bytes);
    archive.finalize();
    return buffer(Readable.from(archive));
  }

  test('is refused with the cause unless all of it is right, and leaves no litter', async () => {
    const [disk, other, part] = [bootImage('qcow2'), bootImage('qcow2'), overlay()];
    const root: Entry = [ROOT, disk];
    const good = await tar(manifest(disk), root);
    const asking = (fields: object) => tar(manifest(disk, { request: { name: 'packed', ...fields } }), root);
    const position = await cluster.api.position();
    for (const [archive, cause] of [
      [Buffer.alloc(0), 'empty'],
      [gzipSync(good).subarray(0, 4096), 'cut short'],
      [Buffer.from('PK\x03\x04, and no more'), 'not a tar or zip'],
      [Buffer.alloc(32 * 2 ** 20, 'x'), 'not a tar or zip'],
      [good.subarray(0, good.length >> 1), 'cut short'],
      [await tar(manifest(disk)), `lacks ${ROOT}`],
      [await tar(root), 'has no manifest.json'],
      [await tar([ROOT, other], manifest(disk)), 'fails its checksum'],
      [await tar(['disks/more.qcow2', other], root, manifest(disk)), 'does not list'],
      [await tar(manifest(disk), [`other/${ROOT}`, disk]), 'more than one export'],
      [await tar(['manifest.json', Buffer.alloc(2 ** 21)]), 'manifest is over'],
      [await tar(['manifest.json', Buffer.from('{')]), 'not JSON'],
      [await tar(manifest(disk, { version: 3 }), root), 'version 3'],
      [await asking({ cores: -1 }), 'request.cores'],
      [await asking({ name: '../out' }), 'request.name'],
      [await asking({ count: 2 }), 'request.count'],
      [await asking({ disks: [{ name: 'data', sizeMiB: 1 }] }), 'root, data'],
      [await tar(manifest(disk), root, ['../out', disk]), 'does not list'],
      [await tar(manifest(disk), root, root), 'twice'],
      [await tar(manifest(disk), [ROOT, Buffer.alloc(0), 'symlink']), 'not a plain file'],
      [await tar(manifest(disk), [ROOT, Buffer.concat([disk, disk])]), 'its manifest says'],
      [await tar(manifest(disk), [ROOT, other]), 'fails its checksum'],
      [await tar(manifest(part), [ROOT, part]), 'refers to another file'],
    ] as const) {
      expect((await send('POST', '/v1/imports', archive)).body).toMatchObject(problem('invalid', cause));
    }
    // Each try is a job that fails, and nothing else is logged.
    const logged = (await cluster.api.events(position)).map(({ type }) => type);
    expect(new Set(logged)).toEqual(new Set(['drover.job.created', 'drover.job.failed']));
    await expectNoLitter();

    const retry = () => send('POST', '/v1/imports?name=renamed', good, { 'idempotency-key': 'import' });
    const first = await retry();
    expect(first).toMatchObject({ status: 201, body: { name: 'renamed', state: 'stopped' } });
    expect((await retry()).body).toEqual(first.body);
  });
});
