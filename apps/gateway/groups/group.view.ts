import {
  type GroupSpecRequest,
  type GroupView,
  type InstanceView,
  isoTime,
  type MemberView,
  type RevisionView,
  type UpdateView,
} from '#libs/contract';
import {
  type Cluster,
  countOf,
  currentOf,
  type Group,
  type Instance,
  isConverged,
  isGivenUp,
  isHealthy,
  memberOf,
  memberReasonOf,
  nextWorkOf,
  reasonFields,
  reasonOf,
  type Revision,
  type Roster,
  rosterOf,
  type Update,
} from '#libs/domain';

const specView = ({ size, logicalIds }: Group, { blueprint }: Revision): GroupSpecRequest => ({
  ...(logicalIds ? { logicalIds } : { size }),
  ...blueprint,
});

export const revisionView = (group: Group, revision: Revision): RevisionView => ({
  revision: revision.number,
  createdAt: isoTime(revision.createdAt),
  user: revision.user,
  restores: revision.restores,
  imageDigest: revision.base.imageDigest,
  spec: specView(group, revision),
});

function updateView(
  { state, undoes, fault, from, startedAt, deadline }: Update,
  { current, target }: Roster,
): UpdateView {
  const undoing = { rolling: 'rolling-back', done: 'rolled-back', paused: 'paused', failed: 'failed' } as const;
  return {
    state: undoes === null ? state : undoing[state],
    ...reasonFields(fault ?? undoes),
    from,
    ready: countOf(current, (member) => isHealthy(member) && !member.lags),
    total: target,
    startedAt: isoTime(startedAt),
    deadline: deadline && isoTime(deadline.dueAt),
  };
}

function stateOf({ goal, removed }: Group, { staying, leaving }: Roster): GroupView['state'] {
  if (!removed) return goal === 'kept' ? 'kept' : 'destroying';
  return goal === 'kept' || staying.length + leaving.length > 0 ? 'freed' : 'destroyed';
}

/** Without `show`, it lists no instances. */
export function groupView(cluster: Cluster, group: Group, show?: (instance: Instance) => InstanceView): GroupView {
  const roster = rosterOf(cluster, group);
  const { staying, outdated, lagging, departing } = roster;
  const converged = isConverged(group, roster);
  const instances = show ? [...staying, ...departing].map(({ instance }) => instance) : [];
  return {
    id: group.id,
    name: group.name,
    project: group.project,
    state: stateOf(group, roster),
    spec: specView(group, currentOf(group)),
    revision: currentOf(group).number,
    size: group.size,
    converged,
    needsOperator: !converged && (group.update?.state === 'failed' || isGivenUp(group, roster)),
    ...reasonFields(
      converged ? null : (reasonOf(cluster, group, roster) ?? (group.removed ? null : nextWorkOf(group, roster))),
    ),
    members: {
      total: staying.length,
      healthy: countOf(staying, isHealthy),
      outdated: outdated.length + lagging.length,
      leaving: departing.length,
    },
    instances: show ? instances.sort((a, b) => a.serial - b.serial).map(show) : [],
    update: group.update && updateView(group.update, roster),
    createdAt: isoTime(group.createdAt),
  };
}

/** The instance's own `reason` speaks for one that is not running. */
export function memberView(cluster: Cluster, group: Group, instance: Instance): MemberView {
  const member = memberOf(group, instance);
  const isInService = instance.state === 'running' || instance.state === 'migrating';
  const hasNews = isInService && (!isHealthy(member) || !!instance.run?.draining);
  return {
    sequence: instance.member?.sequence ?? 0,
    outdated: !member.isCurrent || member.lags,
    healthy: isHealthy(member),
    ...reasonFields(hasNews ? memberReasonOf(cluster, member) : null),
  };
}
