import { randomBytes } from 'node:crypto';
import { mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { idOf } from '#libs/restic';
import { runProgram } from '#libs/runtime';
import { restic, resticBytes, RESTICS } from '../../test/support/restic';
import { Engine } from './engine';
import { filesIn, Fixture, label, logger, MiB, signal, watch } from './stores.testing';
import type { Session } from './types';

const fixture = new Fixture();
const none = Buffer.alloc(0);
const bits = (...blocks: number[]) => ({ blocks: Buffer.from([blocks.reduce((sum, at) => sum | (1 << at), 0), 0]) });

/** Blocks that do not compress, that do, that repeat and that are zeros, and a last one that is short. */
const content = Buffer.concat([
  randomBytes(5 * MiB),
  Buffer.alloc(3 * MiB, 'text '),
  Buffer.alloc(2 * MiB),
  randomBytes(512),
]);

describe.each(RESTICS)('%s', (program) => {
  const engine = new Engine({ holder: 'worker-2', logger, resticProgram: program });
  afterAll(() => engine.close());

  test('lists, dumps, restores and checks a backup', async () => {
    const access = fixture.newStore();
    const disks = [
      { file: 'root.raw', source: await fixture.disk(content), parent: null, changes: null },
      { file: 'data.raw', source: await fixture.disk(none, 3 * MiB), parent: null, changes: null },
    ];
    const files = { 'instance.json': Buffer.from('{}'), empty: none };
    const saved = await fixture.session(access, (session) => session.backUp({ label, files, disks }, watch));
    expect(saved).toMatchObject({ sizeBytes: content.length + 3 * MiB, readBytes: content.length });
    expect(Math.floor(saved.storedBytes / MiB)).toBe(5);

    expect(await restic(program, access, 'ls', saved.snapshot)).toContain(
      '/data.raw\n/empty\n/instance.json\n/root.raw',
    );
    expect(idOf(await resticBytes(program, access, 'dump', saved.snapshot, '/root.raw'))).toBe(idOf(content));
    const target = fixture.newPath();
    await restic(program, access, 'restore', saved.snapshot, '--target', target);
    expect(idOf(readFileSync(join(target, 'root.raw')))).toBe(idOf(content));
    expect(idOf(readFileSync(join(target, 'data.raw')))).toBe(idOf(Buffer.alloc(3 * MiB)));
    expect(await engine.store(access).check({ readData: true, ...watch })).toBeNull();
    expect(JSON.parse(await restic(program, access, 'snapshots', '--json'))).toMatchObject([
      { id: saved.snapshot, hostname: 'web-1', tags: ['drover'] },
    ]);
    expect(filesIn(access, 'data').map((path) => statSync(path).mode & 0o777)).toContain(0o600);
  });

  test('forgets, prunes and copies, and drover reads and builds on what is left', async () => {
    const [access, far] = [fixture.newStore(), fixture.newStore()];
    const later = Buffer.concat([content.subarray(0, MiB), randomBytes(MiB)]);
    const source = await fixture.disk(content);
    const first = await fixture.backUp(access, source);
    const { snapshot } = await fixture.backUp(access, await fixture.disk(later));
    const store = engine.store(access);
    await store.forget([first.snapshot, 'f'.repeat(64)], watch);
    await store.forget([first.snapshot], watch);
    await store.prune(watch);
    expect(await fixture.hashOf(access, snapshot)).toBe(idOf(later));

    const copies = await store.copyTo(engine.store(far), [snapshot, first.snapshot], watch);
    expect([...copies.keys()]).toEqual([snapshot]);
    expect(await store.copyTo(engine.store(far), [snapshot], watch)).toEqual(copies);
    expect(await fixture.session(far, (session) => session.snapshots())).toEqual([
      { id: copies.get(snapshot), original: snapshot, timeMs: label.timeMs, tags: ['drover'] },
    ]);
    expect(await fixture.hashOf(far, copies.get(snapshot)!)).toBe(idOf(later));

    // The index that was kept in memory still had the pruned blocks.
    const again = await fixture.backUp(access, source, { parent: first.snapshot, changes: bits() });
    expect([again.readBytes, Math.floor(again.storedBytes / MiB)]).toEqual([content.length, 4]);
    expect(await store.check({ readData: true, ...watch })).toBeNull();
  });

  test('makes a backup of its own, which drover restores but does not take for a parent', async () => {
    const [access, source] = [fixture.newStore(), await fixture.disk(content)];
    const backUp = ['--no-cache', '--repo', access.url, 'backup', '--stdin', '--stdin-filename', 'root.raw'];
    const env = { RESTIC_PASSWORD: access.password };
    await runProgram('/bin/sh', ['-c', 'exec "$@" <"$0"', source.path, program, ...backUp], { env });
    const target = await fixture.disk(none, content.length);
    const parent = await fixture.session(access, async (session) => {
      const [{ id } = { id: '' }] = await session.snapshots();
      await session.restore(id, [{ file: 'root.raw', target }], watch);
      return id;
    });
    expect(idOf(readFileSync(target.path))).toBe(idOf(content));
    expect((await fixture.backUp(access, source, { parent, changes: bits() })).readBytes).toBe(content.length);
  });
});

test("with QEMU's bitmap only what changed is read, and a discard and a larger disk come out right", async () => {
  const [access, image, raw] = [fixture.newStore(), fixture.newPath(), fixture.newPath()];
  const change = (...commands: string[]) => runProgram('qemu-io', [...commands.flatMap((each) => ['-c', each]), image]);
  await runProgram('qemu-img', ['create', '-f', 'qcow2', image, '16M']);
  await change('write -P 1 0 3M', 'write -P 2 8M 2M');
  await runProgram('qemu-img', ['bitmap', '--add', image, 'since']);
  await runProgram('cp', [image, `${image}.old`]);
  const first = await fixture.backUp(access, await fixture.serve(`${image}.old`, '--format=qcow2'));
  expect(first.readBytes).toBe(5 * MiB);

  await runProgram('qemu-img', ['resize', image, '20M']);
  await change('write -P 3 2047k 2k', 'discard 8M 1M', 'write -P 4 18M 1k');
  await runProgram('qemu-img', ['convert', '-O', 'raw', image, raw]);
  const source = await fixture.serve(image, '--format=qcow2', '--read-only', '--bitmap=since');
  for (const [bitmap, readMiB] of [
    ['since', 3],
    ['unknown', 5],
  ] as const) {
    const next = await fixture.backUp(access, source, { parent: first.snapshot, changes: { bitmap } });
    expect(next.readBytes).toBe(readMiB * MiB);
    expect(await fixture.hashOf(access, next.snapshot)).toBe(idOf(readFileSync(raw)));
  }
});

test('a list of blocks is trusted only as far as it and the parent reach', async () => {
  const access = fixture.newStore();
  const { snapshot: parent } = await fixture.backUp(access, await fixture.disk(content));
  const grown = Buffer.concat([content, randomBytes(2 * MiB)]).fill(7, MiB, MiB + 9);
  const source = await fixture.disk(grown);
  const readMiB = async (more: Parameters<Fixture['backUp']>[2]) => {
    const { snapshot, readBytes } = await fixture.backUp(access, source, { parent, ...more });
    expect(await fixture.hashOf(access, snapshot, more?.file)).toBe(idOf(grown));
    return Math.ceil(readBytes / MiB);
  };
  expect(await readMiB({ changes: bits(1) })).toBe(4);
  expect(await readMiB({ changes: { blocks: Buffer.from([2]) } })).toBe(6);
  expect(await readMiB({ changes: null })).toBe(13);
  expect(await readMiB({ changes: bits(1), file: 'other.raw' })).toBe(13);
});

test('backups at once, of several packs each, restore whole and keep their holes', async () => {
  const access = fixture.newStore();
  const roundTrip = async (data: Buffer) => {
    const bytes = data.length + 30 * MiB;
    const [source, target] = [await fixture.disk(data, bytes), await fixture.disk(none, bytes)];
    const { snapshot } = await fixture.backUp(access, source);
    const onProgress = jest.fn();
    const disks = [{ file: 'root.raw', target }];
    await fixture.session(access, (session) => session.restore(snapshot, disks, { signal, onProgress }));
    expect(readFileSync(target.path).equals(readFileSync(source.path))).toBe(true);
    expect(statSync(target.path).blocks * 512).toBeLessThan(data.length + MiB);
    expect(onProgress).toHaveBeenLastCalledWith(data.length, data.length);
  };
  await Promise.all([50, 9, 1, 1].map((size) => roundTrip(randomBytes(size * MiB))));
  expect(filesIn(access, 'locks')).toEqual([]);
});

test('a sparse disk whose tree is large is backed up, built on and read', async () => {
  const [access, image, bytes] = [fixture.newStore(), fixture.newPath(), 2 ** 37];
  await runProgram('qemu-img', ['create', '-f', 'qcow2', image, String(bytes)]);
  await runProgram('qemu-io', ['-c', `write -P 5 ${bytes - 512} 512`, image]);
  const source = await fixture.serve(image, '--format=qcow2');
  const first = await fixture.backUp(access, source);
  const changes = { blocks: Buffer.alloc(bytes / MiB / 8) };
  const next = await fixture.backUp(access, source, { parent: first.snapshot, changes });
  expect([first.readBytes, next.readBytes, next.sizeBytes]).toEqual([MiB, 0, bytes]);
  const read = async (session: Session) => (await session.openDisk(next.snapshot, 'root.raw')).read(bytes - 513, 2);
  expect([...(await fixture.session(access, read))]).toEqual([0, 5]);
  expect(await fixture.engine.store(access).check({ readData: true, ...watch })).toBeNull();
});

test('an open disk reads at any offset and knows its zeros, until its session ends', async () => {
  const access = fixture.newStore();
  const { snapshot } = await fixture.backUp(access, await fixture.disk(content));
  const small = [{ file: 'root.raw', target: await fixture.disk(none, MiB) }];
  const disk = await fixture.session(access, async (session) => {
    expect(await session.files(snapshot)).toEqual([{ name: 'root.raw', bytes: content.length }]);
    await expect(session.openDisk(snapshot, 'other.raw')).rejects.toThrow('has no file other.raw');
    await expect(session.restore(snapshot, small, watch)).rejects.toThrow(`the disk for it only ${MiB}`);
    const opened = await session.openDisk(snapshot, 'root.raw');
    for (const [offset, length] of [
      [0, 1],
      [MiB - 3, 2 * MiB],
      [7 * MiB + 5, 3 * MiB + 507],
    ] as const)
      expect(idOf(await opened.read(offset, length))).toBe(idOf(content.subarray(offset, offset + length)));
    return opened;
  });
  expect(disk.extentAt(5, 20 * MiB)).toEqual({ length: 8 * MiB - 5, isZero: false });
  expect(disk.extentAt(8 * MiB, 20 * MiB)).toEqual({ length: 2 * MiB, isZero: true });
  await expect(disk.read(0, 1)).rejects.toThrow('given up');
});

test('a file is cut where its pieces are, so one that grows stores only what is new', async () => {
  const access = fixture.newStore();
  const save = (pieces: Buffer[]) =>
    fixture.session(access, (session) =>
      session.saveFile({ label, name: 'log', pieces: Readable.from(pieces) }, watch),
    );
  const pieces = [randomBytes(100), none, randomBytes(9 * MiB + 1), randomBytes(5000)];
  await save(pieces.slice(1, 3));
  const { snapshot, storedBytes } = await save(pieces);
  expect(storedBytes).toBeLessThan(8000);
  expect(await fixture.hashOf(access, snapshot, 'log')).toBe(idOf(Buffer.concat(pieces)));
});

test('opening says what is wrong with a store', async () => {
  const open = (url: string, create: boolean, password?: string) =>
    fixture.engine.store({ ...fixture.accessTo(url), ...(password && { password }) }).open({ create, signal });
  const [access, full, old] = [fixture.newStore(), fixture.newPath(), fixture.newPath()];
  expect(await open(access.url, true)).toBe(JSON.parse(await restic(RESTICS[0]!, access, 'cat', 'config')).id);
  await expect(open(access.url, true, 'another')).rejects.toThrow('The key is wrong');
  await expect(open(full, false)).rejects.toThrow('There is no restic repository');
  mkdirSync(full);
  writeFileSync(join(full, 'photo.jpg'), '');
  await expect(open(full, true)).rejects.toThrow('is not empty');
  await expect(open('backups', true)).rejects.toThrow('an absolute path or s3://');
  await expect(open('s3://bucket/path', true)).rejects.toThrow('needs an access key');
  await restic(RESTICS[0]!, fixture.accessTo(old), 'init', '--repository-version=1');
  await expect(open(old, true)).rejects.toThrow('has format 1, and drover needs format 2');
});
