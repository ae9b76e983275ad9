import { asDamage, DamagedData, inParallel, readSnapshot, type Repository, type Snapshot } from '#libs/restic';
import type { Logger } from '#libs/runtime';

/** A repository's snapshots. Their files never change, so each is read once. */
export class SnapshotList {
  private known = new Map<string, Snapshot>();

  constructor(private readonly logger: Logger) {}

  /** Oldest first. One whose file is damaged is left out. */
  async read(repository: Repository): Promise<Snapshot[]> {
    const found = new Map<string, Snapshot>();
    await inParallel(await repository.backend.list('snapshots'), 8, async (id) => {
      const snapshot = this.known.get(id) ?? (await readSnapshot(repository, id).catch(asDamage));
      if (snapshot instanceof DamagedData) this.logger.warn({ cause: snapshot.message }, 'a snapshot is left out');
      else if (snapshot) found.set(id, snapshot);
    });
    this.known = found;
    return [...found.values()].sort((a, b) => a.timeMs - b.timeMs || a.id.localeCompare(b.id));
  }
}
