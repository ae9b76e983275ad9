// QEMU reads what is missing from a short file as zeros. So only a walk of its tables shows that a disk is whole.
import { absurdTables, MIB, readWhole, requireBytes, type Source } from './disk';

export type Table = Readonly<{ offset: number; entries: number; entryBytes: number }>;

/** Says how far into the file the data of the entry at `at` reaches, or gives 0 if it has none. */
type EndOfEntry = (bytes: Buffer, at: number, index: number) => number;

/** A disk of the largest size has 128 MiB of entries for blocks of 1 MiB. */
const MAX_TABLE_BYTES = 256 * MIB;
const MAX_DIRECTORY_BYTES = 32 * MIB;

export async function requireData(
  source: Source,
  { offset, entries, entryBytes }: Table,
  endOf: EndOfEntry,
): Promise<void> {
  const tableBytes = entries * entryBytes;
  if (!(tableBytes <= MAX_TABLE_BYTES)) throw absurdTables();
  let end = 0;
  for (let start = 0; start < tableBytes; start += MIB) {
    const bytes = await readWhole(source, offset + start, Math.min(MIB, tableBytes - start), 'its table');
    for (let at = 0; at < bytes.length; at += entryBytes)
      end = Math.max(end, endOf(bytes, at, (start + at) / entryBytes));
  }
  requireBytes(source, end, 'its data');
}

/** The same for a directory of tables, where all entries have 8 bytes. `index` counts across the tables. */
export async function requireDataBelow(
  source: Source,
  directory: Readonly<{
    offset: number;
    entries: number;
    tableEntries: number;
    offsetAt(bytes: Buffer, at: number): number;
  }>,
  endOf: EndOfEntry,
): Promise<void> {
  const entries = directory.tableEntries;
  if (!(8 * directory.entries <= MAX_DIRECTORY_BYTES)) throw absurdTables();
  const bytes = await readWhole(source, directory.offset, 8 * directory.entries, 'its table');
  let walkedBytes = 0;
  for (let row = 0; row < directory.entries; row++) {
    const offset = directory.offsetAt(bytes, 8 * row);
    if (offset === 0) continue;
    await requireData(source, { offset, entries, entryBytes: 8 }, (table, at, index) =>
      endOf(table, at, row * entries + index),
    );
    if ((walkedBytes += 8 * entries) > source.sizeBytes) throw absurdTables();
  }
}

/** The last block of a disk may be stored short. */
export const usedOfBlock = (virtualBytes: number, blockBytes: number, index: number): number =>
  Math.max(0, Math.min(blockBytes, virtualBytes - index * blockBytes));
