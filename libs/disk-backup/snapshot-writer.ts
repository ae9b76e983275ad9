// Writes one snapshot: packs, then the index, then the snapshot itself.
//
// A blob counts as stored if the index lists it, or if a task of this very writer has taken it on. A task that fails
// fails the writer, so nothing rests on a promise that was not kept.
import { type BlobType, ID_BYTES, type Pack, takingTurns, type TreeFile, writeSnapshot } from '#libs/restic';
import { confirmIndex, confirmSnapshot, type Guard, type Repository } from '#libs/restic';
import { logFailure } from '#libs/runtime';
import { BLOCK_BYTES } from './blocks';
import { type Job, repositoryOf } from './job';
import { queueForTree } from './snapshot-reader';
import type { Link, Stored } from './threads/messages';
import type { Label } from './types';

/** A retry, and other jobs, can build on what an index file lists. */
const INDEX_EVERY_MS = 15_000;
const PACK_BYTES = 8 << 20;
const PACK_BLOBS = 4096;
const SALVAGE_MS = 10_000;

type Pieces = AsyncIterable<Buffer> | Iterable<Buffer>;

async function* packfulsOf(pieces: Pieces): AsyncGenerator<Buffer[]> {
  let [blobs, bytes]: [Buffer[], number] = [[], 0];
  for await (const piece of pieces) {
    for (let at = 0; at < piece.length; at += BLOCK_BYTES) {
      // A copy, since the caller may fill its buffer again.
      const blob = Buffer.from(piece.subarray(at, at + BLOCK_BYTES));
      bytes += blob.length;
      if (blobs.push(blob) < PACK_BLOBS && bytes < PACK_BYTES) continue;
      yield blobs;
      [blobs, bytes] = [[], 0];
    }
  }
  if (blobs.length > 0) yield blobs;
}

export class SnapshotWriter {
  storedBytes = 0;
  private readonly claimed = { data: new Set<string>(), tree: new Set<string>() };
  private readonly unindexed = new Set<Pack>();
  private indexedAtMs = performance.now();
  private readonly inTurn = takingTurns();

  private constructor(readonly job: Job) {}

  /** If the work fails, the packs that it finished are still listed, where that can be done. */
  static async use<T>(job: Job, signal: AbortSignal, work: (writer: SnapshotWriter) => Promise<T>): Promise<T> {
    await job.repository.backend.keepRoomToPrune?.(job.locked.index.size);
    let writer: SnapshotWriter | undefined;
    try {
      return await job.part(signal, (part) => work((writer = new SnapshotWriter(part))));
    } catch (error) {
      const unlisted = logFailure(job.locked.logger, 'cannot list the packs of a backup that failed', 'debug');
      await writer?.writeIndex(AbortSignal.timeout(SALVAGE_MS)).catch(unlisted);
      throw error;
    }
  }

  /** Whether the index has a copy that is not known to be damaged. */
  has(type: BlobType, id: string | Uint8Array): boolean {
    const { index, damagedPacks } = this.job.locked;
    return index.find(type, id).some((entry) => !damagedPacks.has(index.packOf(entry)));
  }

  /** Gives the ids of the first blocks, which are at least one. */
  async saveBlocks(
    link: Link,
    blocks: readonly number[],
    advance: (bytes: number) => void,
  ): Promise<readonly string[]> {
    return this.keep(
      await this.job.run('bulk', 'saveBlocks', { link, blocks }, { advance, claim: this.claims('data') }),
    );
  }

  async savePieces(pieces: Pieces, advance?: (bytes: number) => void): Promise<Omit<TreeFile, 'name'>> {
    const lists: Buffer[] = [];
    let bytes = 0;
    for await (const blobs of packfulsOf(pieces)) {
      const input = { bytes: Buffer.concat(blobs), lengths: blobs.map(({ length }) => length) };
      const ids = await this.keep(await this.job.run('at-once', 'saveBytes', input, { claim: this.claims('data') }));
      lists.push(Buffer.from(ids.join(''), 'hex'));
      bytes += input.bytes.length;
      advance?.(input.bytes.length);
    }
    return { bytes, ids: Uint8Array.from(Buffer.concat(lists)) };
  }

  /** Gives the snapshot's id. The files' ids are used up. */
  async commit(files: readonly TreeFile[], label: Label): Promise<string> {
    const { job } = this;
    const queue = queueForTree(files.reduce((sum, { ids }) => sum + (ids.length / ID_BYTES) * 67, 0));
    const listener = { claim: this.claims('tree'), moved: files.map(({ ids }) => ids.buffer as ArrayBuffer) };
    const [tree = ''] = await this.keep(await job.run(queue, 'saveTree', { files, timeMs: label.timeMs }, listener));
    await this.writeIndex(job.signal);
    const snapshot = await writeSnapshot(this.guarded(job.signal), { ...label, tree });
    await confirmSnapshot(this.guard(), snapshot);
    return snapshot;
  }

  private guarded(signal: AbortSignal): Repository {
    const { access, lock } = this.job.locked;
    return repositoryOf(access, signal).guardedBy(() => lock.confirm());
  }

  private guard(): Guard {
    const { access, lock, logger } = this.job.locked;
    return { lock, logger, backend: repositoryOf(access, new AbortController().signal).backend };
  }

  private claims(type: BlobType): (id: string) => boolean {
    return (id) => {
      const isNew = !this.claimed[type].has(id) && !this.has(type, id);
      if (isNew) this.claimed[type].add(id);
      return isNew;
    };
  }

  private async keep({ ids, packs }: Stored): Promise<readonly string[]> {
    for (const pack of packs) {
      this.unindexed.add(pack);
      this.storedBytes += pack.blobs.reduce((sum, { length }) => sum + length, 0);
    }
    if (performance.now() - this.indexedAtMs > INDEX_EVERY_MS) await this.writeIndex(this.job.signal);
    return ids;
  }

  private writeIndex(signal: AbortSignal): Promise<void> {
    const { indexCache } = this.job.locked;
    this.indexedAtMs = performance.now();
    return this.inTurn(async () => {
      const packs = [...this.unindexed];
      if (packs.length === 0) return;
      const files = await indexCache.write(this.guarded(signal), packs);
      await confirmIndex(this.guard(), files);
      for (const pack of packs) {
        this.unindexed.delete(pack);
        for (const { type, id } of pack.blobs) this.claimed[type].delete(id);
      }
    });
  }
}
