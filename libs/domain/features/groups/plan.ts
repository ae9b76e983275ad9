// Which members are too many, and what a change would do. It counts the members that there are, not those of a spec.
import { currentOf, type FieldChange, type GroupState, type Loss, type Plan } from '../../entities/group/group';
import { ROOT_DISK } from '../../values/instance-spec';
import { wantedDisksOf } from '../volumes/disks';
import { changesBetween, sourceOf } from './changes';
import { countOf, hasFailedDrain, isHealthy, type Member, type Roster } from './roster';

/** A plan is in an event, which has to fit in a message. */
export const MAX_LISTED_MEMBERS = 250;

/** One that was chosen before stays chosen. Then go those that serve nobody, and the outdated. */
export const byFirstToGo = (a: Member, b: Member): number =>
  Number(hasFailedDrain(b)) - Number(hasFailedDrain(a)) ||
  Number(a.instance.spec.protected) - Number(b.instance.spec.protected) ||
  Number(isHealthy(a)) - Number(isHealthy(b)) ||
  Number(a.isCurrent) - Number(b.isCurrent);

/**
 * Of like members the newest go, as they have gathered the least. `surge` more may stay while some are outdated, until
 * there are enough healthy ones to take their place.
 */
export function surplusOf({ size, logicalIds }: GroupState, roster: Roster, surge = 0): Member[] {
  const { staying, current, outdated } = roster;
  if (logicalIds) return staying.filter(({ instance }) => !logicalIds.includes(instance.member?.logicalId ?? ''));
  const isSurging = outdated.length > 0 && countOf(current, isHealthy) < size;
  const excess = staying.length - size - (isSurging ? surge : 0);
  if (excess <= 0) return [];
  return staying.toSorted((a, b) => byFirstToGo(a, b) || b.instance.serial - a.instance.serial).slice(0, excess);
}

/** A successor inherits the extra disks. A simulated member with no image has no root disk. */
function lossOf({ instance }: Member, fate: Loss['fate']): Loss {
  const hasSuccessor = fate === 'replace' && !!instance.member?.logicalId;
  const disks = wantedDisksOf(instance.spec).filter(({ name, sizeMiB }) =>
    name === ROOT_DISK ? sizeMiB !== null : !hasSuccessor,
  );
  return { name: instance.spec.name, fate, disks: disks.map(({ name }) => name) };
}

/** What differs from the spec before, and from whatever the members that stay behind it were made from. */
function fieldsOf(before: GroupState, group: GroupState, behind: readonly Member[]): FieldChange[] {
  const was = before.secrets.revisions.at(-1);
  const origins = new Set([was, ...behind.map(({ instance }) => sourceOf(group, instance))]);
  const fields = new Map<string, boolean>(was && before.size !== group.size ? [['size', false]] : []);
  for (const origin of origins)
    for (const { field, replaces } of origin ? changesBetween(origin, currentOf(group)) : [])
      fields.set(field, replaces || fields.get(field) === true);
  return Array.from(fields, ([field, replaces]) => ({ field, replaces }));
}

type Counts = Pick<Plan, 'create' | 'destroy' | 'replace' | 'change'>;

function explain(size: number, isNew: boolean, { create, destroy, replace, change }: Counts): string {
  if (isNew && destroy + replace + change === 0) return `Managing ${size} instances`;
  const steps = [
    change > 0 && `changing ${change} instances in place`,
    destroy > 0 && `terminating ${destroy} instances to reduce the group size to ${size}`,
    replace > 0 && `performing a rolling update on ${replace} instances`,
    create > 0 && `adding ${create} instances to increase the group size to ${size}`,
  ];
  const sentence = steps.filter((step) => step !== false).join(', then ') || 'noop';
  return sentence.replace(/^./, (letter) => letter.toUpperCase());
}

/** What it takes to get from `before` to `group`. The roster is the latter's. */
export function planOf(before: GroupState, group: GroupState, roster: Roster): Plan {
  const surplus = new Set(surplusOf(group, roster));
  const isKept = (member: Member): boolean => !surplus.has(member);
  const [replaced, changed] = [roster.outdated.filter(isKept), roster.lagging.filter(isKept)];
  const counts = {
    create: group.size - (roster.staying.length - surplus.size),
    destroy: surplus.size,
    replace: replaced.length,
    change: changed.length,
  };
  const losses = [
    ...Array.from(surplus, (member) => lossOf(member, 'destroy')),
    ...replaced.map((member) => lossOf(member, 'replace')),
  ];
  return {
    ...counts,
    explanation: explain(group.size, before.history.length === 0, counts),
    fields: fieldsOf(before, group, [...replaced, ...changed]),
    members: losses.slice(0, MAX_LISTED_MEMBERS),
    extraDisks: losses.flatMap(({ disks }) => disks).filter((name) => name !== ROOT_DISK).length,
  };
}
