// Finds damage, and the snapshots that it breaks. A file that is missing is damage only while the lock is held, and the
// store is still there. So each search ends with a look at the lock.
import { asDamage, type BlobIndex, DamagedData, ID_BYTES, idAt, inParallel, readSnapshot } from '#libs/restic';
import type { TreeFile } from '#libs/restic';
import { bufferOf, zeroTestOf } from './blocks';
import { batchesOf, batchSizeOf, type Job, meter } from './job';
import { readTree } from './snapshot-reader';
import type { Watch } from './types';

/** The tree of each snapshot that can be read, and an index that is no older than any of them. */
async function findTrees(job: Job, ids: readonly string[]): Promise<[Map<string, string>, BlobIndex]> {
  const trees = new Map<string, string>();
  await inParallel(ids, 8, async (id) => {
    const snapshot = await readSnapshot(job.repository, id).catch(asDamage);
    if (snapshot && !(snapshot instanceof DamagedData)) trees.set(id, snapshot.tree);
  });
  return [trees, await job.locked.indexCache.refresh(job.repository)];
}

/** The entries of each blob. The block of zeros comes once a file. */
function* entriesOf(index: BlobIndex, files: readonly TreeFile[]): Generator<number[]> {
  for (const file of files) {
    const [ids, isZero] = [bufferOf(file.ids), zeroTestOf(file.ids)];
    for (let blob = 0, hasSeenZeros = false; blob < ids.length / ID_BYTES; blob++) {
      if (hasSeenZeros && isZero(blob)) continue;
      hasSeenZeros ||= isZero(blob);
      yield index.find('data', idAt(ids, blob));
    }
  }
}

async function checkSnapshots(job: Job, snapshots: readonly string[], watch: Watch): Promise<string[]> {
  const [trees, index] = await findTrees(job, snapshots);
  const isNeeded = new Uint8Array(index.size);
  const advanceInTrees = meter(watch, null);
  for (const tree of trees.values()) {
    const files = await readTree(job, index, tree).catch(asDamage);
    for (const entry of index.find('tree', tree)) isNeeded[entry] = 1;
    for (const entries of entriesOf(index, files instanceof DamagedData ? [] : files))
      for (const entry of entries) isNeeded[entry] = 1;
    advanceInTrees(1);
  }
  const needed = new Uint32Array(isNeeded.reduce((sum, flag) => sum + flag, 0));
  for (let entry = 0, at = 0; entry < isNeeded.length; entry++) if (isNeeded[entry]) needed[at++] = entry;

  const advance = meter(
    watch,
    needed.reduce((sum, entry) => sum + index.lengthOf(entry), 0),
  );
  const { lanes } = job.locked;
  const damaged: string[] = [];
  await inParallel(batchesOf(needed, batchSizeOf(needed.length, lanes)), lanes, async (batch) => {
    const copies = batch.map((entry) => index.copyOf(entry));
    damaged.push(...(await job.run('bulk', 'checkCopies', copies, { advance })).map(({ pack }) => pack));
  });
  return damaged;
}

async function checkEveryPack(job: Job, watch: Watch): Promise<string[]> {
  const index = await job.locked.indexCache.refresh(job.repository);
  let totalBytes = 0;
  for (let entry = 0; entry < index.size; entry++) totalBytes += index.lengthOf(entry);
  const advance = meter(watch, totalBytes);
  const damaged: string[] = [];
  // Each holds a whole pack, and restic's are larger than drover's.
  await inParallel(index.packs(), Math.ceil(job.locked.lanes / 2), async (pack) => {
    const cause = await job.run('bulk', 'checkPack', pack);
    advance(pack.blobs.reduce((sum, { length }) => sum + length, 0));
    if (cause === undefined) return;
    job.locked.logger.warn({ pack: pack.id, cause }, 'a pack is damaged');
    damaged.push(pack.id);
  });
  return damaged;
}

export async function findDamagedPacks(job: Job, snapshots: readonly string[] | null, watch: Watch): Promise<string[]> {
  job.locked.pool.warmUp();
  const damaged = await (snapshots ? checkSnapshots(job, snapshots, watch) : checkEveryPack(job, watch));
  await job.locked.lock.confirm();
  return [...new Set(damaged)].sort();
}

export async function findBroken(job: Job, snapshots: readonly string[], packs: readonly string[]): Promise<string[]> {
  const [trees, index] = await findTrees(job, snapshots);
  const suspects = new Set([...packs, ...job.locked.damagedPacks]);
  const verdicts = new Map<number, boolean>();
  const readsSound = async (entries: readonly number[]): Promise<boolean> => {
    for (const entry of entries) {
      if (!verdicts.has(entry))
        verdicts.set(entry, (await job.run('bulk', 'checkCopies', [index.copyOf(entry)])).length === 0);
      if (verdicts.get(entry)) return true;
    }
    return false;
  };
  const isWhole = async (tree: string): Promise<boolean> => {
    const files = await readTree(job, index, tree).catch(asDamage);
    if (files instanceof DamagedData) return false;
    for (const entries of entriesOf(index, files)) {
      if (entries.every((entry) => suspects.has(index.packOf(entry))) && !(await readsSound(entries))) return false;
    }
    return true;
  };
  const broken: string[] = [];
  for (const id of snapshots) {
    const tree = trees.get(id);
    if (tree === undefined || !(await isWhole(tree))) broken.push(id);
  }
  await job.locked.lock.confirm();
  return broken;
}
