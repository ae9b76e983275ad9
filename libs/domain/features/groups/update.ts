// The beginning and the ends of a rolling update.
import { type Reason, reasonFields, worded } from '../../basics/reason';
import type { Cluster, Context } from '../../cluster';
import {
  currentOf,
  type GroupFact,
  groupFact,
  type GroupState,
  type GroupStatus,
  type Update,
  withStatus,
} from '../../entities/group/group';
import type { Revision } from '../../entities/group/revision';
import { withoutSecrets } from '../../entities/group/spec';
import type { Instance } from '../../entities/instance/instance';
import { canBecome } from './changes';
import { planOf } from './plan';
import { countOf, isHealthy, isUnderWay, type Roster, rosterOf } from './roster';

const REVISIONS_KEPT = 10;

export function deadlineFor({ position, head }: Cluster, group: GroupState, now: number): Update['deadline'] {
  const ms = currentOf(group).policy.timeoutMs;
  return { setAfter: position, ms, dueAt: Math.max(now, head.at) + ms };
}

/** The revision to return to if the next update goes wrong. */
export const lastGoodOf = ({ update, history }: GroupState): number | null =>
  update && update.state !== 'done' ? update.from : (history.at(-1) ?? null);

/** The newest few, and any that a rollback or a member's checks may still need. */
export function historyWith(group: GroupState, added: Revision, members: readonly Instance[]): number[] {
  const { revisions } = group.secrets;
  const inUse = new Set(members.map(({ member }) => member?.hash));
  const needed = [...inUse].map((hash) => revisions.findLast((each) => each.hash === hash)?.number);
  const kept = new Set([...group.history.slice(1 - REVISIONS_KEPT), ...needed, lastGoodOf(group)]);
  return [...group.history.filter((number) => kept.has(number)), added.number];
}

/** The update that takes the members from how they were `before` to the group's current revision. */
export function beginUpdate(
  cluster: Cluster,
  before: GroupState,
  group: GroupState,
  { staying, current }: Roster,
  now: number,
): Update {
  const [was, is] = [before.secrets.revisions.at(-1), currentOf(group)];
  const held = isUnderWay(before.update) ? before.update.size : Math.max(before.size, staying.length);
  return {
    state: 'rolling',
    from: was === is ? (before.update?.from ?? null) : lastGoodOf(before),
    undoes: was === is && before.update?.state !== 'done' ? (before.update?.undoes ?? null) : null,
    fault: null,
    since: cluster.position,
    startedAt: now,
    size: group.logicalIds ? group.size : Math.min(group.size, Math.max(held, 1)),
    rechecks: !!was && canBecome(was, is) && was.care?.id !== is.care?.id,
    ready: countOf(current, (member) => isHealthy(member) && !member.lags),
    deadline: deadlineFor(cluster, group, now),
  };
}

/** A rollback is a new revision with an old one's content. It leaves the size as it is. */
export function rollBack(cluster: Cluster, before: GroupState, to: Revision, why: Reason, context: Context): GroupFact {
  const { now, actor } = context;
  const revision = { ...to, number: currentOf(before).number + 1, createdAt: now, user: actor, restores: to.number };
  const history = historyWith(before, revision, [...cluster.instances.membersOf(before)]);
  const group = withStatus(before, { history }, revision);
  const roster = rosterOf(cluster, group);
  const update = { ...beginUpdate(cluster, before, group, roster, now), undoes: worded(why) };
  const plan = planOf(before, group, roster);
  const status = { history, update, committed: { plan, through: cluster.position + 1 }, ...retryAll(cluster) };
  const spec = withoutSecrets(to.blueprint);
  const fact = groupFact('group.rolling-back', before, status, { ...reasonFields(why), plan, spec });
  return { ...fact, private: { revision } };
}

export function failUpdate(
  cluster: Cluster,
  group: GroupState,
  update: Update,
  fault: Reason,
  context: Context,
): GroupFact[] {
  const status = { update: { ...update, state: 'failed', fault: worded(fault), deadline: null } } as const;
  const failed = groupFact('group.update-failed', group, status, reasonFields(fault));
  const { number, policy } = currentOf(group);
  const to = group.secrets.revisions.find((revision) => revision.number === update.from);
  // A rollback that fails has nowhere better to go.
  if (!to || policy.onFailure !== 'rollback' || update.undoes !== null) return [failed];
  return [failed, rollBack(cluster, group, to, { code: 'update-failed', revision: number, cause: fault }, context)];
}

/** When an operator asks for something, all that had been given up is tried again. */
export const retryAll = ({ position }: Cluster): Pick<GroupStatus, 'repairs' | 'askedAfter'> => ({
  repairs: null,
  askedAfter: position,
});
