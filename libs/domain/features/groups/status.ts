import type { Cluster } from '../../cluster/cluster';
import { currentOf, type GroupState } from '../../entities/group/group';
import { SERVICE_ACTORS } from '../../entities/user/user';
import { surplusOf } from './plan';
import { whyStuck } from './retire';
import {
  countOf,
  describeMember,
  hasFailedDrain,
  isHealthy,
  type Member,
  type MemberCondition,
  type Roster,
} from './roster';

/** After this many, the fault is not with the members. */
const MAX_STRIKES = 5;

export const hasGivenUpRepairs = ({ repairs }: GroupState): boolean => (repairs?.strikes ?? 0) >= MAX_STRIKES;

/** It counts up to the target, as the last member that failed may be leaving with its replacement yet to come. */
export const isWell = ({ staying, target }: Roster): boolean =>
  countOf(staying, (member) => isHealthy(member) && member.instance.crashes === 0) >= Math.max(target, staying.length);

/** Something waits for an operator to ask again. */
export const isGivenUp = (group: GroupState, { staying, leaving }: Roster): boolean =>
  hasGivenUpRepairs(group) || [...staying, ...leaving].some((member) => hasFailedDrain(member, group.askedAfter));

/** Its latest update failed and was rolled back, and no operator has asked anything of it since. */
export const isRolledBackUnseen = (group: GroupState): boolean =>
  !!group.update?.undoes && group.askedAfter <= group.update.since && SERVICE_ACTORS.includes(currentOf(group).user);

/** It has the right members, all current and healthy. */
export const isConverged = (group: GroupState, roster: Roster): boolean =>
  group.goal === 'kept' &&
  (group.update?.state ?? 'done') === 'done' &&
  roster.current.length === group.size &&
  roster.outdated.length + roster.lagging.length + roster.departing.length + surplusOf(group, roster).length === 0 &&
  roster.current.every(isHealthy);

const WORST_FIRST: readonly MemberCondition[] = ['lost', 'ailing', 'waiting', 'coming'];

/** What most holds the members back from being as they should, if anything does. */
export function holdupOf(cluster: Cluster, group: GroupState, roster: Roster): string | null {
  const { current, outdated, leaving, staying } = roster;
  const due =
    group.goal === 'kept'
      ? [...leaving, ...surplusOf(group, roster, currentOf(group).policy.maxSurge)]
      : [...leaving, ...staying];
  const stuck = (members: readonly Member[]): string | undefined => {
    const member = members.find(
      (each) => each.instance.goal !== 'destroyed' && whyStuck(cluster, group, each) !== null,
    );
    return member && `${member.instance.spec.name} ${whyStuck(cluster, group, member) ?? ''}`;
  };
  const worst = (members: readonly Member[]): Member | undefined =>
    WORST_FIRST.map((condition) => members.find((member) => member.condition === condition)).find(Boolean);
  const describe = (member: Member | undefined): string | undefined => member && describeMember(cluster, member);
  return (
    (group.obstacle === null ? undefined : `no member can be created: ${group.obstacle}`) ??
    stuck(due) ??
    describe(worst(current)) ??
    stuck(outdated) ??
    describe(
      roster.departing[0] ?? worst(outdated) ?? (group.goal !== 'kept' || group.logicalIds ? leaving[0] : undefined),
    ) ??
    null
  );
}

/** What it is about to do, for when nothing holds it back. */
export function nextWorkOf(group: GroupState, roster: Roster): string | null {
  const { staying, outdated, lagging } = roster;
  const counts = {
    destroyed: group.goal === 'kept' ? surplusOf(group, roster).length : staying.length,
    changed: lagging.length,
    replaced: outdated.length,
    created: group.goal === 'kept' ? group.size - staying.length : 0,
  };
  const [verb, count] = Object.entries(counts).find(([, each]) => each > 0) ?? [];
  return verb === undefined ? null : `${count === 1 ? '1 member is' : `${count} members are`} yet to be ${verb}`;
}

/** What an operator should know of a group that has not converged. */
export function reasonOf(cluster: Cluster, group: GroupState, roster: Roster): string | null {
  const { update, repairs, goal } = group;
  if (goal === 'kept' && update?.state === 'failed') return `its update failed: ${update.fault ?? ''}`;
  if (goal === 'kept' && repairs && hasGivenUpRepairs(group))
    return `it has given up on repairs, as replacements keep failing: ${repairs.cause}`;
  return holdupOf(cluster, group, roster) ?? (update?.state === 'paused' ? 'its update is paused' : null);
}
