// A repository's index, kept from one lock to the next. Index files never change, so only new ones are read. If one has
// gone, a prune may have taken blobs away, and all are read again.
//
// A blob enters only by an index file that is in the store. So one job never leans on what another has yet to write.
import type { Logger } from '#libs/runtime';
import { BlobIndex } from './blob-index';
import { asDamage } from './damage';
import { readIndexFile, writeIndexFiles } from './format/index-file';
import type { Pack } from './format/pack';
import { inParallel } from './in-parallel';
import { takingTurns } from './in-turn';
import type { Repository } from './repository';

const FILES_AT_ONCE = 4;

export class IndexCache {
  private index = new BlobIndex();
  private files = new Set<string>();
  private readonly inTurn = takingTurns();

  constructor(private readonly logger: Logger) {}

  /** Call it with a lock held. What it gives goes on growing, and holds good as long as that lock. */
  refresh(repository: Repository): Promise<BlobIndex> {
    return this.inTurn(async () => {
      const listed = new Set(await repository.backend.list('index'));
      if ([...this.files].some((file) => !listed.has(file))) [this.index, this.files] = [new BlobIndex(), new Set()];
      const unread = [...listed].filter((file) => !this.files.has(file));
      await inParallel(unread, FILES_AT_ONCE, async (file) => {
        const packs = await readIndexFile(repository, file).catch((error: unknown) => {
          this.logger.warn({ cause: asDamage(error).message }, 'the blobs of an index file count as absent');
          return undefined;
        });
        if (packs) this.add(file, packs);
      });
      return this.index;
    });
  }

  /** Lists packs that are in the store. Gives the packs of each file that it wrote. */
  async write(repository: Repository, packs: readonly Pack[]): Promise<Map<string, Pack[]>> {
    const written = await writeIndexFiles(repository, packs);
    // A refresh that is under way may have listed the files before these were there.
    await this.inTurn(() => written.forEach((group, file) => this.add(file, group)));
    return written;
  }

  private add(file: string, packs: readonly Pack[]): void {
    if (this.files.has(file)) return;
    this.files.add(file);
    for (const pack of packs) this.index.add(pack);
  }
}
