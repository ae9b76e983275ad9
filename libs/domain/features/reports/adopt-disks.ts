// The volumes of an adopted guest are where its host says, whatever the log had.
import { Cluster, type ClusterFact, type Context } from '../../cluster';
import type { Host } from '../../entities/host/host';
import type { InstanceDraft } from '../../entities/instance/events';
import { ROOT_DISK } from '../../values/instance-spec';
import { trashPurged } from '../volumes/discard';
import { knowsVolumes, wantedDisksOf } from '../volumes/disks';
import { VolumeEdits } from '../volumes/edits';
import { newDisk } from '../volumes/new-volume';

export type ToldDisk = Readonly<{
  id: string;
  name: string;
  storage: string;
  namespace?: string;
  formerly?: readonly string[];
  volume?: Readonly<{ id: string; name: string; keep: boolean }>;
}>;

/** An agent of 0.1.0 tells only what the ids of the root disk and of the others start with. */
export type ToldDisks = Partial<Readonly<{ stored: readonly ToldDisk[]; volume: string; extraVolume: string }>>;

function toldOf(
  { stored, volume, extraVolume = volume }: ToldDisks,
  name: string,
  storage: string,
): ToldDisk | undefined {
  const prefix = name === ROOT_DISK ? volume : extraVolume;
  return (
    stored?.find((disk) => disk.name === name) ??
    (prefix === undefined ? undefined : { id: `${prefix}-${name}`, name, storage })
  );
}

export function adoptDisks(
  cluster: Cluster,
  host: Host,
  instance: InstanceDraft,
  guest: ToldDisks,
  { newId }: Context,
): ClusterFact[] {
  const { volumes, pools } = cluster;
  const { id, project, spec } = instance;
  const edits = new VolumeEdits(cluster, []);
  const emptied = new Set<string>();
  for (const wanted of wantedDisksOf(spec)) {
    const { name, sizeMiB } = wanted;
    const own = volumes.of(id).find(({ shortName }) => shortName === name);
    const told = toldOf(guest, name, spec.storage);
    const named = told && [told.id, ...(told.formerly ?? [])].map((disk) => volumes.withDisk(disk)).find(Boolean);
    const other = named ?? volumes.get(told?.volume?.id ?? '');
    // Except after a restore, a host's word takes no volume from anybody else.
    const isTrusted = told && (host.awaited || !other || other === own);
    const volume =
      (isTrusted && other) ||
      own ||
      newDisk(
        cluster,
        instance,
        wanted,
        newId(),
        told?.volume?.keep && isTrusted && volumes.named(told.volume.name, project).length === 0
          ? told.volume.name
          : edits.nameFor(project, spec.name, name),
      );
    if (own && own !== volume) edits.change(own, { instance: null, keep: true });
    if (volume.trash !== null) emptied.add(volume.trash);
    const place = isTrusted && {
      ...{
        disk: told.id,
        pool: told.storage,
        namespace: told.namespace ?? volume.namespace,
        keep: told.volume?.keep ?? volume.keep,
      },
      host: pools.isShared(told.storage) ? null : host.name,
      ...(told.id !== volume.disk && { visited: [] }),
    };
    // The lost events may have taken snapshots.
    const layered = volume.layered || (host.awaited && knowsVolumes(host));
    edits.change(volume, {
      instance: id,
      shortName: name,
      project,
      trash: null,
      movingTo: null,
      sizeMiB,
      layered,
      ...place,
    });
  }
  // What was restored from the trash in the lost events is no longer there. Nothing of it is deleted.
  const entries = [...emptied].flatMap((entry) => cluster.trash.get(entry) ?? []);
  for (const rest of entries.flatMap((entry) => volumes.inTrash(entry.id)))
    if (edits.get(rest.id)?.trash !== null) edits.change(rest, { removed: true });
  return [...entries.map((entry) => trashPurged(entry, { cause: 'in-use' })), ...edits.facts];
}
