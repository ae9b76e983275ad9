// Snapshots that an instance takes by itself. A time that was missed is made up once, late.
import { isRefused } from '../../basics/refusal';
import { accept, Cluster, type Context, type Decision } from '../../cluster';
import { sameStateStep } from '../../entities/instance/events';
import type { Instance } from '../../entities/instance/instance';
import { dateOf, nextTimeOf } from '../../values/schedule';
import type { Snapshot } from '../../values/snapshot';
import { AT_REST, remove, take } from './snapshots';

/** When its schedule next has something to do, if it can do anything just now. */
export function snapshotDueAt(instance: Instance): number | null {
  const { spec, state, job, scheduledAt, createdAt } = instance;
  if (spec.snapshotSchedule === null || job || !AT_REST.includes(state)) return null;
  return surplusOf(instance) ? 0 : nextTimeOf(spec.snapshotSchedule, spec.snapshotZone, scheduledAt ?? createdAt);
}

function surplusOf({ spec, snapshots }: Instance): Snapshot | undefined {
  const scheduled = snapshots.filter((snapshot) => snapshot.scheduled);
  return scheduled.length > spec.snapshotKeep ? scheduled[0] : undefined;
}

/** Such as `auto-20270104-0300`, in UTC. */
const nameAt = (now: number): string =>
  `auto-${dateOf(now).toISOString().slice(0, 16).replace(/[-:]/g, '').replace('T', '-')}`;

export function stepSchedule(cluster: Cluster, command: Readonly<{ instance: string }>, context: Context): Decision {
  const instance = cluster.instances.get(command.instance);
  const dueAt = instance ? snapshotDueAt(instance) : null;
  if (!instance || dueAt === null || dueAt > context.now) return accept([]);
  const surplus = surplusOf(instance);
  const facts = surplus
    ? remove(instance, { snapshot: surplus.name }, cluster, context)
    : take(instance, { snapshot: nameAt(context.now), scheduled: true }, cluster, context);
  if (surplus) return isRefused(facts) ? facts : accept(facts);
  // A turn that is refused is spent all the same, and the log says why.
  const details = isRefused(facts) ? { error: facts.refusal.detail } : undefined;
  const spent = sameStateStep('instance.scheduled', instance, { scheduledAt: context.now }, details);
  return accept([spent, ...(isRefused(facts) ? [] : facts)]);
}
