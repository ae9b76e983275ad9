import { execFileSync, spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, statSync } from 'node:fs';
import { hostname } from 'node:os';
import { basename } from 'node:path';
import { idOf, Lock, repair, Repository, unlock } from '#libs/restic';
import { eventually } from '../../test/support/eventually';
import { restic, RESTICS } from '../../test/support/restic';
import { Engine } from './engine';
import { backendOf, filesIn, Fixture, flipByte, label, logger, MiB, signal, watch } from './stores.testing';
import type { StoreAccess } from './types';

const fixture = new Fixture();
const { engine } = fixture;
const unchanged = { blocks: Buffer.alloc(8) };

const packsBySize = (access: StoreAccess) =>
  filesIn(access, 'data').sort((a, b) => statSync(b).size - statSync(a).size);

async function repositoryOf(access: StoreAccess): Promise<Repository> {
  const backend = backendOf(access);
  const { key } = await unlock(backend, access.url, (await backend.load('config'))!, access.password);
  return new Repository(backend, key);
}

async function expectSound(access: StoreAccess): Promise<void> {
  for (const program of RESTICS) expect(await restic(program, access, 'check', '--read-data')).toContain('no errors');
}

describe('locks', () => {
  test("restic will not prune under drover's lock, and its unlock leaves that lock and this process alone", async () => {
    const access = fixture.newStore();
    await fixture.session(access, async () => {
      for (const program of RESTICS) await restic(program, access, 'unlock');
      await expect(engine.store(access).prune(watch)).rejects.toThrow(/prune failed: .*locked.*drover-worker:worker-1/);
      await expect(engine.store(access).check({ readData: false, ...watch })).rejects.toThrow('already locked');
    });
  });

  test('an exclusive lock is waited for, but not for ever', async () => {
    const access = fixture.newStore();
    const lock = await Lock.take(await repositoryOf(access), { holder: 'other', exclusive: true, signal, logger });
    await expect(fixture.session(access, async () => 1)).rejects.toThrow('locked by drover-worker:other');
    setTimeout(() => void lock.release(), 200);
    expect(await fixture.session(access, async () => 1)).toBe(1);
  });

  test('a backup whose lock is removed writes neither an index nor a snapshot', async () => {
    const access = fixture.newStore();
    const onProgress = () => filesIn(access, 'locks').forEach((path) => rmSync(path));
    const backUp = fixture.backUp(access, await fixture.disk(randomBytes(MiB)), { watch: { signal, onProgress } });
    await expect(backUp).rejects.toThrow('The lock on the store was removed');
    expect([...filesIn(access, 'index'), ...filesIn(access, 'snapshots')]).toEqual([]);
  });

  test('a lock is renewed in time, and lapses if the process has stood still', async () => {
    const access = fixture.newStore();
    const repository = await repositoryOf(access);
    jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate', 'performance'] });
    const lock = await Lock.take(repository, { holder: 'slow', exclusive: false, signal, logger });
    try {
      const [first] = filesIn(access, 'locks');
      jest.setSystemTime(Date.now() + 15 * 60_000);
      jest.runOnlyPendingTimers();
      jest.setSystemTime(Date.now() + 60_000);
      await lock.confirm();
      expect([filesIn(access, 'locks').length, existsSync(first!)]).toEqual([1, false]);
      jest.setSystemTime(Date.now() + 15 * 60_000);
      await lock.confirm();
      jest.setSystemTime(Date.now() + 10 * 60_000);
      await expect(lock.confirm()).rejects.toThrow('lapsed');
    } finally {
      await lock.release();
      jest.useRealTimers();
    }
  });

  test('only the locks of the dead are cleared', async () => {
    const access = fixture.newStore();
    const repository = await repositoryOf(access);
    const write = (machine: string, pid: number, ageMs = 0) =>
      repository.write('locks', { time: new Date(Date.now() - ageMs), exclusive: false, hostname: machine, pid });
    const deadPid = spawnSync('true').pid;
    const living = [await write('drover-worker:here', deadPid), await write('elsewhere', deadPid)];
    await write('drover-worker:gone', process.pid);
    await write('elsewhere', 1, 31 * 60_000);
    await write(hostname(), deadPid);
    await write(hostname(), process.pid);
    await engine.store(access).clearLocks((holder) => holder === 'gone');
    expect(
      filesIn(access, 'locks')
        .map((path) => basename(path))
        .sort(),
    ).toEqual(living.sort());
  });

  test.each(RESTICS)('%s shows progress, keeps its lock while it lives, and unlocks when stopped', async (program) => {
    const access = fixture.newStore();
    await fixture.backUp(access, await fixture.disk(randomBytes(8 * MiB)));
    const store = new Engine({ holder: 'worker-2', logger, resticProgram: program }).store({
      ...access,
      maxMiBPerSecond: 0.1,
    });
    const [stopping, seen] = [new AbortController(), new Set<number>()];
    const checking = store.check({ readData: true, signal: stopping.signal, onProgress: (done) => seen.add(done) });
    await eventually(() => expect([Math.max(...seen) > 0, filesIn(access, 'locks').length]).toEqual([true, 1]));
    await store.clearLocks(() => true);
    expect(filesIn(access, 'locks')).toHaveLength(1);
    stopping.abort(new Error('enough'));
    await expect(checking).rejects.toThrow('enough');
    expect(filesIn(access, 'locks')).toEqual([]);
  });
});

test('a full store fails the backup, counts nothing that it lacks, and keeps what it got for the retry', async () => {
  const url = fixture.newPath();
  mkdirSync(url);
  execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=12m', 'drover-test', url]);
  try {
    const access = fixture.newStore(url);
    const content = randomBytes(16 * MiB);
    const [half, whole] = [await fixture.disk(content.subarray(0, 8 * MiB)), await fixture.disk(content)];
    const disks = [half, whole].map((source, at) => ({ file: `${at}.raw`, source, parent: null, changes: null }));
    const backUp = () => fixture.session(access, (session) => session.backUp({ label, files: {}, disks }, watch));
    await expect(backUp()).rejects.toThrow(`Cannot write to the store ${url}: it is full.`);
    expect(filesIn(access, 'snapshots')).toEqual([]);

    execFileSync('mount', ['-o', 'remount,size=40m', url]);
    const { snapshot, storedBytes } = await backUp();
    expect(Math.floor(storedBytes / MiB)).toBe(8);
    expect(await fixture.hashOf(access, snapshot, '1.raw')).toBe(idOf(content));
    await expectSound(access);
  } finally {
    execFileSync('umount', ['--lazy', url]);
  }
});

test('a backup that is stopped says why, and leaves no lock', async () => {
  const [access, stopping] = [fixture.newStore(), new AbortController()];
  const onProgress = (done: number) => done > 0 && stopping.abort(new Error('enough'));
  const source = await fixture.disk(randomBytes(9 * MiB));
  await expect(fixture.backUp(access, source, { watch: { signal: stopping.signal, onProgress } })).rejects.toThrow(
    'enough',
  );
  expect([...filesIn(access, 'locks'), ...filesIn(access, 'snapshots')]).toEqual([]);
});

test('the limit on bandwidth is for all jobs together', async () => {
  const access = { ...fixture.newStore(), maxMiBPerSecond: 8 };
  const sources = await Promise.all([0, 1, 2].map(() => fixture.disk(randomBytes(4 * MiB))));
  const began = performance.now();
  await Promise.all(sources.map((source) => fixture.backUp(access, source)));
  expect(performance.now() - began).toBeGreaterThan(1350);
});

describe('damage', () => {
  /** Two backups of which the second has one block of the first. A byte is flipped in another block of that pack. */
  async function damagedStore() {
    const [access, content] = [fixture.newStore(), randomBytes(3 * MiB)];
    const source = await fixture.disk(content);
    const { snapshot: hurt } = await fixture.backUp(access, source);
    const pack = packsBySize(access)[0]!;
    const { snapshot: spared } = await fixture.backUp(access, await fixture.disk(content.subarray(0, MiB)));
    const { blobs } = JSON.parse(await restic(RESTICS[0]!, access, 'cat', 'index', indexOf(access))).packs[0];
    flipByte(pack, blobs.find(({ id }: any) => id === idOf(content.subarray(2 * MiB))).offset + 100);
    return { access, content, source, hurt, spared, packs: [basename(pack)] };
  }
  const indexOf = (access: StoreAccess) =>
    basename(filesIn(access, 'index').sort((a, b) => statSync(b).size - statSync(a).size)[0]!);

  test('a flipped byte is found, breaks only who needs it, and the next backup heals it', async () => {
    const { access, content, source, hurt, spared, packs } = await damagedStore();
    for (const resticProgram of RESTICS) {
      const store = new Engine({ holder: 'worker-2', logger, resticProgram }).store(access);
      expect(await store.check({ readData: true, ...watch })).toContain(packs[0]!.slice(0, 8));
    }
    await expect(fixture.hashOf(access, hurt)).rejects.toMatchObject({ packs });
    const gone = 'f'.repeat(64);
    await fixture.session(access, async (session) => {
      expect(await session.findDamagedPacks(null, watch)).toEqual(packs);
      expect(await session.findDamagedPacks([hurt, gone], watch)).toEqual(packs);
      expect(await session.findDamagedPacks([spared], watch)).toEqual([]);
      expect(await session.findBroken([hurt, spared, gone], packs)).toEqual([hurt, gone]);
    });

    const next = await fixture.backUp(access, source, { parent: hurt, changes: unchanged, damagedPacks: packs });
    expect(next.readBytes).toBe(3 * MiB);
    expect(await fixture.hashOf(access, hurt)).toBe(idOf(content));
    await engine.store(access).repair(packs, watch);
    await engine.store(access).prune(watch);
    await expectSound(access);
  });

  test('a repair may be cut short at every write, and then the next backup reads just the lost block', async () => {
    const { access, content, source, hurt, spared, packs } = await damagedStore();
    let attempts = 0;
    for (let isDone = false; !isDone; attempts++) {
      const repository = await repositoryOf(access);
      let writesLeft = attempts;
      for (const method of ['save', 'remove'] as const) {
        const real = repository.backend[method].bind(repository.backend) as (...args: unknown[]) => Promise<void>;
        repository.backend[method] = (...args: unknown[]) =>
          writesLeft-- > 0 ? real(...args) : Promise.reject(new Error('killed'));
      }
      isDone = await repair({ repository, confirmLock: async () => undefined, advance: () => undefined }, packs).then(
        () => true,
        (error: Error) => (expect(error.message).toBe('killed'), false),
      );
      expect(await fixture.hashOf(access, spared)).toBe(idOf(content.subarray(0, MiB)));
    }
    expect(attempts).toBeGreaterThan(4);
    expect(filesIn(access, 'damaged').map((path) => basename(path))).toEqual(packs);
    expect(await fixture.session(access, (session) => session.findBroken([hurt, spared], []))).toEqual([hurt]);

    expect((await fixture.backUp(access, source, { parent: hurt, changes: unchanged })).readBytes).toBe(MiB);
    await engine.store(access).prune(watch);
    await expectSound(access);
  });

  test('a pack that is missing is damage, but one that has come back is left alone', async () => {
    const access = fixture.newStore();
    await fixture.backUp(access, await fixture.disk(randomBytes(MiB)));
    const [pack, away] = [packsBySize(access)[0]!, fixture.newPath()];
    renameSync(pack, away);
    expect(await fixture.session(access, (session) => session.findDamagedPacks(null, watch))).toEqual([basename(pack)]);
    renameSync(away, pack);
    await engine.store(access).repair([basename(pack)], watch);
    expect(idOf(readFileSync(pack))).toBe(basename(pack));
  });

  test('a store that goes away is not damage', async () => {
    const access = fixture.newStore();
    const { snapshot } = await fixture.backUp(access, await fixture.disk(randomBytes(MiB)));
    const reading = fixture.session(access, async (session) => {
      const disk = await session.openDisk(snapshot, 'root.raw');
      renameSync(access.url, fixture.newPath());
      return disk.read(0, 1);
    });
    await expect(reading).rejects.toThrow('The lock on the store was removed');
    expect(existsSync(access.url)).toBe(false);
  });

  test('a repair rebuilds a damaged index from the packs, and sets a damaged snapshot aside', async () => {
    const [access, content] = [fixture.newStore(), randomBytes(MiB)];
    const { snapshot } = await fixture.backUp(access, await fixture.disk(content));
    flipByte(filesIn(access, 'index')[0]!, 30);
    const lost = await fixture.backUp(access, await fixture.disk(randomBytes(512)));
    flipByte(`${access.url}/snapshots/${lost.snapshot}`, 30);
    for (const resticProgram of RESTICS) {
      const store = new Engine({ holder: 'worker-2', logger, resticProgram }).store(access);
      expect(await store.check({ readData: false, ...watch })).toMatch(/index/i);
    }
    await engine.store(access).repair([], watch);
    expect(await fixture.hashOf(access, snapshot)).toBe(idOf(content));
    await expectSound(access);
  });
});
