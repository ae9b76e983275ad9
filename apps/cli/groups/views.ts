import type { GroupView, InstanceView, RevisionView } from '#libs/contract';
import { age, aside, forwardsOf, groupCondition, instanceCondition, moment, tally } from '#libs/notation';
import { type Line, sheet, table } from '../core/output';
import { memberHealth } from '../instances/views';
import { changesBetween } from './changes';

const countOf = ({ members: { healthy, outdated, leaving }, size }: GroupView): string =>
  `${healthy} of ${size} healthy${aside(tally({ outdated, leaving }))}`;

/** Such as `web is updating at revision 2: 2 of 3 healthy (2 outdated); web-4 is starting`. */
export function statusLine(group: GroupView): Line {
  const { name, revision, members, reason } = group;
  const start = [`${name} is `, groupCondition(group)];
  if (group.state === 'destroyed') return start;
  if (group.state === 'freed') return [...start, `, and leaves ${members.total} instances as they are`];
  const rest =
    group.state === 'kept'
      ? ` at revision ${revision}: ${countOf(group)}`
      : `: ${members.total + members.leaving} left`;
  return [...start, rest, reason ? `; ${reason}` : ''];
}

export const groupTable = table<GroupView>({
  GROUP: ({ name }) => name,
  STATE: groupCondition,
  MEMBERS: countOf,
  REVISION: ({ revision }) => revision,
  AGE: ({ createdAt }) => age(createdAt),
  REASON: ({ reason }) => reason,
});

const memberTable = table<InstanceView>({
  MEMBER: ({ name }) => name,
  'LOGICAL ID': ({ logicalId }) => logicalId,
  STATE: instanceCondition,
  HEALTH: memberHealth,
  HOST: ({ host }) => host,
  AGE: ({ createdAt }) => age(createdAt),
  FORWARDS: (instance) => forwardsOf(instance).join(', '),
  REASON: ({ member, reason }) => member?.reason ?? reason,
});

function updateOf({ update }: GroupView): Line[] {
  if (!update) return [];
  const { ready, total, startedAt, reason, deadline } = update;
  return [
    `${update.state}, ${ready} of ${total} ready, begun ${moment(startedAt)}`,
    ...(deadline ? [`fails at ${deadline} unless it makes progress`] : []),
    ...(reason ? [reason] : []),
  ];
}

export const groupSheet = (group: GroupView): Line[] => [
  ...sheet({
    Name: group.name,
    State: groupCondition(group),
    Reason: group.reason,
    Members: countOf(group),
    Revision: group.revision,
    Update: { lines: updateOf(group) },
    Image: group.spec.template.image,
    Project: group.project,
    Created: moment(group.createdAt),
    Id: group.id,
  }),
  ...(group.instances.length > 0 ? ['', ...memberTable(group.instances)] : []),
];

export const revisionTable = (revisions: readonly RevisionView[]): Line[] =>
  table<RevisionView>({
    REVISION: ({ revision }) => revision,
    COMMITTED: ({ createdAt }) => moment(createdAt),
    BY: ({ user }) => user,
    RESTORES: ({ restores }) => restores,
    CHANGES(revision) {
      const before = revisions[revisions.indexOf(revision) - 1];
      const changes = before ? changesBetween(before, revision) : [];
      return changes.map(({ field }) => field).join(', ');
    },
  })(revisions);
