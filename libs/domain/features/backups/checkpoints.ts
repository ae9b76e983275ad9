// A disk keeps track of what is written since its last backup in each store. That backup names the checkpoint, and no
// other is ever asked about, so a checkpoint of a backup that failed or has gone cannot make a wrong one.
import type { Cluster } from '../../cluster';
import { isGood, newestFirst, type StoredBackup } from '../../entities/backup/backup';
import type { VolumeDraft } from '../../entities/volume/volume';

/** What a backup calls it. */
export const diskNameOf = ({ shortName }: VolumeDraft): string => shortName ?? 'volume';

/** The newest good backup that was read from this volume into this store. */
export function lastBackupOf({ backups }: Cluster, volume: VolumeDraft, store: string): StoredBackup | undefined {
  const name = diskNameOf(volume);
  const good = backups.withVolume(volume.id).filter(isGood);
  const [last] = good.filter((each) => each.store === store).sort(newestFirst);
  return last?.stored.disks.some((disk) => disk.volume === volume.id && disk.name === name) ? last : undefined;
}

export const checkpointsOf = (cluster: Cluster, volume: VolumeDraft): string[] =>
  [...cluster.stores.values()].flatMap(({ name }) => lastBackupOf(cluster, volume, name)?.stored.checkpoint ?? []);
