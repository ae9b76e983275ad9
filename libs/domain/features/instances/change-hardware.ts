// A change of what the guest sees. Its spec takes it at once. A run or saved memory goes on with what it has, which is put
// on record, until its host applies the change or it next boots.
import { type InstanceSpec, MACHINE_FIELDS } from '#libs/instance-fields';
import type { Refused } from '../../basics/refusal';
import type { Cluster } from '../../cluster';
import { appliedBeside, appliedSpecOf, heldSpecOf } from '../../entities/instance/applied';
import type { Instance, InstanceStatus, Run } from '../../entities/instance/instance';
import { growthFrom } from '../../values/amounts';
import { type Hardware, settledHardware } from '../../values/hardware';
import { placeNics } from '../../values/nic-places';
import { checkRoomToGrow } from '../live/room';
import { isOnUserNetwork } from '../networks/manage';
import { QuotaBudget } from '../tenancy/quota';
import { checkGrowth } from './change-disks';
import { checkForwards } from './create';
import { busyDisks, wrongState } from './find';

type Changes = Partial<InstanceSpec>;

const isOfMachine = (changes: Changes): boolean => MACHINE_FIELDS.some((field) => field in changes);

/** A limit that it was given goes up with the size that it limits. */
export function raisedLimits(
  spec: InstanceSpec,
  asked: Pick<Changes, 'cores' | 'memoryMiB' | 'maxCores' | 'maxMemoryMiB'>,
): Changes {
  const { cores = 0, memoryMiB = 0, maxCores, maxMemoryMiB } = asked;
  return {
    ...(maxCores === undefined && cores > (spec.maxCores ?? Infinity) && { maxCores: cores }),
    ...(maxMemoryMiB === undefined && memoryMiB > (spec.maxMemoryMiB ?? Infinity) && { maxMemoryMiB: memoryMiB }),
  };
}

/** Its run, if asking for these fields gives a change that has failed another try. */
export function retriedRun({ run }: Instance, asked: Changes): Run | null {
  const failures = Object.entries(run?.failedChanges ?? {});
  const kept = failures.filter(([field]) => Reflect.get(asked, field) === undefined);
  return run && kept.length < failures.length ? { ...run, failedChanges: Object.fromEntries(kept) } : null;
}

/** Version 1 has its devices in order, so the record must say what it had before they change. */
function settledForChange(cluster: Cluster, instance: Instance, { disks, nics }: Changes): Hardware | null {
  const hardware = disks || nics ? settledHardware(instance) : null;
  if (hardware?.version !== 1) return null;
  if (!nics || hardware.nics) return hardware;
  return { ...hardware, nics: placeNics(instance.spec.nics, [], (nic) => isOnUserNetwork(cluster, nic)) };
}

export function hardwareAfter(cluster: Cluster, instance: Instance, changes: Changes): Partial<InstanceStatus> {
  const { spec, run, memory } = instance;
  const hardware = settledForChange(cluster, instance, changes);
  const isPending = (run ?? memory) !== null && isOfMachine(changes);
  return {
    ...(hardware && { hardware }),
    ...(isPending && { applied: appliedBeside({ ...spec, ...changes }, appliedSpecOf(instance)) }),
  };
}

/** Volumes are what they are asked to be, so none can be pending. */
function checkDisks(cluster: Cluster, before: Instance, after: Instance): Refused | null {
  if (before.run) return wrongState(before, 'add or remove a disk this way', 'stopped');
  if (before.memory) return wrongState(before, 'change its disks', 'stopped, which discards its saved memory');
  return checkGrowth(cluster, before, after.spec);
}

export function checkHardware(cluster: Cluster, before: Instance, after: Instance, changes: Changes): Refused | null {
  const isOfDisks = 'diskMiB' in changes || 'disks' in changes;
  if (!isOfDisks && !isOfMachine(changes)) return null;
  return (
    (isOfDisks ? checkDisks(cluster, before, after) : null) ??
    // A job on an instance that is stopped counts on its spec.
    (before.run || before.memory ? null : busyDisks(cluster, before)) ??
    checkForwards(cluster, after.spec) ??
    new QuotaBudget(cluster, before.project).take(growthFrom(heldSpecOf(before), heldSpecOf(after))) ??
    checkRoomToGrow(cluster, before, after)
  );
}
