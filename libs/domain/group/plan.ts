// Which members are too many, and what a commit would do. It counts the members that there are, not those of a spec.
import type { GroupState, Plan } from './group';
import { countOf, hasFailedDrain, isHealthy, type Member, type Roster } from './roster';

/** One that was chosen before stays chosen. Then go those that serve nobody, the outdated, and the oldest. */
export const byExpendability = (a: Member, b: Member): number =>
  Number(hasFailedDrain(b)) - Number(hasFailedDrain(a)) ||
  Number(a.instance.spec.protected) - Number(b.instance.spec.protected) ||
  Number(isHealthy(a)) - Number(isHealthy(b)) ||
  Number(a.isCurrent) - Number(b.isCurrent) ||
  a.instance.serial - b.instance.serial;

/** `surge` more may stay while some are outdated, until there are enough healthy ones to take their place. */
export function surplusOf(
  { size, logicalIds }: GroupState,
  { staying, current, outdated }: Roster,
  surge = 0,
): Member[] {
  if (logicalIds) return staying.filter(({ instance }) => !logicalIds.includes(instance.member?.logicalId ?? ''));
  const isSurging = outdated.length > 0 && countOf(current, isHealthy) < size;
  const excess = staying.length - size - (isSurging ? surge : 0);
  return excess > 0 ? staying.toSorted(byExpendability).slice(0, excess) : [];
}

export function planOf(group: GroupState, roster: Roster, isNew: boolean): Plan {
  const { size } = group;
  const surplus = new Set(surplusOf(group, roster));
  const destroy = surplus.size;
  const replace = roster.outdated.filter((member) => !surplus.has(member)).length;
  const create = size - (roster.staying.length - destroy);
  const steps = [
    destroy > 0 && `terminating ${destroy} instances to reduce the group size to ${size}`,
    replace > 0 && `performing a rolling update on ${replace} instances`,
    create > 0 && `adding ${create} instances to increase the group size to ${size}`,
  ];
  const sentence = steps.filter((step) => step !== false).join(', then ') || 'noop';
  const explanation =
    isNew && destroy + replace === 0 ? `Managing ${size} instances` : sentence.replace(/^./, (c) => c.toUpperCase());
  return { create, destroy, replace, explanation };
}
