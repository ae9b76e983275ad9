const BLOCKS = 4;

/** A block is a number, and 0 reads as zeros. Each write has a number of its own, so no wrong block looks right. */
export type Blocks = readonly number[];

/** A block that an instant restore has yet to copy in. */
const UNFILLED = -1;

/** What one file holds. */
export class DiskData {
  /** The blocks that were written since it was made. */
  readonly overwritten = new Set<number>();
  /** The blocks that were written since each checkpoint. */
  readonly checkpoints = new Map<string, Set<number>>();
  blocks: number[];

  constructor(isBehind = false) {
    this.blocks = Array.from({ length: BLOCKS }, () => (isBehind ? UNFILLED : 0));
  }

  get isPartial(): boolean {
    return this.blocks.includes(UNFILLED);
  }

  /** As anything sees it that has no backup behind it. */
  read(): Blocks {
    return this.blocks.map((block) => (block === UNFILLED ? 0 : block));
  }

  write(index: number, block: number): void {
    this.blocks[index] = block;
    this.overwritten.add(index);
    for (const changed of this.checkpoints.values()) changed.add(index);
  }

  fillNext(backup: Blocks): void {
    const index = this.blocks.indexOf(UNFILLED);
    if (index >= 0) this.blocks[index] = backup[index] ?? 0;
  }

  /** A copy that is to take its place has its checkpoints too. */
  copy(withCheckpoints: boolean): DiskData {
    const copy = new DiskData();
    copy.blocks = [...this.blocks];
    for (const index of this.overwritten) copy.overwritten.add(index);
    if (withCheckpoints) for (const [tag, changed] of this.checkpoints) copy.checkpoints.set(tag, new Set(changed));
    return copy;
  }
}

/** Files, by their ids. */
export type Folder = Map<string, DiskData>;
