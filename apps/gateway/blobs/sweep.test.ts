import { createHash } from 'node:crypto';
import { mkdtempSync, readdirSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { digestOf } from './folder';
import { Lease, LEASE_LIFE_MS } from './lease';
import { sweep } from './sweep';

const HEX = createHash('sha256').update('bytes').digest('hex');
const DIGEST = digestOf(HEX);

let dir: string;
let inUse: Set<string>;
const readInUse = (): Promise<Set<string>> => Promise.resolve(new Set(inUse));

beforeEach(() => {
  dir = mkdtempSync(join(tmpdir(), 'drover-blobs-'));
  inUse = new Set();
});
afterEach(() => rmSync(dir, { recursive: true }));

async function store(owners?: string[]): Promise<Lease> {
  const lease = await Lease.take(dir, 'upload');
  const draft = lease.draft();
  writeFileSync(draft, 'bytes');
  await lease.keep(draft, DIGEST, owners);
  return lease;
}

async function afterSweep(): Promise<string[]> {
  await sweep(dir, readInUse);
  return readdirSync(dir);
}

test('a blob stays while it is pinned or the log names it, and files of others stay for good', async () => {
  writeFileSync(join(dir, 'notes.txt'), '');
  const lease = await store();
  expect(await afterSweep()).toContain(HEX);
  inUse.add(DIGEST);
  await lease.release();
  expect(await afterSweep()).toEqual([HEX, 'notes.txt']);
  inUse.clear();
  expect(await afterSweep()).toEqual(['notes.txt']);
});

test('a disk that is pinned for a waiting lease outlives its upload', async () => {
  const waiting = await Lease.take(dir, 'web');
  await (await store(await waiting.ownersOf(['web']))).release();
  expect(await afterSweep()).toContain(HEX);
  await waiting.release();
  expect(await afterSweep()).toEqual([]);
});

test.each([1, 2, 3])('an upload of the same bytes is safe after read %i of the log by a sweep', async (moment) => {
  for (const finishes of [true, false]) {
    await (await store()).release();
    inUse.clear();
    let reads = 0;
    let lease: Lease | undefined;
    await sweep(dir, async () => {
      const seen = await readInUse();
      if (++reads !== moment) return seen;
      lease = await store();
      if (finishes) await (inUse.add(DIGEST) && lease.release());
      return seen;
    });
    expect(lease).toBeDefined();
    expect(readdirSync(dir)).toContain(HEX);
    await lease?.release();
  }
});

test('what a dead gateway left is cleared once its lease has lapsed, and what it set aside is settled', async () => {
  const lease = await store();
  writeFileSync(lease.draft(), 'half');
  lease.abandon();
  expect(await afterSweep()).toHaveLength(4);
  const longAgo = new Date(Date.now() - 2 * LEASE_LIFE_MS);
  utimesSync(lease.path, longAgo, longAgo);
  expect(await afterSweep()).toEqual([]);
  await expect(lease.renew()).rejects.toThrow();

  writeFileSync(join(dir, `dead.${HEX}.doomed`), 'bytes');
  inUse.add(DIGEST);
  expect(await afterSweep()).toEqual([HEX]);
});
