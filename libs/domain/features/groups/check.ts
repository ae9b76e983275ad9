// What a spec must be, beyond its shape and its template.
import { isSame } from '../../basics/differences';
import { isRefused, refuse, type Refused } from '../../basics/refusal';
import { firstRepeat, isName, MAX_NAME_LENGTH } from '../../basics/text';
import type { Cluster, Context } from '../../cluster';
import { currentOf, type GroupState } from '../../entities/group/group';
import type { Revision } from '../../entities/group/revision';
import type { GroupSpec } from '../../entities/group/spec';
import type { Instance } from '../../entities/instance/instance';
import { amountsOf, growthFrom, NOTHING, plus } from '../../values/amounts';
import { checkSpec } from '../instances/create';
import { QuotaBudget } from '../tenancy/quota';
import { disksLeftBy, extraDisksAfter, MemberFactory } from './create-members';

/** Leaves room for "-" and a member's number. */
export const MAX_GROUP_NAME_LENGTH = 54;

type Allocation = Pick<GroupState, 'size' | 'logicalIds'>;

/** A list of logical ids is a set. */
export function allocationOf({ size, logicalIds }: GroupSpec, before: GroupState): Allocation | Refused {
  if (size !== undefined && logicalIds)
    return refuse('invalid', 'cannot go with logicalIds; give one of the two', 'size');
  if (size === undefined && !logicalIds) return refuse('invalid', 'this or logicalIds is needed', 'size');
  const twice = firstRepeat(logicalIds?.map((id) => id.toLowerCase()) ?? []);
  if (twice !== undefined) return refuse('invalid', `"${twice}" is given twice`, 'logicalIds');
  const long = logicalIds?.find((id) => !isName(`${before.name}-${id}`));
  if (long !== undefined) {
    const detail = `the name ${before.name}-${long} would be over ${MAX_NAME_LENGTH} characters`;
    return refuse('invalid', detail, 'logicalIds');
  }
  if (before.history.length > 0 && !isSame(logicalIds?.toSorted() ?? null, before.logicalIds?.toSorted() ?? null)) {
    const has = before.logicalIds ? `the logical ids ${before.logicalIds.join(', ')}` : 'a size, and no logical ids';
    return refuse('conflict', `${before.name} has ${has}, and that cannot change`, logicalIds ? 'logicalIds' : 'size');
  }
  return { size: size ?? logicalIds?.length ?? 0, logicalIds: before.logicalIds ?? logicalIds ?? null };
}

export function checkPolicy({ policy, base }: Revision, { logicalIds }: Allocation): Refused | null {
  if (base.protected) return refuse('invalid', 'a group must be able to replace its members', 'template.protected');
  if (policy.maxUnavailable + policy.maxSurge === 0) {
    const detail = 'this or maxSurge must be above 0, or no member could be replaced';
    return refuse('invalid', detail, 'update.maxUnavailable');
  }
  if (logicalIds && policy.maxSurge > 0)
    return refuse('invalid', 'must be 0, as a logical id never has two members', 'update.maxSurge');
  const field = (['last', 'never'] as const).find((key) => policy[key] !== null && !logicalIds?.includes(policy[key]));
  return field ? refuse('invalid', "must be one of the group's logicalIds", `update.${field}`) : null;
}

/** Whether the members that are to come could be made. */
export function checkMembers(
  cluster: Cluster,
  group: GroupState,
  members: readonly Instance[],
  context: Context,
): Refused | null {
  const { blueprint, base } = currentOf(group);
  for (const [index, nic] of (blueprint.template.nics ?? []).entries()) {
    const field = nic.mac ? 'mac' : nic.address ? 'address' : null;
    if (field) return refuse('invalid', 'cannot be the same for every member', `template.nics[${index}].${field}`);
  }
  const factory = new MemberFactory(cluster, group, context.newId);
  const held = new Set(members.map(({ member }) => member?.logicalId));
  const trials = group.logicalIds?.filter((id) => !held.has(id)).map((id) => factory.forLogicalId(id)) ?? [];
  const refusal = trials.find(isRefused) ?? factory.checkNetworks();
  if (refusal || !group.logicalIds) return refusal;

  for (const { spec } of members) {
    if (spec.disks.length > 0 && !cluster.pools.isShared(spec.storage) && cluster.pools.isShared(base.storage)) {
      const advice = `${spec.name} has extra disks on local storage; migrate it to shared storage before this`;
      return refuse('conflict', advice, base.ha ? 'template.ha' : 'template.storage');
    }
    if (checkSpec(cluster, { disks: extraDisksAfter(spec, base) }))
      return refuse('conflict', `with those that it keeps, ${spec.name} would have too many`, 'template.disks');
  }
  return null;
}

/** Whether the project has room for the group once it has converged. A surge has to find its own when it comes. */
export function checkQuota(
  cluster: Cluster,
  { project, size }: Pick<GroupState, 'project' | 'size'>,
  { base }: Revision,
  members: Iterable<Instance>,
): Refused | null {
  let growth = plus(NOTHING, amountsOf(base), size);
  for (const instance of members) {
    growth = plus(growth, amountsOf(instance.spec), -1);
    if (!instance.member?.logicalId) continue;
    const disks = extraDisksAfter({ disks: disksLeftBy(cluster, instance) }, base);
    growth = plus(growth, growthFrom(base, { ...base, disks }));
  }
  return new QuotaBudget(cluster, project).take(growth);
}
