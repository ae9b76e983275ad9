import {
  demandOf,
  describeReason,
  type Group,
  type Instance,
  isConverged,
  isRolledBackUnseen,
  type Member,
  reasonOf,
  rosterOf,
  whyUnplaced,
} from '#libs/domain';
import type { Rule } from './rule';

/** The members with which a group was last found converged. There may be thousands of groups, and few have changed. */
const convergedWith = new WeakMap<Group, readonly Instance[]>();

/** Its reason, unless that is only a member on its first way up. */
const unconverged: Rule<Group> = (group, { cluster }) => {
  const members = [...cluster.instances.membersOf(group)];
  const known = convergedWith.get(group);
  if (known?.length === members.length && known.every((each, index) => each === members[index])) return null;
  const roster = rosterOf(cluster, group, members);
  const hasConverged = isConverged(group, roster);
  // Whether a leaving member counts depends on its host too.
  if (hasConverged && roster.leaving.length === 0) convergedWith.set(group, members);
  const reason = hasConverged ? null : reasonOf(cluster, group, roster);
  if (reason === null) return null;
  if (group.update?.state === 'paused' || (group.repairs?.strikes ?? 0) > 0) return describeReason(reason);
  const isBooting = ({ condition, instance }: Member): boolean =>
    instance.crashes + instance.failedOn.length === 0 &&
    (condition === 'coming' ||
      (condition === 'waiting' &&
        instance.state === 'pending' &&
        whyUnplaced(cluster, demandOf(cluster, instance)) === null));
  const isUnready = 'member' in reason && (reason.code === 'member-not-running' || reason.code === 'member-not-ready');
  const named = isUnready && roster.staying.find(({ instance }) => instance.spec.name === reason.member);
  return named && isBooting(named) ? null : describeReason(reason);
};

/** It converges, but not on what was committed. */
const rolledBack: Rule<Group> = (group) =>
  isRolledBackUnseen(group)
    ? `it went back to its earlier spec, as ${group.update?.undoes?.words ?? ''}. ` +
      `Commit a better one, or keep this with \`drover group resume ${group.name}\``
    : null;

export const GROUP_RULES: readonly Rule<Group>[] = [unconverged, rolledBack];
