// QEMU 11 reads a cluster that lies past the end of a Parallels file as unallocated, so it cannot say that one is missing.
import { readWhole, SECTOR_BYTES, type Source } from './disk';

const HEADER_BYTES = 64;
const ENTRY_BYTES = 4;
const ENTRIES_PER_READ = 1 << 18;

/** How far into the file the clusters that its table names reach. */
export async function parallelsDataEnd(source: Source, virtualBytes: number): Promise<number> {
  const header = await readWhole(source, 0, HEADER_BYTES, 'its header');
  const clusterBytes = header.readUInt32LE(28) * SECTOR_BYTES;
  const entries = Math.min(header.readUInt32LE(32), Math.ceil(virtualBytes / clusterBytes));
  const unitBytes = header.toString('latin1', 0, 16) === 'WithoutFreeSpace' ? SECTOR_BYTES : clusterBytes;
  let end = 0;
  for (let first = 0; first < entries; first += ENTRIES_PER_READ) {
    const count = Math.min(ENTRIES_PER_READ, entries - first);
    const table = await readWhole(source, HEADER_BYTES + first * ENTRY_BYTES, count * ENTRY_BYTES, 'its table');
    for (let index = 0; index < count; index++) {
      const offset = table.readUInt32LE(index * ENTRY_BYTES) * unitBytes;
      const usedBytes = Math.min(clusterBytes, virtualBytes - (first + index) * clusterBytes);
      if (offset > 0) end = Math.max(end, offset + usedBytes);
    }
  }
  return end;
}
