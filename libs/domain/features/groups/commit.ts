import { isSame } from '../../basics/differences';
import { isRefused, refuse, type Refused } from '../../basics/refusal';
import { isName } from '../../basics/text';
import { accept, type Cluster, type ClusterFact, type Context, type Decision } from '../../cluster';
import {
  currentOf,
  groupFact,
  type GroupState,
  groupStream,
  type Plan,
  UNCOMMITTED,
  type Update,
  withStatus,
} from '../../entities/group/group';
import type { Revision } from '../../entities/group/revision';
import { type GroupSpec, withoutSecrets } from '../../entities/group/spec';
import { instanceAfter } from '../../entities/instance/events';
import type { Instance } from '../../entities/instance/instance';
import { adoptionsOf, checkAdoption } from './adopt';
import { changesBetween } from './changes';
import { allocationOf, checkMembers, checkPolicy, checkQuota, MAX_GROUP_NAME_LENGTH } from './check';
import { type GroupRef, unlessEnding } from './find';
import { planOf } from './plan';
import { removedPinOf, revisionOf } from './resolve-revision';
import { type Roster, rosterOf } from './roster';
import { isGivenUp } from './status';
import { beginUpdate, historyWith, retryAll } from './update';

export type CommitGroup = GroupRef & Readonly<{ spec: GroupSpec }>;

export type Commit = Readonly<{ group: GroupState; plan: Plan; facts: readonly ClusterFact[] }>;

export function commitGroup(cluster: Cluster, command: CommitGroup, context: Context): Decision {
  const commit = prepareCommit(cluster, command, context);
  return isRefused(commit) ? commit : accept(commit.facts, [groupStream(commit.group)]);
}

/** A pretended commit is this, and no more. */
export function prepareCommit(cluster: Cluster, command: CommitGroup, context: Context): Commit | Refused {
  const before = cluster.groups.matching(command.group, command.project)[0] ?? blank(command, context);
  if (isRefused(before)) return before;
  const allocation = unlessEnding(before) ?? allocationOf(command.spec, before);
  if (isRefused(allocation)) return allocation;
  const { size, logicalIds, ...blueprint } = command.spec;
  const was = before.secrets.revisions.at(-1);
  const offered = revisionOf(cluster, { project: command.project, number: (was?.number ?? 0) + 1 }, blueprint, context);
  if (isRefused(offered)) return offered;

  const tagged = [...cluster.instances.membersOf(before)];
  const added = was && meansTheSame(was, offered) && !removedPinOf(cluster, before.id, was) ? undefined : offered;
  const history = added ? historyWith(before, added, tagged) : before.history;
  const group = withStatus(before, { ...allocation, history }, added);
  const enlisted = adoptionsOf(cluster, group);
  const members = [...tagged, ...Array.from(enlisted, ([instance, fact]) => instanceAfter(instance, fact))];
  const refusal =
    checkPolicy(offered, allocation) ?? checkAdoption(group, members) ?? checkMembers(cluster, group, members, context);
  if (refusal) return refusal;

  const roster = rosterOf(cluster, group, members);
  const plan = planOf(before, group, roster);
  const update = updateFor(cluster, before, group, roster, context.now);
  const isNoChange = !added && enlisted.size === 0 && group.size === before.size && update === before.update;
  if (isNoChange && !isGivenUp(before, roster)) return { group, plan, facts: [] };
  const excess = added || group.size > before.size ? checkQuota(cluster, group, currentOf(group), members) : null;
  if (excess) return excess;
  const committed = { plan, through: cluster.position + 1 + enlisted.size };
  const sequence = highestSequence(before, members);
  const opening = was ? {} : UNCOMMITTED;
  const status = { ...opening, ...allocation, history, update, committed, sequence, ...retryAll(cluster) };
  const fact = groupFact('group.committed', group, status, { plan, spec: withoutSecrets(currentOf(group).blueprint) });
  return { group, plan, facts: [added ? { ...fact, private: { revision: added } } : fact, ...enlisted.values()] };
}

function blank({ project, group: name }: GroupRef, { newId, actor }: Context): GroupState | Refused {
  if (isName(name) && name.length <= MAX_GROUP_NAME_LENGTH)
    return { id: newId(), name, project, user: actor, secrets: { revisions: [] }, ...UNCOMMITTED };
  return refuse('invalid', `must be a host name: 1 to ${MAX_GROUP_NAME_LENGTH} letters, digits, "-" and "."`, 'name');
}

/** Not by their hashes, which another release may work out differently. */
const meansTheSame = (a: Revision, b: Revision): boolean =>
  isSame(a.blueprint, b.blueprint) && changesBetween(a, b).length === 0;

const highestSequence = ({ sequence }: GroupState, members: readonly Instance[]): number =>
  members.reduce((highest, { member }) => Math.max(highest, member?.sequence ?? 0), sequence);

/** A commit takes over from any update, unless it only repeats the spec that is being rolled out. */
function updateFor(
  cluster: Cluster,
  before: GroupState,
  group: GroupState,
  roster: Roster,
  now: number,
): Update | null {
  const { update } = before;
  const isSameRevision = before.secrets.revisions.at(-1) === currentOf(group);
  if (update?.state === 'rolling' && isSameRevision)
    return group.size === before.size ? update : { ...update, size: Math.min(update.size, group.size) };
  const next = beginUpdate(cluster, before, group, roster, now);
  const isUnfinished = !!update && update.state !== 'done';
  if (roster.outdated.length > 0 || (next.rechecks && roster.staying.length > 0) || isUnfinished) return next;
  return isSameRevision ? update : null;
}
