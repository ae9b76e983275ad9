// A disk that is not named stays, and none gets smaller than what a host may have made. One that is removed goes to the
// trash, or with `keep` is only detached.
import { isSame } from '../../basics/differences';
import { isRefused, refuse, type Refused, refuseFor } from '../../basics/refusal';
import type { Cluster, ClusterFact, Context } from '../../cluster';
import type { DiskSizes, Instance } from '../../entities/instance/instance';
import type { Volume } from '../../entities/volume/volume';
import { growthFrom } from '../../values/amounts';
import { type InstanceRequest, type InstanceSpec, ROOT_DISK } from '../../values/instance-spec';
import { beginJob } from '../jobs/begin';
import { workerFor } from '../jobs/worker';
import { QuotaBudget } from '../tenancy/quota';
import { checkLeavable, type Disk, diskHostOf, disksOf, knowsVolumes, wantedDisksOf } from '../volumes/disks';
import { unlessProtected } from '../volumes/find';
import { leastMiBOf } from '../volumes/new-volume';
import { mostRoomIn, needsOfPools } from '../volumes/space';
import { contentOf } from './create';
import { busyDisks } from './find';

export type DiskChanges = Pick<InstanceRequest, 'diskMiB' | 'disks'> & Readonly<{ removeDisks?: readonly string[] }>;

function checkRemoval(cluster: Cluster, instance: Instance, name: string): Refused | null {
  const volume = disksOf(cluster, instance).find(({ shortName }) => shortName === name);
  if (!volume || volume.visited.length === 0) return null;
  if (instance.spec.protected && !volume.keep)
    return refuseFor('conflict', { code: 'protected', instance: instance.spec.name, action: 'remove a disk from' });
  return (volume.keep ? null : unlessProtected(volume, 'destroy')) ?? checkLeavable(instance, volume);
}

/** `spec` has any new image, which decides the least size of a root disk that no host has been asked to make. */
export function resizeDisks(
  cluster: Cluster,
  instance: Instance,
  spec: InstanceSpec,
  asked: DiskChanges,
): DiskSizes | Refused {
  const { diskMiB = spec.diskMiB, disks = [], removeDisks = [] } = asked;
  const least = new Map(disksOf(cluster, instance).map(({ shortName, leastMiB }) => [shortName, leastMiB]));
  if (spec.imageDigest !== instance.spec.imageDigest)
    least.set(ROOT_DISK, leastMiBOf(cluster, { digest: spec.imageDigest, sizeMiB: spec.diskMiB }));
  const rootMiB = least.get(ROOT_DISK) ?? 0;
  if ((diskMiB ?? 0) < rootMiB) return refuse('invalid', `cannot shrink from ${rootMiB} MiB`, 'diskMiB');

  const all = new Map(spec.disks.map((disk) => [disk.name, disk]));
  for (const name of removeDisks) {
    if (!all.delete(name)) return refuse('not-found', `${spec.name} has no extra disk "${name}"`, 'removeDisks');
    if (disks.some((disk) => disk.name === name)) return refuse('invalid', `${name} is also in disks`, 'removeDisks');
    const refusal = checkRemoval(cluster, instance, name);
    if (refusal) return refusal;
  }
  for (const [index, { name, ...wanted }] of disks.entries()) {
    const own = all.get(name);
    if (own && wanted.image !== undefined && wanted.image !== own.image)
      return refuse('invalid', `${name} is there already, and keeps what it holds`, `disks[${index}].image`);
    const content = own
      ? { ...own, sizeMiB: wanted.sizeMiB ?? own.sizeMiB }
      : contentOf(cluster, instance.project, wanted, `disks[${index}].`);
    if (isRefused(content)) return content;
    const leastMiB = least.get(name) ?? 0;
    if (content.sizeMiB < leastMiB) return refuse('invalid', `${name} cannot shrink from ${leastMiB} MiB`, 'disks');
    all.set(name, { name, ...content });
  }
  return { diskMiB, disks: [...all.values()] };
}

/** A disk that has been made never shrinks again, so a slip of the unit must not get through. */
export function checkGrowth(cluster: Cluster, instance: Instance, spec: InstanceSpec): Refused | null {
  const volumes = disksOf(cluster, instance);
  const growth = wantedDisksOf(spec).flatMap(({ name, sizeMiB }) => {
    const volume = volumes.find(({ shortName }) => shortName === name);
    // Its first placement asks for whatever is not reserved by then.
    if (instance.home === null && !volume?.reserved) return [];
    return { pool: volume?.pool ?? spec.storage, sizeMiB: (sizeMiB ?? 0) - (volume?.sizeMiB ?? 0) };
  });
  const host = instance.run?.host ?? diskHostOf(cluster, instance) ?? instance.home;
  for (const { storage, sizeMiB } of needsOfPools(growth)) {
    const freeMiB = mostRoomIn(cluster, storage, host);
    const field = spec.diskMiB === instance.spec.diskMiB ? 'disks' : 'diskMiB';
    if (sizeMiB > freeMiB)
      return refuse('invalid', `that is ${sizeMiB} MiB more, and its storage has ${freeMiB} MiB free`, field);
  }
  return null;
}

/** The volumes that these sizes make larger, if they do nothing else, and its host can do that while it runs. */
export function liveGrowthOf(
  cluster: Cluster,
  instance: Instance,
  spec: InstanceSpec,
): Readonly<{ volume: Disk; sizeMiB: number }>[] {
  const [host] = cluster.hosts.named(instance.run?.host ?? '');
  const [volumes, wanted] = [disksOf(cluster, instance), wantedDisksOf(spec)];
  const isLive = instance.state === 'running' || instance.state === 'paused';
  if (
    !isLive ||
    !host ||
    !knowsVolumes(host) ||
    !isSame(
      volumes.map(({ shortName }) => shortName),
      wanted.map(({ name }) => name),
    )
  )
    return [];
  return volumes.flatMap((volume, index) => {
    const sizeMiB = wanted[index]?.sizeMiB ?? 0;
    return sizeMiB > (volume.sizeMiB ?? 0) ? { volume, sizeMiB } : [];
  });
}

/** Its request takes the new sizes when the job is done, so that a migration builds the disks as they are. */
export function beginGrowth(
  cluster: Cluster,
  instance: Instance,
  spec: InstanceSpec,
  { newId }: Context,
  about?: Volume,
): ClusterFact[] | Refused {
  const growth = liveGrowthOf(cluster, instance, spec);
  const { project } = instance;
  const volumes = growth.map(({ volume }) => volume);
  const host =
    checkGrowth(cluster, instance, spec) ??
    busyDisks(cluster, instance) ??
    new QuotaBudget(cluster, project).take(growthFrom(instance.spec, spec)) ??
    workerFor(cluster, { project, name: spec.name, volumes, instance });
  if (isRefused(host)) return host;
  const details = { sizesMiB: growth.map(({ sizeMiB }) => sizeMiB) };
  return beginJob(cluster, { id: newId(), kind: 'grow', host, volumes, instance, about, details });
}
