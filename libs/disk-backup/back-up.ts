import { ALLOCATION, dirtyBitmap, IS_DIRTY, IS_ZERO, NbdClient } from '#libs/nbd';
import { asDamage, DamagedData, ID_BYTES, readSnapshot, type TreeFile } from '#libs/restic';
import { Failure } from '#libs/runtime';
import { blockCountOf, ZERO_ID, ZEROS } from './blocks';
import { batchSizeOf, type Job, meter } from './job';
import { changesFromBits, type DiskMap, type Known, markBlocks, type Plan, planDisk } from './plan';
import { release } from './release';
import { readTree } from './snapshot-reader';
import { SnapshotWriter } from './snapshot-writer';
import type { DiskToBackUp, Saved, Session, Watch } from './types';

/** restic holds a tree in one blob, which this keeps near 1 GiB. */
const MAX_BACKUP_BYTES = 16 * 2 ** 40;

type PlannedDisk = DiskToBackUp & Plan & Readonly<{ bytes: number }>;

async function mapDisk({ source, changes }: DiskToBackUp, maxBytes: number, signal: AbortSignal): Promise<DiskMap> {
  const bitmap = changes && 'bitmap' in changes ? [dirtyBitmap(changes.bitmap)] : [];
  const client = await NbdClient.connect(source, { contexts: [ALLOCATION, ...bitmap], signal });
  try {
    const { bytes } = client;
    if (bytes > maxBytes) throw new Failure(`A backup can hold at most ${MAX_BACKUP_BYTES / 2 ** 40} TiB of disks.`);
    const count = blockCountOf(bytes);
    const hasData = new Uint8Array(count).fill(client.has(ALLOCATION) ? 0 : 1);
    const isChanged =
      changes && 'blocks' in changes
        ? changesFromBits(changes.blocks, count)
        : new Uint8Array(count).fill(bitmap.some((context) => client.has(context)) ? 0 : 1);
    await client.scan(({ context, offset, length, flags }) => {
      if (context === ALLOCATION && !(flags & IS_ZERO)) markBlocks(hasData, offset, length);
      if (context !== ALLOCATION && flags & IS_DIRTY) markBlocks(isChanged, offset, length);
    });
    return { bytes, hasData, isChanged };
  } finally {
    client.close();
  }
}

/** A parent that is gone or damaged has no files. */
async function filesOfParent(job: Job, id: string): Promise<TreeFile[]> {
  const read = async (): Promise<TreeFile[]> => {
    const snapshot = await readSnapshot(job.repository, id);
    return snapshot ? readTree(job, job.locked.index, snapshot.tree) : [];
  };
  const files = await read().catch(asDamage);
  if (!(files instanceof DamagedData)) return files;
  job.locked.logger.warn({ snapshot: id, cause: files.message }, 'the last backup is damaged, so all is read');
  return [];
}

async function planDisks(writer: SnapshotWriter, disks: readonly DiskToBackUp[]): Promise<PlannedDisk[]> {
  const { job } = writer;
  const { index } = job.locked;
  const known: Known = {
    has: (id) => writer.has('data', id),
    lengthOf: (id) => index.find('data', id).map((entry) => index.plainLengthOf(entry))[0],
  };
  const parents = new Map<string, Promise<TreeFile[]>>();
  const parentOf = async ({ parent, changes, file }: DiskToBackUp): Promise<TreeFile | undefined> => {
    if (parent === null || changes === null) return undefined;
    const files = parents.get(parent) ?? filesOfParent(job, parent);
    parents.set(parent, files);
    return (await files).find(({ name }) => name === file);
  };
  const planned: PlannedDisk[] = [];
  let leftBytes = MAX_BACKUP_BYTES;
  for (const disk of disks) {
    const [map, parent] = await Promise.all([mapDisk(disk, leftBytes, job.signal), parentOf(disk)]);
    planned.push({ ...disk, ...planDisk(map, parent, known), bytes: map.bytes });
    leftBytes -= map.bytes;
  }
  for (const files of await Promise.all(parents.values())) for (const { ids } of files) release(ids);
  return planned;
}

function readDisk(writer: SnapshotWriter, disk: PlannedDisk, advance: (bytes: number) => void): Promise<void> {
  const { job } = writer;
  const { toRead, ids } = disk;
  const size = batchSizeOf(toRead.length, job.locked.lanes);
  let [next, hasFailed] = [0, false];
  return job.withLink(disk.source, disk.bytes, (link) => {
    const lane = async (): Promise<void> => {
      const blocks: number[] = [];
      while (!hasFailed) {
        blocks.push(...toRead.subarray(next, (next += size - blocks.length)));
        if (blocks.length === 0) return;
        const saved = await writer.saveBlocks(link, blocks, advance);
        for (const [at, block] of blocks.splice(0, saved.length).entries())
          ids.write(saved[at] ?? '', block * ID_BYTES, 'hex');
      }
    };
    return Promise.all(Array.from({ length: job.locked.lanes }, lane)).finally(() => (hasFailed = true));
  });
}

export function backUp(job: Job, backup: Parameters<Session['backUp']>[0], watch: Watch): Promise<Saved> {
  job.locked.pool.warmUp();
  return SnapshotWriter.use(job, watch.signal, async (writer) => {
    const disks = await planDisks(writer, backup.disks);
    const readBytes = disks.reduce((sum, disk) => sum + disk.readBytes, 0);
    const advance = meter(watch, readBytes);
    const saveSmallFiles = async (): Promise<TreeFile[]> => {
      if (disks.some(({ hasZeros }) => hasZeros) && !writer.has('data', ZERO_ID)) await writer.savePieces([ZEROS]);
      const saved: TreeFile[] = [];
      for (const [name, content] of Object.entries(backup.files))
        saved.push({ name, ...(await writer.savePieces([content])) });
      return saved;
    };
    const readDisks = async (): Promise<void> => {
      for (const disk of disks) await readDisk(writer, disk, advance);
    };
    const [smallFiles] = await Promise.all([saveSmallFiles(), readDisks()]);
    const files = [...smallFiles, ...disks.map(({ file, bytes, ids }) => ({ name: file, bytes, ids }))];
    const snapshot = await writer.commit(files, backup.label);
    const sizeBytes = disks.reduce((sum, { bytes }) => sum + bytes, 0);
    return { snapshot, sizeBytes, readBytes, storedBytes: writer.storedBytes };
  });
}

export function saveFile(job: Job, file: Parameters<Session['saveFile']>[0], watch: Watch): Promise<Saved> {
  return SnapshotWriter.use(job, watch.signal, async (writer) => {
    const { bytes, ids } = await writer.savePieces(file.pieces, meter(watch, null));
    const snapshot = await writer.commit([{ name: file.name, bytes, ids }], file.label);
    return { snapshot, sizeBytes: bytes, readBytes: bytes, storedBytes: writer.storedBytes };
  });
}
