import { refuse, type Refused, theOne } from '../../basics/refusal';
import { type Cluster, decidersAbout } from '../../cluster';
import type { Group, GroupState } from '../../entities/group/group';
import type { HealthPolicy } from '../../entities/group/revision';
import type { Instance } from '../../entities/instance/instance';

export type GroupRef = Readonly<{ project: string; group: string }>;

export const findGroup = (cluster: Cluster, { project, group }: GroupRef, field?: string): Group | Refused =>
  theOne(cluster.groups.matching(group, project), 'group', group, field);

/** The members of a freed group keep their tag, and have no group until one of that name is committed. */
export const groupOf = (cluster: Cluster, { member, project }: Instance): Group | undefined =>
  member ? cluster.groups.named(member.group, project)[0] : undefined;

/** An outdated member is judged by the checks that were written for it, which a new template's may not suit. */
export const healthPolicyOf = (group: GroupState | undefined, { member }: Instance): HealthPolicy | null =>
  group?.secrets.revisions.findLast(({ hash }) => hash === member?.hash)?.care ?? null;

export const unlessEnding = ({ name, goal }: GroupState): Refused | null =>
  goal === 'kept' ? null : refuse('wrong-state', `the group ${name} is being destroyed`);

export const aboutGroup = decidersAbout('group', findGroup);
