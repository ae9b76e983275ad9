// What deletes data goes through here, and so through the trash.
import { Cluster, type ClusterFact } from '../../cluster';
import type { InstanceDraft } from '../../entities/instance/events';
import type { Instance } from '../../entities/instance/instance';
import { type TrashEntry, type TrashFact, trashStream, trashSummaryOf } from '../../entities/trash/trash';
import { volumeChanged, type VolumeDraft } from '../../entities/volume/volume';
import { settledHardware } from '../../values/hardware';
import { identityOf } from '../../values/identity';

/** With `purge`, what is deleted skips the trash. */
export type Purging = Readonly<{ purge?: boolean }>;

type Entry = Pick<TrashEntry, 'id' | 'kind' | 'name' | 'project'>;

/** Whether the trash is on, and any host may have written to these. */
export const isWorthKeeping = ({ settings }: Cluster, volumes: readonly VolumeDraft[]): boolean =>
  settings.trashHours > 0 && volumes.some(({ visited }) => visited.length > 0);

/** Of a volume that is deleted: it goes into that entry of the trash, or with none, for good. */
export const discardedInto = (trash: string | null): Partial<VolumeDraft> =>
  trash === null ? { removed: true, instance: null } : { trash, instance: null, reserved: false, movingTo: null };

export function trashAdded(
  { root }: Cluster,
  entry: Entry,
  instance?: InstanceDraft & Pick<Instance, 'secrets'>,
): TrashFact {
  const kept = instance && {
    spec: instance.spec,
    identity: identityOf(instance),
    hardware: settledHardware(instance),
    defaultCpu: instance.defaultCpu,
    snapshots: entry.kind === 'revert' ? [] : instance.snapshots,
  };
  const data = { ...trashSummaryOf(entry), status: { generation: root.generation, instance: kept ?? null } };
  const fact = { type: 'trash.added', stream: trashStream(entry.id), data } as const;
  const userData = instance?.secrets.userData;
  return userData === undefined ? fact : { ...fact, private: { userData } };
}

type Purge = Extract<TrashFact, { type: 'trash.purged' }>['data'];

export const trashPurged = (entry: TrashEntry, why: Pick<Purge, 'cause' | 'pool'>): TrashFact => ({
  type: 'trash.purged',
  stream: trashStream(entry.id),
  data: { ...trashSummaryOf(entry), ...why },
});

/** The entry, and its volumes with it. */
export const purged = (cluster: Cluster, entry: TrashEntry, why: Pick<Purge, 'cause' | 'pool'>): ClusterFact[] => [
  trashPurged(entry, why),
  ...cluster.volumes.inTrash(entry.id).map((volume) => volumeChanged(volume, { removed: true })),
];
