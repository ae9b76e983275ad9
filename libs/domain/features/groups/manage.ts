// What an operator can ask of a group, other than a commit.
import { isRefused, refuse, type Refused } from '../../basics/refusal';
import { listNames } from '../../basics/text';
import type { Cluster } from '../../cluster';
import { currentOf, type Group, groupFact, type GroupStatus } from '../../entities/group/group';
import { sameStateStep } from '../../entities/instance/events';
import type { Instance } from '../../entities/instance/instance';
import { checkQuota } from './check';
import { aboutGroup, unlessEnding } from './find';
import { planOf } from './plan';
import { isUnderWay, rosterOf } from './roster';
import { isGivenUp, isRolledBackUnseen } from './status';
import { beginUpdate, lastGoodOf, retryAll, rollBack } from './update';

const checkResizable = (group: Group): Refused | null =>
  unlessEnding(group) ??
  (group.logicalIds && refuse('conflict', `${group.name} has one member for each logical id, and cannot be resized`));

/** Unlike a commit's, this size holds at once, unless an update is to keep only `held` members until it ends. */
const resizing = (cluster: Cluster, group: Group, size: number, held = size): Partial<GroupStatus> => ({
  size,
  update: isUnderWay(group.update) ? { ...group.update, size: held } : group.update,
  ...retryAll(cluster),
});

export const scaleGroup = aboutGroup<Readonly<{ size: number }>>((group, { size }, cluster) => {
  const roster = rosterOf(cluster, group);
  const members = cluster.instances.membersOf(group);
  const excess = size > group.size ? checkQuota(cluster, { ...group, size }, currentOf(group), members) : null;
  const refusal = checkResizable(group) ?? excess;
  if (refusal) return refusal;
  if (size === group.size && size === roster.target && !isGivenUp(group, roster)) return [];
  const plan = planOf(group, { ...group, size }, roster);
  const committed = { plan, through: cluster.position + 1 };
  return [groupFact('group.scaled', group, { ...resizing(cluster, group, size), committed }, { plan })];
});

export const destroyMembers = aboutGroup<Readonly<{ instances: readonly string[] }>>((group, command, cluster) => {
  const chosen = checkResizable(group) ?? membersNamed(cluster, group, command.instances);
  if (isRefused(chosen)) return chosen;
  const { staying, target } = rosterOf(cluster, group, chosen);
  const dismissals = staying.map(({ instance }) => {
    const member = instance.member && ({ ...instance.member, dismissed: true } as const);
    return sameStateStep('instance.dismissed', instance, { member });
  });
  if (dismissals.length === 0) return [];
  const size = Math.max(0, group.size - dismissals.length);
  const held = Math.min(size, Math.max(1, target - dismissals.length));
  const scaled = groupFact('group.scaled', group, resizing(cluster, group, size, held));
  return unlessProtected(chosen) ?? [scaled, ...dismissals];
});

function membersNamed(cluster: Cluster, group: Group, refs: readonly string[]): Instance[] | Refused {
  const members = new Set(cluster.instances.membersOf(group));
  const found = new Set<Instance>();
  for (const ref of refs) {
    const member = cluster.instances.matching(ref, group.project).find((instance) => members.has(instance));
    if (!member) return refuse('not-found', `${group.name} has no member "${ref}"`, 'instances');
    found.add(member);
  }
  return [...found];
}

function unlessProtected(instances: Iterable<Instance>): Refused | null {
  const names = [...instances].flatMap(({ spec }) => (spec.protected ? spec.name : []));
  return names.length === 0 ? null : refuse('conflict', `turn off the protection of ${listNames(names)} to do that`);
}

export const freeGroup = aboutGroup((group, _command, cluster) => {
  const outgoing = [...cluster.instances.membersOf(group)].find(
    ({ goal, member, spec }) => goal === 'destroyed' && member?.logicalId && spec.disks.length > 0,
  );
  if (!outgoing || group.goal !== 'kept') return [groupFact('group.freed', group)];
  const danger = 'without the group its extra disks would be deleted';
  return refuse('wrong-state', `${outgoing.spec.name} is being replaced, and ${danger}`);
});

/** With `force`, no member is drained. */
export const destroyGroup = aboutGroup<Readonly<{ force?: boolean }>>((group, { force = false }, cluster) => {
  const members = [...cluster.instances.membersOf(group)];
  const goal = force || group.goal === 'destroyed-undrained' ? 'destroyed-undrained' : 'destroyed';
  if (members.length === 0) return [groupFact('group.destroyed', group, { goal })];
  if (goal === group.goal && !isGivenUp(group, rosterOf(cluster, group))) return [];
  const status = { goal, update: null, obstacle: null, ...retryAll(cluster) } as const;
  return unlessProtected(members) ?? [groupFact('group.destroying', group, status)];
});

export const pauseGroup = aboutGroup((group) => {
  const { name, update } = group;
  if (update?.state === 'paused' || update?.state === 'failed') return [];
  if (update?.state !== 'rolling') return refuse('wrong-state', `${name} has no update under way`);
  return [groupFact('group.paused', group, { update: { ...update, state: 'paused', deadline: null } })];
});

export const resumeGroup = aboutGroup((group, _command, cluster, { now }) => {
  const { update } = group;
  const roster = rosterOf(cluster, group);
  if (update?.state !== 'paused' && update?.state !== 'failed')
    return isGivenUp(group, roster) || isRolledBackUnseen(group)
      ? [groupFact('group.resumed', group, retryAll(cluster))]
      : [];
  const { rechecks, startedAt } = update;
  const resumed = { ...beginUpdate(cluster, group, group, roster, now), rechecks, startedAt };
  return [groupFact('group.resumed', group, { update: resumed, ...retryAll(cluster) })];
});

export const rollBackGroup = aboutGroup<Readonly<{ revision?: number }>>((group, command, cluster, context) => {
  const { name, update, history, secrets } = group;
  const { number, restores } = currentOf(group);
  // The revision before a rollback is the one that was turned down.
  const previous = restores ?? (update?.state === 'done' ? update.from : update ? lastGoodOf(group) : history.at(-2));
  const { revision: wanted = previous ?? undefined } = command;
  if (wanted === undefined) return refuse('wrong-state', `${name} has no earlier spec`);
  if (wanted === number || wanted === restores) return [];
  const to = secrets.revisions.find((revision) => revision.number === wanted);
  if (!to) return refuse('not-found', `${name} has the revisions ${history.join(', ')}`, 'revision');
  const refusal = unlessEnding(group) ?? checkQuota(cluster, group, to, cluster.instances.membersOf(group));
  return refusal ?? [rollBack(cluster, group, to, { code: 'rollback-requested', user: context.actor }, context)];
});
