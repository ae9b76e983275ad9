// Tells what is in a host's pools, for a log that was restored and has to find its disks.
import type { DiskRef, FoundDisk } from '#libs/control';
import { MIB } from '#libs/disk-image';
import type { Disks } from './disks';
import { sizesOf } from './jobs/perform';

export type DiskPage = Readonly<{ disks: DiskRef[]; hasMore: boolean }>;

const PAGE = 2000;

export async function listDisks(disks: Disks, storage: string, after = ''): Promise<DiskPage> {
  await disks.refreshWorking([{ storage }]);
  const rest = (await disks.poolOf({ storage }).list()).filter(({ id }) => id > after);
  rest.sort((a, b) => Number(a.id > b.id) - Number(a.id < b.id));
  return { disks: rest.slice(0, PAGE).map((address) => ({ ...address, storage })), hasMore: rest.length > PAGE };
}

/** Leaves out those that do not exist. */
export async function describeDisks(disks: Disks, refs: readonly DiskRef[]): Promise<FoundDisk[]> {
  await disks.refreshWorking(refs);
  const found: FoundDisk[] = [];
  for (const ref of refs) {
    const disk = disks.diskOf(ref);
    const facts = await disk.describe();
    if (!facts) continue;
    const { bytes, digest, inUse } = facts;
    found.push({ ...ref, sizeMiB: Math.ceil(bytes / MIB), digest, snapshots: sizesOf(await disk.snapshots()), inUse });
  }
  return found;
}
