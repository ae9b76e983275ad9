import type { Cluster } from '../cluster';
import { isRefused, refuse, type Refused } from '../decision';
import { differences } from '../differences';
import { disksOf, totalMiB } from '../disk/files';
import { settledHardware } from '../hardware/hardware';
import { editLabels, type LabelEdits, type Merging } from '../labels';
import { Allowance, growthFrom } from '../tenancy/quota';
import { checkForwards, checkSpec, reservedLabel } from './create';
import { roomOf } from './demand';
import { aside, saying } from './events';
import { aboutInstance, busyDisks, wrongState } from './find';
import type { Instance, InstanceStatus } from './instance';
import { type ExtraDisk, forwardsOf, type InstanceRequest, type InstanceSpec, SERVICE_LABEL } from './spec';

/** What a run is started with, and so changes only while there is none. */
const HARDWARE = ['cores', 'memoryMiB', 'diskMiB', 'disks', 'forwards', 'firmware', 'cpu'] as const;

type Changeable = 'priority' | 'ha' | 'autostart' | 'retryBroken' | 'anyCpu' | 'protected' | (typeof HARDWARE)[number];

export type InstanceChanges = Merging &
  Readonly<{ changes: Pick<InstanceRequest, Changeable> & Readonly<{ labels?: LabelEdits | null }> }>;

export const changeInstance = aboutInstance<InstanceChanges>((instance, { changes: asked, merge }, cluster) => {
  const { spec } = instance;
  const disks = checkSpec({ disks: asked.disks }, cluster.settings) ?? growDisks(spec, asked);
  if (isRefused(disks)) return disks;
  const service = spec.labels[SERVICE_LABEL];
  if ((asked.labels?.[SERVICE_LABEL] ?? service) !== service) return reservedLabel();
  const edited = editLabels(spec.labels, asked.labels, { merge });
  if (isRefused(edited)) return edited;
  const labels = { ...edited.labels, ...(service !== undefined && { [SERVICE_LABEL]: service }) };
  const forwards = asked.forwards && forwardsOf(asked.forwards);
  const different = differences(spec, { ...asked, disks, forwards, labels });
  // To ask for the default CPU model again has it chosen anew.
  const choosesCpu = asked.cpu === null && instance.defaultCpu !== null;
  const changes = choosesCpu ? { ...different, cpu: null } : different;
  if (!changes) return [];
  if (instance.goal === 'destroyed') return wrongState(instance, 'change', 'in any earlier state');
  // `ha` needs disks that are shared now, and will still be after a migration.
  const storage = instance.migration?.copyTo === 'local' ? 'local' : spec.storage;
  const refusal =
    (HARDWARE.some((part) => part in changes) ? checkHardware(cluster, instance, { ...spec, ...changes }) : null) ??
    checkSpec({ ...changes, storage }, cluster.settings);
  return refusal ?? [saying(aside('instance.changed', instance, recordAfter(instance, changes)), { spec: changes })];
});

const recordAfter = (instance: Instance, { cpu, disks }: Partial<InstanceSpec>): Partial<InstanceStatus> => ({
  ...(cpu !== undefined && { defaultCpu: null }),
  ...(disks && instance.hardware?.version === 1 && { hardware: settledHardware(instance) }),
});

function checkHardware(cluster: Cluster, instance: Instance, spec: InstanceSpec): Refused | null {
  if (instance.state !== 'stopped')
    return wrongState(instance, 'change its size, disks, forwards, firmware or CPU', 'stopped');
  // A disk never shrinks again, so a slip of the unit must not get through.
  const growthMiB = totalMiB(disksOf({ ...instance, spec })) - totalMiB(disksOf(instance));
  const [home] = cluster.hosts.named(instance.home ?? '');
  const freeMiB = (home && roomOf(cluster, home).diskFreeMiB[spec.storage]) ?? Infinity;
  if (growthMiB > freeMiB) {
    const field = spec.diskMiB === instance.spec.diskMiB ? 'disks' : 'diskMiB';
    return refuse('invalid', `that is ${growthMiB} MiB more, and its storage has ${freeMiB} MiB free`, field);
  }
  return (
    busyDisks(instance) ??
    checkForwards(cluster, spec) ??
    new Allowance(cluster, instance.project).take(growthFrom(instance.spec, spec))
  );
}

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
