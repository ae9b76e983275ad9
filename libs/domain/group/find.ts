import type { Cluster } from '../cluster';
import { accept, type Context, type Decision, isRefused, refuse, type Refused, theOne } from '../decision';
import type { ClusterFact } from '../events';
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

/** Makes a decider of a rule about one group, which it finds and answers with. */
export const aboutGroup =
  <Options>(rule: (group: Group, options: Options, cluster: Cluster, context: Context) => ClusterFact[] | Refused) =>
  (cluster: Cluster, command: GroupRef & Options, context: Context): Decision => {
    const group = findGroup(cluster, command);
    if (isRefused(group)) return group;
    const facts = rule(group, command, cluster, context);
    return isRefused(facts) ? facts : accept(facts, [groupStream(group)]);
  };
