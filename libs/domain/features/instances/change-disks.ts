// Nothing here can lose data: a disk that is not named stays, and none gets smaller than what a host may have made.
import { refuse, type Refused } from '../../basics/refusal';
import type { Cluster } from '../../cluster';
import { disksOf, totalMiB } from '../../entities/instance/files';
import type { DiskSizes, Instance } from '../../entities/instance/instance';
import type { InstanceRequest, InstanceSpec } from '../../values/instance-spec';
import { roomOf } from '../placement/demand';

export type DiskChanges = Pick<InstanceRequest, 'diskMiB' | 'disks'> & Readonly<{ removeDisks?: readonly string[] }>;

/** No host has been asked to make anything for it. */
export const isNeverPlaced = ({ visited, home, madeDisks, inherited }: Instance): boolean =>
  visited.length === 0 && home === null && madeDisks === 0 && inherited === null;

/** The disks that may exist. Before a first placement, those are its image and what was imported. */
export function builtDisksOf({ images }: Cluster, instance: Instance): DiskSizes {
  const { builtDisks, madeDisks, spec } = instance;
  // A restored log may have lost the placement that made more.
  const built = builtDisks && madeDisks <= 1 + builtDisks.disks.length ? builtDisks : spec;
  if (!isNeverPlaced(instance)) return built;
  const disks = built.disks.filter(({ digest }) => digest !== undefined);
  if (spec.image === null) return { diskMiB: spec.imageDigest === null ? null : built.diskMiB, disks };
  const image = [...images.values()].find(({ digest }) => digest === spec.imageDigest);
  return { diskMiB: image?.virtualMiB ?? spec.diskMiB, disks };
}

export function resizeDisks(spec: InstanceSpec, built: DiskSizes, asked: DiskChanges): DiskSizes | Refused {
  const { diskMiB = spec.diskMiB, disks = [], removeDisks = [] } = asked;
  if ((diskMiB ?? 0) < (built.diskMiB ?? 0))
    return refuse('invalid', `cannot shrink from ${built.diskMiB ?? 0} MiB`, 'diskMiB');
  const least = new Map(built.disks.map(({ name, sizeMiB }) => [name, sizeMiB]));
  const all = new Map(spec.disks.map((disk) => [disk.name, disk]));
  for (const name of removeDisks) {
    if (least.has(name)) return refuse('invalid', `${name} has been made, and may hold data`, 'removeDisks');
    if (!all.delete(name)) return refuse('not-found', `${spec.name} has no extra disk "${name}"`, 'removeDisks');
  }
  for (const { name, sizeMiB } of disks) {
    const leastMiB = least.get(name) ?? 0;
    if (sizeMiB < leastMiB) return refuse('invalid', `${name} cannot shrink from ${leastMiB} MiB`, 'disks');
    all.set(name, { ...all.get(name), name, sizeMiB });
  }
  return { diskMiB, disks: [...all.values()] };
}

/** A disk that has been made never shrinks again, so a slip of the unit must not get through. */
export function checkGrowth(cluster: Cluster, instance: Instance, spec: InstanceSpec): Refused | null {
  const growthMiB = totalMiB(disksOf({ ...instance, spec })) - totalMiB(disksOf(instance));
  const [home] = cluster.hosts.named(instance.home ?? '');
  const freeMiB = (home && roomOf(cluster, home).diskFreeMiB[spec.storage]) ?? Infinity;
  if (growthMiB <= freeMiB) return null;
  const field = spec.diskMiB === instance.spec.diskMiB ? 'disks' : 'diskMiB';
  return refuse('invalid', `that is ${growthMiB} MiB more, and its storage has ${freeMiB} MiB free`, field);
}
