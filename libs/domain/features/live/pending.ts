import { type InstanceSpec, MACHINE_FIELDS, type MachineField } from '#libs/instance-fields';
import type { ReasonData } from '../../basics/reason';
import type { Cluster } from '../../cluster';
import { appliedSpecOf } from '../../entities/instance/applied';
import type { Instance } from '../../entities/instance/instance';
import { planFor } from './plan';
import { whyNoStep } from './steps';

/** In this field the guest is not what its spec wants. `applied` is all that it has. */
export type PendingChange = Readonly<{ field: MachineField; applied: InstanceSpec; why: ReasonData }>;

function whyPending(cluster: Cluster, instance: Instance, field: MachineField): ReasonData {
  const { run } = instance;
  const obstacle = whyNoStep(cluster, instance);
  const underWay = { code: 'change-under-way', host: run?.host ?? '' } as const;
  if (run?.change?.field === field) return instance.state === 'orphaned' && obstacle ? obstacle : underWay;
  const plan = planFor(cluster, instance, field);
  return 'waits' in plan ? plan.waits : (obstacle ?? underWay);
}

/** A field that was changed back is still among them while its host works on the earlier change. */
export function pendingChangesOf(cluster: Cluster, instance: Instance): PendingChange[] {
  const { applied, run } = instance;
  if (!applied && !run?.change) return [];
  const has = appliedSpecOf(instance);
  return MACHINE_FIELDS.filter((field) => field in (applied ?? {}) || field === run?.change?.field).map((field) => ({
    field,
    applied: has,
    why: whyPending(cluster, instance, field),
  }));
}
