import assert from 'node:assert';
import type { Nic } from '#libs/instance-fields';
import { without } from '../../basics/dictionary';
import { idOf } from '../../basics/entity';
import type { Reason } from '../../basics/reason';
import { isRefused, type Refused, theOne } from '../../basics/refusal';
import { accept, acceptOne, Cluster, type Context, type Decision } from '../../cluster';
import { type TrashedInstance, type TrashEntry, trashStream, trashSummaryOf } from '../../entities/trash/trash';
import { type Volume, volumeChanged, type VolumeDraft } from '../../entities/volume/volume';
import { ROOT_DISK, SERVICE_LABEL } from '../../values/instance-spec';
import { specOfClone } from '../disks/clone';
import { admit } from '../instances/create';
import { stillExists, whatIsTaken, whereFree } from '../instances/import';
import { QuotaBudget } from '../tenancy/quota';
import { VolumeEdits } from '../volumes/edits';
import { busyVolume, checkVolumeName } from '../volumes/find';

export type TrashRef = Readonly<{ project: string; entry: string }>;

export const findTrashEntry = ({ trash }: Cluster, { project, entry }: TrashRef): TrashEntry | Refused =>
  theOne(trash.matching(entry, project), 'trash entry', entry);

/** A drain may be moving what is in it. */
export const busyEntry = (cluster: Cluster, { id }: TrashEntry): Refused | null =>
  cluster.volumes
    .inTrash(id)
    .map((volume) => busyVolume(cluster, volume))
    .find(Boolean) ?? null;

/** Its data gets a new id, so that a log which is restored to before this cannot purge what is in use again. */
const revived = ({ disk, formerly, made }: Volume, id: string): Partial<VolumeDraft> => ({
  trash: null,
  reserved: made,
  disk: id,
  formerly: [...formerly, disk],
});

function restoreVolume(cluster: Cluster, entry: TrashEntry, name: string, { newId }: Context): Decision {
  const [volume] = cluster.volumes.inTrash(entry.id);
  assert(volume, 'an entry has a volume');
  const refusal =
    checkVolumeName(cluster, entry.project, name) ??
    new QuotaBudget(cluster, entry.project).takeDisk(volume.sizeMiB ?? 0);
  return refusal ?? acceptOne(volumeChanged(volume, { ...revived(volume, newId()), name, keep: true }));
}

/** It is the instance that was lost, unless that still exists, as after a revert. Then it is a clone of it. */
function restoreInstance(
  cluster: Cluster,
  entry: TrashEntry,
  kept: TrashedInstance,
  name: string,
  context: Context,
): Decision {
  const { project } = entry;
  const volumes = cluster.volumes.inTrash(entry.id);
  const isClone = stillExists(cluster, kept.identity);
  const labels = without(without(kept.spec.labels, SERVICE_LABEL), 'drover.group');
  const host =
    kept.spec.host &&
    (volumes.find((volume) => volume.host !== null)?.host ?? cluster.hosts.named(kept.spec.host)[0]?.name ?? null);
  const storage = volumes.find(({ shortName }) => shortName === ROOT_DISK)?.pool ?? kept.spec.storage;
  const spec = { ...(isClone ? specOfClone(kept.spec, volumes) : kept.spec), labels, host, storage };
  const wired = spec.nics.map((nic) => (cluster.networks.named(nic.network).length > 0 ? nic : { mac: nic.mac }));
  const nics = wired.map((nic: Partial<Nic>) => (isClone ? { network: nic.network } : whereFree(cluster, nic)));
  const { userData } = entry.secrets;
  const reason: Reason | null = isClone
    ? { code: 'new-identity', isClone, hadUserData: userData !== undefined }
    : whatIsTaken(wired, nics);
  const { hardware, defaultCpu, snapshots } = kept;
  const home = volumes.find(({ made }) => made)?.visited.at(-1) ?? null;
  const beginning = {
    goal: 'stopped',
    reason,
    identity: isClone ? null : kept.identity,
    hardware,
    defaultCpu,
    snapshots,
    home,
  } as const;
  const admitted = admit(
    cluster,
    { project, request: { name, nics, userData: isClone ? undefined : userData } },
    spec,
    beginning,
    context,
  );
  if (!admitted.ok) return admitted;

  const instance = idOf(admitted.subjects[0] ?? '');
  const names = new VolumeEdits(cluster, []);
  const disks = volumes.map((volume) => {
    const shortName = volume.shortName ?? ROOT_DISK;
    return volumeChanged(volume, {
      ...revived(volume, `${instance}-${shortName}`),
      instance,
      name: names.nameFor(project, name, shortName),
    });
  });
  return accept([...admitted.facts, ...disks], admitted.subjects);
}

/** Answers with the instance or the volume. */
export function restoreFromTrash(
  cluster: Cluster,
  command: TrashRef & Readonly<{ name?: string }>,
  context: Context,
): Decision {
  const entry = findTrashEntry(cluster, command);
  if (isRefused(entry)) return entry;
  const { name = entry.name } = command;
  const decision =
    busyEntry(cluster, entry) ??
    (entry.instance
      ? restoreInstance(cluster, entry, entry.instance, name, context)
      : restoreVolume(cluster, entry, name, context));
  if (!decision.ok) return decision;
  const restored = { type: 'trash.restored', stream: trashStream(entry.id), data: trashSummaryOf(entry) } as const;
  return accept([restored, ...decision.facts], decision.subjects);
}
