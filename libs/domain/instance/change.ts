import { isRefused, refuse, type Refused } from '../decision';
import { differences } from '../differences';
import { checkSpec } from './create';
import { aside, saying } from './events';
import { aboutInstance, busyDisks, wrongState } from './find';
import type { ExtraDisk, InstanceSpec } from './spec';

const SIZES = ['cores', 'memoryMiB', 'diskMiB', 'disks'] as const;

type Changeable = 'labels' | 'priority' | 'ha' | 'autostart' | 'retryBroken' | 'protected' | (typeof SIZES)[number];

export type InstanceChanges = Readonly<{ changes: Partial<Pick<InstanceSpec, Changeable>> }>;

export const changeInstance = aboutInstance<InstanceChanges>((instance, command, { settings }) => {
  const { spec } = instance;
  const asked = command.changes;
  const disks = checkSpec({ disks: asked.disks }, settings) ?? growDisks(spec, asked);
  if (isRefused(disks)) return disks;
  const changes = differences(spec, { ...asked, disks });
  if (!changes) return [];
  if (instance.goal === 'destroyed') return wrongState(instance, 'change', 'in any earlier state');
  const resized = SIZES.some((size) => size in changes);
  if (resized && instance.state !== 'stopped') return wrongState(instance, 'be resized', 'stopped');
  // `ha` needs disks that are shared now, and will still be after a migration.
  const storage = instance.migration?.copyTo === 'local' ? 'local' : spec.storage;
  const refusal = (resized ? busyDisks(instance) : null) ?? checkSpec({ ...changes, storage }, settings);
  return refusal ?? [saying(aside('instance.changed', instance), { spec: changes })];
});

/** Nothing here can lose data: a disk that is not named stays, and none shrinks. */
function growDisks(
  spec: InstanceSpec,
  { diskMiB, disks = [] }: InstanceChanges['changes'],
): readonly ExtraDisk[] | Refused {
  if (diskMiB && diskMiB < (spec.diskMiB ?? 0))
    return refuse('invalid', `cannot shrink from ${spec.diskMiB ?? 0} MiB`, 'diskMiB');
  const all = new Map(spec.disks.map((disk) => [disk.name, disk]));
  for (const { name, sizeMiB } of disks) {
    const disk = all.get(name);
    if (disk && sizeMiB < disk.sizeMiB)
      return refuse('invalid', `${name} cannot shrink from ${disk.sizeMiB} MiB`, 'disks');
    all.set(name, { ...disk, name, sizeMiB });
  }
  return [...all.values()];
}
