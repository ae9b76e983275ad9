// Finds a snapshot's files, and where their blobs lie.
import { type BlobIndex, type BlobType, DamagedData, ID_BYTES, idAt, readSnapshot, type TreeFile } from '#libs/restic';
import { Failure } from '#libs/runtime';
import { BLOCK_BYTES, bufferOf, zeroTestOf } from './blocks';
import type { Job } from './job';
import type { Copies } from './threads/messages';
import type { Queue } from './threads/pool';

/** The tree of about 120 GiB of disks. */
const LARGE_TREE_BYTES = 8 << 20;

export const queueForTree = (bytes: number): Queue => (bytes > LARGE_TREE_BYTES ? 'large' : 'at-once');

const lostData = (): DamagedData => new DamagedData('The store has lost data that this backup needs.');

/** Those in packs that are known to be damaged come last. */
function copiesOf(job: Job, index: BlobIndex, type: BlobType, id: string | Uint8Array): Copies {
  const isSuspect = ({ pack }: Copies[number]): number => Number(job.locked.damagedPacks.has(pack));
  const copies = index.find(type, id).map((entry) => index.copyOf(entry));
  if (copies.length === 0) throw lostData();
  return copies.sort((a, b) => isSuspect(a) - isSuspect(b));
}

export async function readTree(job: Job, index: BlobIndex, tree: string): Promise<TreeFile[]> {
  const copies = copiesOf(job, index, 'tree', tree);
  return job.run(queueForTree(copies[0]?.plainLength ?? 0), 'readTree', copies);
}

export type OpenSnapshot = Readonly<{ id: string; index: BlobIndex; files: readonly TreeFile[] }>;

export async function openSnapshot(job: Job, id: string): Promise<OpenSnapshot> {
  const snapshot = await readSnapshot(job.repository, id);
  if (!snapshot) throw new Failure(`The store has no snapshot ${id}.`);
  // The snapshot may be newer than the lock.
  const index = await job.locked.indexCache.refresh(job.repository);
  return { id, index, files: await readTree(job, index, snapshot.tree) };
}

/** A file of a snapshot, as a row of blobs. They may have any lengths, as restic and `saveFile` cut where they like. */
export class StoredFile {
  readonly bytes: number;
  readonly count: number;
  readonly isZero: (blob: number) => boolean;
  private readonly ids: Buffer;
  private readonly index: BlobIndex;
  private readonly offsets: Float64Array;

  constructor(
    private readonly job: Job,
    { id, index, files }: OpenSnapshot,
    name: string,
  ) {
    const file = files.find((each) => each.name === name);
    if (!file) throw new Failure(`The snapshot ${id} has no file ${name}.`);
    this.index = index;
    this.ids = bufferOf(file.ids);
    this.count = file.ids.length / ID_BYTES;
    this.isZero = zeroTestOf(file.ids);
    this.offsets = new Float64Array(this.count + 1);
    for (let blob = 0; blob < this.count; blob++)
      this.offsets[blob + 1] = this.offsetOf(blob) + (this.isZero(blob) ? BLOCK_BYTES : this.lookUpLength(blob));
    this.bytes = this.offsetOf(this.count);
  }

  offsetOf(blob: number): number {
    return this.offsets[blob] ?? this.bytes;
  }

  blobAt(offset: number): number {
    let [low, high] = [0, this.count - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if (this.offsetOf(middle) <= offset) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  copiesOf(blob: number): Copies {
    return copiesOf(this.job, this.index, 'data', idAt(this.ids, blob));
  }

  async read(blob: number): Promise<Buffer> {
    if (this.isZero(blob)) return Buffer.alloc(BLOCK_BYTES);
    return bufferOf(await this.job.run('at-once', 'readBlob', this.copiesOf(blob)));
  }

  private lookUpLength(blob: number): number {
    const [entry] = this.index.find('data', idAt(this.ids, blob));
    if (entry === undefined) throw lostData();
    return this.index.plainLengthOf(entry);
  }
}
