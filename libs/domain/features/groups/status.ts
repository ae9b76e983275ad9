import type { Reason } from '../../basics/reason';
import type { Cluster } from '../../cluster';
import { currentOf, type GroupState } from '../../entities/group/group';
import { SERVICE_ACTORS } from '../../entities/user/user';
import { surplusOf } from './plan';
import { whyStuck } from './retire';
import {
  countOf,
  hasFailedDrain,
  isHealthy,
  type Member,
  type MemberCondition,
  memberReasonOf,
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
export function holdupOf(cluster: Cluster, group: GroupState, roster: Roster): Reason | null {
  const { current, outdated, leaving, departing, staying } = roster;
  const due =
    group.goal === 'kept'
      ? [...leaving, ...surplusOf(group, roster, currentOf(group).policy.maxSurge)]
      : [...leaving, ...staying];
  const stuck = (members: readonly Member[]): Reason | null => {
    const member = members.find((each) => each.instance.goal !== 'destroyed' && whyStuck(cluster, group, each));
    return member ? whyStuck(cluster, group, member) : null;
  };
  const worst = (members: readonly Member[]): Member | undefined =>
    WORST_FIRST.map((condition) => members.find((member) => member.condition === condition)).find(Boolean);
  const about = (member: Member | undefined): Reason | null => (member ? memberReasonOf(cluster, member) : null);
  if (group.obstacle !== null) return { code: 'cannot-create-member', error: group.obstacle };
  const awaited = group.goal !== 'kept' || group.logicalIds ? leaving[0] : undefined;
  return stuck(due) ?? about(worst(current)) ?? stuck(outdated) ?? about(departing[0] ?? worst(outdated) ?? awaited);
}

/** What it is about to do, for when nothing holds it back. */
export function nextWorkOf(group: GroupState, roster: Roster): Reason | null {
  const { staying, outdated, lagging } = roster;
  const counts = {
    destroyed: group.goal === 'kept' ? surplusOf(group, roster).length : staying.length,
    changed: lagging.length,
    replaced: outdated.length,
    created: group.goal === 'kept' ? group.size - staying.length : 0,
  };
  const next = Object.entries(counts).find(([, each]) => each > 0);
  return next ? { code: 'changes-pending', change: next[0], count: next[1] } : null;
}

/** What an operator should know of a group that has not converged. */
export function reasonOf(cluster: Cluster, group: GroupState, roster: Roster): Reason | null {
  const { update, repairs, goal } = group;
  if (goal === 'kept' && update?.state === 'failed' && update.fault)
    return { code: 'update-failed', cause: update.fault };
  if (goal === 'kept' && repairs && hasGivenUpRepairs(group)) return { code: 'repairs-given-up', error: repairs.cause };
  return holdupOf(cluster, group, roster) ?? (update?.state === 'paused' ? { code: 'update-paused' } : null);
}
