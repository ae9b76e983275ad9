import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { type AddressInfo, connect, createServer } from 'node:net';
import { idOf, inParallel, packPath } from '#libs/restic';
import { resticBytes, RESTICS } from '../../test/support/restic';
import { HAS_S3, type S3, startS3 } from '../../test/support/s3';
import { Engine } from './engine';
import { backendOf, cheapenKey, Fixture, logger, MiB, signal, watch } from './stores.testing';
import type { StoreAccess } from './types';

(HAS_S3 ? describe : describe.skip)('a store in S3', () => {
  const fixture = new Fixture();
  const { engine } = fixture;
  const content = randomBytes(3 * MiB);
  let [s3, access] = [] as unknown as [S3, StoreAccess];

  beforeAll(async () => {
    s3 = await startS3();
    access = { ...fixture.accessTo(`s3://${s3.bucket}/site (a)/é+1`), s3: s3.login };
    await engine.store(access).open({ create: true, signal });
    await cheapenKey(access);
  });
  afterAll(() => s3.stop());

  test.each(RESTICS)('takes a backup and a copy, gives them back, and is pruned and checked by %s', async (program) => {
    const { snapshot } = await fixture.backUp(access, await fixture.disk(content));
    const target = await fixture.disk(Buffer.alloc(0), content.length);
    await fixture.session(access, (session) => session.restore(snapshot, [{ file: 'root.raw', target }], watch));
    expect(idOf(readFileSync(target.path))).toBe(idOf(content));
    expect(idOf(await resticBytes(program, access, 'dump', snapshot, '/root.raw'))).toBe(idOf(content));

    const [near, other] = [fixture.newStore(), randomBytes(MiB)];
    const local = await fixture.backUp(near, await fixture.disk(other));
    const running = new Engine({ holder: 'worker-2', logger, resticProgram: program });
    const store = running.store(access);
    const copies = await running.store(near).copyTo(store, [local.snapshot], watch);
    await store.forget([snapshot], watch);
    await store.prune(watch);
    expect(await fixture.hashOf(access, copies.get(local.snapshot)!)).toBe(idOf(other));
    expect(await store.check({ readData: true, ...watch })).toBeNull();
  });

  test('a pack that is cut short is found and repaired', async () => {
    const backend = backendOf(access);
    const before = await backend.list('data');
    const source = await fixture.disk(content);
    const { snapshot } = await fixture.backUp(access, source);
    const added = (await backend.list('data')).filter((id) => !before.includes(id));
    const sizes = await Promise.all(added.map(async (id) => (await backend.load(packPath(id)))!.length));
    const pack = added[sizes.indexOf(Math.max(...sizes))]!;
    const start = (await backend.load(packPath(pack)))!.subarray(0, 1.5 * MiB);
    await backend.save(packPath(pack), start, idOf(start));
    expect(await fixture.session(access, (session) => session.findDamagedPacks([snapshot], watch))).toEqual([pack]);
    await engine.store(access).repair([pack], watch);
    const next = await fixture.backUp(access, source, { parent: snapshot, changes: { blocks: Buffer.alloc(1) } });
    expect(next.readBytes).toBe(2 * MiB);
    expect(await engine.store(access).check({ readData: true, ...watch })).toBeNull();
  });

  test('a wrong bucket or login is named, and restic is not given two logins', async () => {
    const open = (more: Partial<StoreAccess>) => engine.store({ ...access, ...more }).open({ create: true, signal });
    await expect(open({ url: 's3://absent/path' })).rejects.toThrow('there is no such bucket');
    await expect(open({ s3: { ...s3.login, secretAccessKey: 'wrong' } })).rejects.toThrow('the secret is wrong');
    await expect(open({ s3: { ...s3.login, accessKeyId: 'wrong' } })).rejects.toThrow('access key is not known');
    await expect(open({ url: `s3://${s3.bucket}` })).rejects.toThrow('is not empty');
    const other = engine.store({ ...access, s3: { ...s3.login, accessKeyId: 'other' } });
    await expect(engine.store(access).copyTo(other, [], watch)).rejects.toThrow('different logins');
  });

  test('connections that break are made again, and the limit holds', async () => {
    let toBreak = 2;
    const relay = createServer((near) => {
      const far = connect(Number(new URL(s3.login.endpoint).port), '127.0.0.1');
      const drop = () => [near, far].forEach((socket) => socket.destroy());
      near.on('error', drop).on('close', drop).pipe(far).on('error', drop).pipe(near);
      near.on('data', () => near.bytesRead > MiB && toBreak-- > 0 && drop()).unref();
    });
    await once(relay.listen(0, '127.0.0.1'), 'listening');
    const endpoint = `http://127.0.0.1:${(relay.address() as AddressInfo).port}`;
    const relayed = { ...access, s3: { ...s3.login, endpoint }, maxMiBPerSecond: 8 };
    const { snapshot } = await fixture.backUp(relayed, await fixture.disk(content.reverse()));
    const began = performance.now();
    expect(await fixture.hashOf(relayed, snapshot).finally(() => relay.close())).toBe(idOf(content));
    expect([toBreak < 0, performance.now() - began > 250]).toEqual([true, true]);
  });

  test('a list of more than a page is read to its end', async () => {
    const backend = backendOf({ ...access, url: `s3://${s3.bucket}/many` });
    const [empty, ids] = [Buffer.alloc(0), Array.from({ length: 1001 }, (_, at) => String(at).padStart(64, '0'))];
    await inParallel(ids, 8, (id) => backend.save(`index/${id}`, empty, idOf(empty)));
    expect(await backend.list('index')).toEqual(ids);
  });
});
