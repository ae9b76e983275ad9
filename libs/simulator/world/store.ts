// A restic repository: snapshots, the blocks that they share, and locks.
import type { BackupContents, FoundBackup } from '#libs/domain';
import type { Blocks } from '../host/disk-data';

/** `backup` is the id of the one that it was made for. `instant` is that one's checkpoint, which only the referee reads. */
export type Snapshot = Readonly<{
  backup: string;
  found: FoundBackup;
  contents: BackupContents;
  disks: Readonly<Record<string, Blocks>>;
  instant: string | null;
}>;

export type Lock = Readonly<{ worker: string; isExclusive: boolean }>;

export const blocksOf = ({ disks }: Snapshot): number[] =>
  Object.values(disks).flatMap((blocks) => blocks.filter(Boolean));

export class SimulatedStore {
  readonly snapshots = new Map<string, Snapshot>();
  /** The index. Each block has a pack to itself. */
  readonly packs = new Map<number, string>();
  readonly damagedPacks = new Set<string>();
  /** The blocks that a fault has ever hit. */
  readonly harmed = new Set<number>();
  readonly locks = new Set<Lock>();
  private packCount = 0;

  /** As restic, it does not wait. The locks of workers that are not heard are cleared first. */
  lock(lock: Lock, isHeard: (worker: string) => boolean): boolean {
    const rivals = [...this.locks].filter(({ isExclusive }) => isExclusive || lock.isExclusive);
    for (const rival of rivals) if (!isHeard(rival.worker)) this.locks.delete(rival);
    if (rivals.some((rival) => this.locks.has(rival))) return false;
    this.locks.add(lock);
    return true;
  }

  /** Whether the index has it, in a pack that is not among these. */
  has(block: number, distrusted: readonly string[]): boolean {
    const pack = this.packs.get(block);
    return block === 0 || (pack !== undefined && !distrusted.includes(pack));
  }

  put(block: number): void {
    this.packs.set(block, `pack-${++this.packCount}`);
  }

  isWhole(snapshot: Snapshot, distrusted: readonly string[] = [...this.damagedPacks]): boolean {
    return blocksOf(snapshot).every((block) => this.has(block, distrusted));
  }

  damage(block: number): void {
    const pack = this.packs.get(block);
    if (pack !== undefined) this.damagedPacks.add(pack);
    this.harmed.add(block);
  }

  removePacks(isGoing: (pack: string, block: number) => boolean): void {
    for (const [block, pack] of this.packs) if (isGoing(pack, block)) this.packs.delete(block);
    const left = new Set(this.packs.values());
    for (const pack of this.damagedPacks) if (!left.has(pack)) this.damagedPacks.delete(pack);
  }

  prune(): void {
    const used = new Set([...this.snapshots.values()].flatMap(blocksOf));
    this.removePacks((_pack, block) => !used.has(block));
  }
}
