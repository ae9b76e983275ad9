// A group's events, like an instance's, sum it up and store the fields that they change.
import assert from 'node:assert';
import { type Fact, firstStamp, type Logged, nextStamp, type Stamp, streamOf } from '../../basics/entity';
import type { EntityKind } from '../../basics/kind';
import type { ReasonFields, WordedReason } from '../../basics/reason';
import { Registry } from '../../basics/registry';
import type { Revision } from './revision';
import type { Blueprint } from './spec';

export type FieldChange = Readonly<{ field: string; replaces: boolean }>;

/** A member that is to go, and the disks that go with it. */
export type Loss = Readonly<{ name: string; fate: 'destroy' | 'replace'; disks: readonly string[] }>;

export type Plan = Readonly<{
  create: number;
  destroy: number;
  replace: number;
  /** Members that stay, and are changed in place. */
  change: number;
  explanation: string;
  fields: readonly FieldChange[];
  /** The first of those that go. */
  members: readonly Loss[];
  /** How many disks go other than root disks, those of unlisted members too. */
  extraDisks: number;
}>;

export type Update = Readonly<{
  state: 'rolling' | 'paused' | 'failed' | 'done';
  /** The revision that a rollback returns to: the last that every member had. */
  from: number | null;
  /** Why it is a rollback, if it is one. */
  undoes: WordedReason | null;
  /** Why it failed. */
  fault: WordedReason | null;
  /** Where in the log it began or was resumed. */
  since: number;
  startedAt: number;
  /** How many members it keeps. A group grows only after its update. */
  size: number;
  /** It also changes the checks of members that stay. */
  rechecks: boolean;
  /** The most members that have been current and healthy. Each new high sets a new deadline. */
  ready: number;
  /** `dueAt` is for an orchestrator that restarts. One that saw it set counts `ms`, on a clock that cannot jump. */
  deadline: Readonly<{ setAfter: number; ms: number; dueAt: number }> | null;
}>;

/** A series of repairs. Each round that replaces an earlier round's replacement is a strike. */
export type Repairs = Readonly<{ since: number; lastAt: number; strikes: number; cause: string }>;

export type GroupStatus = Readonly<{
  size: number;
  logicalIds: readonly string[] | null;
  goal: 'kept' | 'destroyed' | 'destroyed-undrained';
  /** The numbers of the revisions that are kept, the current one last. */
  history: readonly number[];
  /** The highest number that a member has had. */
  sequence: number;
  update: Update | null;
  repairs: Repairs | null;
  /** Why no member can be created. */
  obstacle: string | null;
  /** Where in the log an operator last asked for something. What failed before then is tried again. */
  askedAfter: number;
  /** What its latest commit, scale or rollback planned, and the position of that command's last event. */
  committed: Readonly<{ plan: Plan; through: number }> | null;
}>;

/** A group as a decider knows it, which may be before it is in the log. */
export type GroupState = GroupStatus &
  Readonly<{
    id: string;
    name: string;
    project: string;
    user: string;
    secrets: Readonly<{ revisions: readonly Revision[] }>;
  }>;

export type Group = Stamp & GroupState & Readonly<{ removed: boolean }>;

const GROUP_EVENTS = {
  'group.committed': 'A spec was committed',
  'group.scaled': 'Its size was changed',
  'group.grew': 'It created members',
  'group.stalled': 'It cannot create a member, or can again',
  'group.repaired': 'It dismissed members that were lost or unhealthy',
  'group.recovered': 'It had given up on repairs, and all its members are healthy',
  'group.progressed': 'Its update has more members current and healthy than before',
  'group.paused': 'Its update was paused',
  'group.resumed': 'Its update, or its repairs, were told to go on',
  'group.updated': 'Every member is current and healthy',
  'group.update-failed': 'Its update has stopped',
  'group.rolling-back': 'An earlier spec is current again',
  'group.freed': 'It was forgotten, and its members run on',
  'group.destroying': 'Its members are to be destroyed',
  'group.destroyed': 'They all have been',
} as const;

type EventDetails = Partial<ReasonFields> & Readonly<{ instances?: readonly string[]; spec?: Blueprint; plan?: Plan }>;

type Summary = Readonly<{ name: string; project: string; user: string; size: number; revision: number }>;

export type GroupFact = Fact<
  keyof typeof GROUP_EVENTS,
  Summary & EventDetails & Readonly<{ status: Partial<GroupStatus> }>,
  Readonly<{ revision: Revision }>
>;

export const UNCOMMITTED: GroupStatus = {
  size: 0,
  logicalIds: null,
  goal: 'kept',
  history: [],
  sequence: 0,
  update: null,
  repairs: null,
  obstacle: null,
  askedAfter: 0,
  committed: null,
};

export const groupStream = ({ id }: Pick<Group, 'id'>): string => streamOf('group', id);

export function currentOf({ name, secrets }: GroupState): Revision {
  const revision = secrets.revisions.at(-1);
  assert(revision, `the group ${name} has no spec`);
  return revision;
}

export function groupFact(
  type: GroupFact['type'],
  group: GroupState,
  status: Partial<GroupStatus> = {},
  details: EventDetails = {},
): GroupFact {
  const { name, project, user, size, history } = { ...group, ...status };
  const summary = { name, project, user, size, revision: history.at(-1) ?? 0 };
  return { type, stream: groupStream(group), data: { ...summary, ...details, status } };
}

export function withStatus(group: GroupState, status: Partial<GroupStatus>, added?: Revision): GroupState {
  const history = status.history ?? group.history;
  const revisions = [...group.secrets.revisions, ...(added ? [added] : [])];
  return { ...group, ...status, secrets: { revisions: revisions.filter(({ number }) => history.includes(number)) } };
}

function evolveGroup(group: Group | undefined, event: GroupFact & Logged): Group {
  const { name, project, user, status } = event.data;
  assert(group ?? event.type === 'group.committed', `${event.stream}: ${event.type} came before group.committed`);
  const before = group ?? { ...firstStamp(event), ...UNCOMMITTED, name, project, user, secrets: { revisions: [] } };
  const removed = event.type === 'group.freed' || event.type === 'group.destroyed';
  return { ...before, ...withStatus(before, status, event.private?.revision), ...nextStamp(event), removed };
}

export const GROUP_KIND: EntityKind<Group, GroupFact> = {
  events: GROUP_EVENTS,
  evolve: evolveGroup,
  newRegistry: () => new Registry((group) => group),
};
