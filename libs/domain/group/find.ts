import type { Cluster } from '../cluster';
import { type Decider, deciderOf, type EntityRule, refuse, type Refused, theOne } from '../decision';
import type { Instance } from '../instance/instance';
import { type Group, type GroupState, groupStream } from './group';
import type { Care } from './revision';

export type GroupRef = Readonly<{ project: string; group: string }>;

export const findGroup = (cluster: Cluster, { project, group }: GroupRef, field?: string): Group | Refused =>
  theOne(cluster.groups.matching(group, project), 'group', group, field);

/** The members of a freed group keep their tag, and have no group until one of that name is committed. */
export const groupOf = (cluster: Cluster, { member, project }: Instance): Group | undefined =>
  member ? cluster.groups.named(member.group, project)[0] : undefined;

/** An outdated member is judged by the checks that were written for it, which a new template's may not suit. */
export const careFor = (group: GroupState | undefined, { member }: Instance): Care | null =>
  group?.secrets.revisions.findLast(({ hash }) => hash === member?.hash)?.care ?? null;

export const unlessEnding = ({ name, goal }: GroupState): Refused | null =>
  goal === 'kept' ? null : refuse('wrong-state', `the group ${name} is being destroyed`);

export const aboutGroup = <Options>(rule: EntityRule<Group, Options>): Decider<GroupRef & Options> =>
  deciderOf<Group, GroupRef & Options>(findGroup, groupStream, rule);
