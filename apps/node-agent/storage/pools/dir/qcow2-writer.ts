// Writes a new qcow2 file from front to back, out of the clusters of another. Every cluster is used exactly once, so all
// its counts of references are 1.
import { files } from '../../../system/files';
import type { Range } from '../../../system/files/data';
import { CLUSTER_BYTES, TABLE_ENTRIES, tablesFor, UNALLOCATED, ZEROS } from './qcow2-tables';

/** Marks a cluster that has one reference. */
export const COPIED = 1n << 63n;
const COUNTS_IN_BLOCK = CLUSTER_BYTES / 2;
const CLUSTERS_AT_ONCE = 256;

const clustersFor = (bytes: number): number => Math.ceil(bytes / CLUSTER_BYTES);

/** The blocks of counts, and the table of those blocks, have to count themselves. */
function countingRoom(used: number): { blocks: number; table: number } {
  for (let blocks = 1; ; blocks++) {
    const table = clustersFor(8 * blocks);
    if (blocks * COUNTS_IN_BLOCK >= used + blocks + table) return { blocks, table };
  }
}

/** `tables` is the length of the L1 table, and `features` are the incompatible ones. */
type Layout = Readonly<
  Record<'bytes' | 'clusterBytes' | 'tables' | 'l1At' | 'countsAt' | 'countClusters', number> & { features?: bigint }
>;

export function headerOf(layout: Layout): Buffer {
  const header = Buffer.alloc(104);
  header.write('QFI\xfb', 'latin1');
  header.writeUInt32BE(3, 4); // The version.
  header.writeUInt32BE(Math.log2(layout.clusterBytes), 20);
  header.writeBigUInt64BE(BigInt(layout.bytes), 24);
  header.writeUInt32BE(layout.tables, 36);
  header.writeBigUInt64BE(BigInt(layout.l1At), 40);
  header.writeBigUInt64BE(BigInt(layout.countsAt), 48);
  header.writeUInt32BE(layout.countClusters, 56);
  header.writeBigUInt64BE(layout.features ?? 0n, 72);
  header.writeUInt32BE(4, 96); // A count has 2 ** 4 bits.
  header.writeUInt32BE(header.length, 100);
  return header;
}

export class Qcow2Writer {
  private readonly l1 = Buffer.alloc(Math.max(1, clustersFor(8 * tablesFor(this.bytes))) * CLUSTER_BYTES);
  private end = CLUSTER_BYTES + this.l1.length;

  /** `path` is an empty file, and `bytes` the size of the disk. */
  constructor(
    private readonly path: string,
    private readonly bytes: number,
    private readonly source: string,
    private readonly onCopied: (bytes: number) => void,
  ) {}

  /** The entries are as `readTable` gives them for the source. */
  async addTable(index: number, entries: Float64Array): Promise<void> {
    if (entries.every((entry) => entry === UNALLOCATED)) return;
    const table = Buffer.alloc(CLUSTER_BYTES);
    for (let first = 0; first < TABLE_ENTRIES; first += CLUSTERS_AT_ONCE) {
      const ranges: Range[] = [];
      for (const [offset, from] of entries.subarray(first, first + CLUSTERS_AT_ONCE).entries()) {
        if (from === UNALLOCATED) continue;
        if (from !== ZEROS) ranges.push({ from, to: this.end, bytes: CLUSTER_BYTES });
        table.writeBigUInt64BE(from === ZEROS ? 1n : COPIED | BigInt(this.take(1)), 8 * (first + offset));
      }
      if (ranges.length > 0) await files.copyRanges(this.path, this.source, ranges);
      this.onCopied(ranges.length * CLUSTER_BYTES);
    }
    this.l1.writeBigUInt64BE(COPIED | BigInt(this.end), 8 * index);
    await files.writeAt(this.path, this.take(1), table);
  }

  async finish(): Promise<void> {
    const room = countingRoom(this.end / CLUSTER_BYTES);
    const [blocksAt, tableAt] = [this.take(room.blocks), this.take(room.table)];
    const table = Buffer.alloc(room.table * CLUSTER_BYTES);
    for (let block = 0; block < room.blocks; block++) {
      const counted = Math.min(COUNTS_IN_BLOCK, this.end / CLUSTER_BYTES - block * COUNTS_IN_BLOCK);
      const place = blocksAt + block * CLUSTER_BYTES;
      await files.writeAt(this.path, place, Buffer.alloc(CLUSTER_BYTES).fill(Buffer.of(0, 1), 0, 2 * counted));
      table.writeBigUInt64BE(BigInt(place), 8 * block);
    }
    await files.writeAt(this.path, tableAt, table);
    await files.writeAt(this.path, CLUSTER_BYTES, this.l1);
    const layout = {
      bytes: this.bytes,
      clusterBytes: CLUSTER_BYTES,
      tables: tablesFor(this.bytes),
      l1At: CLUSTER_BYTES,
    };
    await files.writeAt(this.path, 0, headerOf({ ...layout, countsAt: tableAt, countClusters: room.table }));
    await files.sync(this.path);
  }

  private take(clusters: number): number {
    const place = this.end;
    this.end += clusters * CLUSTER_BYTES;
    return place;
  }
}
