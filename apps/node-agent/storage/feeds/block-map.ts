// A small qcow2 file that says which blocks of a backup hold data. It has none itself: its clusters point into an
// external data file, which is the worker's NBD export. The format is that of QEMU's docs/interop/qcow2.txt.
//
// It lies between a disk and that export because `block-stream` takes every byte of an NBD node for allocated. It would
// fetch each hole, half a MiB at a time, and mark it in the disk. Through the map, holes never reach the network.
import { open } from 'node:fs/promises';
import { BLOCK_BYTES } from '#libs/control';
import { COPIED, headerOf } from '../pools/dir/qcow2-writer';

/** `blocks` has a bit for each block, lowest first, which is set if it holds data. */
export type BlockMap = Readonly<{ bytes: number; blocks: Buffer }>;

const ENTRY_BYTES = 8;
const TABLE_ENTRIES = BLOCK_BYTES / ENTRY_BYTES;
const EXTERNAL_DATA_FILE = 1n << 2n;

/** QEMU wants a table of reference counts, but reads none for a file that it never writes to. So it is left empty. */
const COUNTS_AT = BLOCK_BYTES;
const L1_AT = 2 * BLOCK_BYTES;

/** Gives nothing for a table without data. A cluster lies in the data file just where it lies in the disk. */
function tableOf({ blocks }: BlockMap, index: number): Buffer | undefined {
  const first = index * TABLE_ENTRIES;
  const bits = blocks.subarray(first / 8, (first + TABLE_ENTRIES) / 8);
  if (bits.every((byte) => byte === 0)) return undefined;
  const table = Buffer.alloc(BLOCK_BYTES);
  for (let entry = 0; entry < 8 * bits.length; entry++) {
    if (bits.readUInt8(entry >> 3) & (1 << (entry & 7)))
      table.writeBigUInt64BE(COPIED | BigInt((first + entry) * BLOCK_BYTES), entry * ENTRY_BYTES);
  }
  return table;
}

/** It is not synced, since only the QEMU that is about to start reads it. */
export async function writeBlockMap(path: string, map: BlockMap): Promise<void> {
  const tables = Math.ceil(map.bytes / BLOCK_BYTES / TABLE_ENTRIES);
  const l1 = Buffer.alloc(tables * ENTRY_BYTES);
  const file = await open(path, 'w', 0o600);
  const put = async (bytes: Buffer, at: number): Promise<void> => {
    const { bytesWritten } = await file.write(bytes, 0, bytes.length, at);
    if (bytesWritten < bytes.length) await put(bytes.subarray(bytesWritten), at + bytesWritten);
  };
  try {
    let end = L1_AT + BLOCK_BYTES;
    for (let index = 0; index < tables; index++) {
      const table = tableOf(map, index);
      if (!table) continue;
      l1.writeBigUInt64BE(COPIED | BigInt(end), index * ENTRY_BYTES);
      await put(table, end);
      end += BLOCK_BYTES;
    }
    await put(l1, L1_AT);
    const layout = { clusterBytes: BLOCK_BYTES, tables, l1At: L1_AT, countsAt: COUNTS_AT, countClusters: 1 };
    await put(headerOf({ ...layout, bytes: map.bytes, features: EXTERNAL_DATA_FILE }), 0);
    await file.truncate(end);
  } finally {
    await file.close();
  }
}
