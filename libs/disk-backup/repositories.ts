// Keeps what is costly to find out about each repository: its key, its index and its snapshots.
import { IndexCache, openBackend, type Place, takingTurns, unlock, type Unlocked } from '#libs/restic';
import { type Logger, unlessAborted } from '#libs/runtime';
import { SnapshotList } from './snapshot-list';
import type { Access } from './threads/messages';

type Kept = Readonly<{
  config: Buffer;
  password: string;
  unlocked: Promise<Unlocked>;
  indexCache: IndexCache;
  snapshots: SnapshotList;
}>;

export type Opened = Pick<Kept, 'indexCache' | 'snapshots'> & Readonly<{ id: string; access: Access }>;

const MAX_KEPT = 64;

export const nameOf = ({ url, s3 }: Pick<Place, 'url' | 's3'>): string => `${s3?.endpoint ?? ''} ${url}`;

export class Repositories {
  /** For making them. */
  readonly inTurn = takingTurns();
  private readonly kept = new Map<string, Kept>();

  constructor(
    private readonly logger: Logger,
    private readonly closing: AbortSignal,
  ) {}

  /** It reads `config` each time, as the store may have been unmounted, or made anew. */
  async find(place: Place, password: string, signal: AbortSignal): Promise<Opened | undefined> {
    const config = await openBackend(place, signal).load('config');
    if (!config) return undefined;
    const old = this.kept.get(nameOf(place));
    const kept = old?.config.equals(config) && old.password === password ? old : this.keep(place, config, password);
    const { id, key } = await unlessAborted(signal, kept.unlocked);
    return { id, access: { place, key }, indexCache: kept.indexCache, snapshots: kept.snapshots };
  }

  private keep(place: Place, config: Buffer, password: string): Kept {
    const [name, { logger }] = [nameOf(place), this];
    // Others may wait for it too, so no one caller's signal stops it.
    const unlocked = unlock(openBackend(place, this.closing), place.url, config, password);
    const kept = {
      config,
      password,
      unlocked,
      indexCache: new IndexCache(logger),
      snapshots: new SnapshotList(logger),
    };
    unlocked.catch(() => this.kept.get(name) === kept && this.kept.delete(name));
    this.kept.set(name, kept);
    const [oldest = name] = this.kept.keys();
    if (this.kept.size > MAX_KEPT) this.kept.delete(oldest);
    return kept;
  }
}
