import { differences } from '../../basics/differences';
import { isRefused, refuse, type Refused } from '../../basics/refusal';
import { accept, acceptOne, Cluster, type Context, type Decision } from '../../cluster';
import { type Volume, volumeChanged, volumeCreated, type VolumeDraft } from '../../entities/volume/volume';
import { ROOT_DISK } from '../../values/instance-spec';
import { LOCAL_POOL } from '../../values/stored-file';
import { change } from '../instances/change';
import { checkLength, contentOf, namesOf } from '../instances/create';
import { filesOfJob } from '../jobs/files';
import { QuotaBudget } from '../tenancy/quota';
import { discardedInto, isWorthKeeping, type Purging, trashAdded } from '../volumes/discard';
import { openedOn } from '../volumes/disks';
import { VolumeEdits } from '../volumes/edits';
import { aboutVolume, busyVolume, checkVolumeName, findPool, unlessProtected } from '../volumes/find';
import { leastMiBOf, newVolume } from '../volumes/new-volume';
import { checkRoom } from '../volumes/space';

export type VolumeRequest = Readonly<{
  name: string;
  sizeMiB?: number;
  pool?: string;
  image?: string;
  protected?: boolean;
  count?: number;
}>;

export function createVolumes(
  cluster: Cluster,
  command: Readonly<{ project: string; request: VolumeRequest }>,
  { newId }: Context,
): Decision {
  const { project, request } = command;
  const pool = findPool(cluster, request.pool ?? LOCAL_POOL, 'pool');
  if (isRefused(pool)) return pool;
  const content = contentOf(cluster, project, request, '');
  if (isRefused(content)) return content;
  const names = namesOf(request);
  const { sizeMiB, image = null, digest = null } = content;
  const refusal =
    names.map((name) => checkLength(name) ?? checkVolumeName(cluster, project, name)).find(Boolean) ??
    new QuotaBudget(cluster, project).takeDisk(sizeMiB * names.length) ??
    checkRoom(cluster, { pool: pool.name, host: null }, sizeMiB * (pool.shared ? names.length : 1), 'sizeMiB');
  if (refusal) return refusal;
  const shape = { project, pool: pool.name, sizeMiB, image, digest, keep: true, protected: request.protected ?? false };
  const leastMiB = leastMiBOf(cluster, shape);
  // In a pool that is not shared, its room is reserved when it is known which host needs it.
  const facts = names.map((name) =>
    volumeCreated(newVolume(cluster, { ...shape, id: newId(), name, leastMiB, reserved: pool.shared })),
  );
  return accept(
    facts,
    facts.map(({ stream }) => stream),
  );
}

type VolumeChanges = Readonly<{
  changes: Partial<Pick<VolumeDraft, 'name' | 'keep' | 'protected'> & { sizeMiB: number }>;
}>;

function checkChanges(cluster: Cluster, volume: Volume, { name, keep }: Partial<VolumeDraft>): Refused | null {
  const isRenamed = name !== undefined && name.toLowerCase() !== volume.name.toLowerCase();
  if (keep === false && volume.instance === null)
    return refuse('invalid', 'a volume that no instance has is always kept', 'keep');
  if (keep && volume.shortName === ROOT_DISK)
    return refuse('invalid', 'a root disk goes with its instance. Copy it to keep it', 'keep');
  return isRenamed ? checkVolumeName(cluster, volume.project, name) : null;
}

/** An attached volume grows as a change to its instance, whose fields the caller never named. */
function asAboutSize(refused: Refused): Refused {
  const { code, detail, field } = refused.refusal;
  if (field !== 'disks' && field !== 'diskMiB') return refused;
  return refuse(code, detail.slice(`${field}: `.length), 'sizeMiB');
}

export const changeVolume = aboutVolume<VolumeChanges>((volume, command, cluster, context) => {
  const { sizeMiB, ...others } = differences<VolumeDraft>(volume, command.changes) ?? {};
  const refusal = checkChanges(cluster, volume, others);
  if (refusal) return refusal;
  if (!sizeMiB) return Object.keys(others).length > 0 ? [volumeChanged(volume, others)] : [];
  if (sizeMiB < volume.leastMiB) return refuse('invalid', `cannot shrink from ${volume.leastMiB} MiB`, 'sizeMiB');
  const instance = cluster.instances.get(volume.instance ?? '');
  if (instance) {
    const changes =
      volume.shortName === ROOT_DISK ? { diskMiB: sizeMiB } : { disks: [{ name: volume.shortName ?? '', sizeMiB }] };
    const resized = change(instance, { changes }, cluster, context, { ...volume, ...others });
    if (isRefused(resized)) return asAboutSize(resized);
    const edits = new VolumeEdits(cluster, resized);
    edits.change(volume, others);
    return [...resized, ...edits.facts];
  }
  const moreMiB = sizeMiB - (volume.sizeMiB ?? 0);
  return (
    busyVolume(cluster, volume) ??
    new QuotaBudget(cluster, volume.project).takeDisk(moreMiB) ??
    checkRoom(cluster, volume, volume.reserved ? moreMiB : sizeMiB, 'sizeMiB') ?? [
      volumeChanged(volume, { ...others, sizeMiB }),
    ]
  );
});

export const destroyVolume = aboutVolume<Purging>((volume, { purge = false }, cluster, { newId }) => {
  const { name, project } = volume;
  const owner = cluster.instances.get(volume.instance ?? '');
  if (owner) return refuse('in-use', `${name} is attached to ${owner.spec.name}. Detach it first`);
  const refusal = unlessProtected(volume, 'destroy') ?? busyVolume(cluster, volume);
  if (refusal) return refusal;
  if (purge || !isWorthKeeping(cluster, [volume])) return [volumeChanged(volume, discardedInto(null))];
  const id = newId();
  return [trashAdded(cluster, { id, kind: 'volume', name, project }), volumeChanged(volume, discardedInto(id))];
});

/** A disk that a host has found, and no entity owns. */
type FoundDisk = Pick<VolumeDraft, 'disk' | 'pool' | 'digest'> &
  Readonly<{ host: string; namespace?: string; sizeMiB: number }>;

/** Says of a disk's id whether a volume has it, a job or a migration may be making it, or it is being deleted. */
export function ownershipIn(cluster: Cluster): (disk: string) => boolean {
  const passing = [
    ...cluster.jobs.running.flatMap((job) => filesOfJob(cluster, job).map(({ id }) => id)),
    ...[...cluster.instances.values()].flatMap(({ remnants }) =>
      remnants.flatMap(({ files }) => files.map(({ id }) => id)),
    ),
    ...[...cluster.hosts.values()].flatMap(({ purge }) => purge),
  ];
  const ids = new Set(passing.map((id) => id.slice(id.lastIndexOf('/') + 1)));
  return (disk) => ids.has(disk) || cluster.volumes.withDisk(disk) !== undefined;
}

export function adoptVolume(
  cluster: Cluster,
  command: Readonly<{ project: string; name: string; found: FoundDisk }>,
  { newId }: Context,
): Decision {
  const { project, name, found } = command;
  const { disk, pool, digest, host, sizeMiB, namespace } = found;
  if (ownershipIn(cluster)(disk)) return refuse('conflict', `${disk} has an owner, or is being deleted`, 'disk');
  const refusal = checkVolumeName(cluster, project, name) ?? new QuotaBudget(cluster, project).takeDisk(sizeMiB);
  if (refusal) return refusal;
  const image = [...cluster.images.values()].find((each) => each.digest === digest)?.name ?? null;
  const draft = newVolume(cluster, {
    id: newId(),
    name,
    project,
    pool,
    sizeMiB,
    image,
    digest,
    disk,
    keep: true,
    ...(namespace && { namespace }),
  });
  return acceptOne(volumeCreated({ ...draft, ...openedOn(cluster, draft, host), made: true, layered: true }));
}
