// The two ways to reach the snapshots of a set of disks: through the QEMU that has them open, or through their pools.
import type { LiveGuest } from '../live-guest';
import type { Disk } from '../pools';

export interface SnapshotStore {
  readonly disks: readonly Disk[];
  has(disk: Disk, tag: string): Promise<boolean>;
  /** If it fails, some of the disks may have the tag. */
  takeAll(tag: string): Promise<void>;
  delete(disk: Disk, tag: string): Promise<void>;
}

export const snapshotStoreOf = (disks: readonly Disk[], guest?: LiveGuest, signal?: AbortSignal): SnapshotStore => ({
  disks,
  has: async (disk, tag) => (await disk.snapshots(guest)).some((snapshot) => snapshot.tag === tag),
  takeAll: async (tag) => {
    if (guest) return takeLive(disks, tag, guest);
    for (const disk of disks) await disk.takeSnapshot(tag, signal);
  },
  delete: (disk, tag) => disk.deleteSnapshot(tag, guest),
});

async function takeLive(disks: readonly Disk[], tag: string, guest: LiveGuest): Promise<void> {
  const actions: object[] = [];
  for (const disk of disks) actions.push(...(await disk.stageSnapshot(tag, guest)));
  await guest.frozen(() => guest.qmp('transaction', { actions }));
}
