// Takes a group one step toward its spec. The orchestrator says when, and which timers have run out; what the step is,
// is decided here against the true state. So a step that is late, doubled or from a second orchestrator does no harm.
import { NO_REASON, type Reason, reasonFields } from '../../basics/reason';
import { isRefused } from '../../basics/refusal';
import { accept, type Cluster, type ClusterFact, type Context, type Decision, firstFacts } from '../../cluster';
import { currentOf, type Group, groupFact, type Update } from '../../entities/group/group';
import type { UpdatePolicy } from '../../entities/group/revision';
import { changeInPlace } from './changes';
import { MemberFactory } from './create-members';
import { byFirstToGo, surplusOf } from './plan';
import { drainTimedOut, retire, whyNoUpdate, whyStuck } from './retire';
import { countOf, hasFailedDrain, isHealthy, type Member, memberReasonOf, type Roster, rosterOf } from './roster';
import { hasGivenUpRepairs, holdupOf, isWell } from './status';
import { deadlineFor, failUpdate } from './update';

export type StepGroup = Readonly<{
  group: string;
  /**
   * The members that have been lost or ailing for as long as they may, and the drains that have had their time. A drain
   * goes by its attempt, or a second copy of the step that began it would end it. The group's own id says that
   * it has given up on repairs, and has been well for long enough since.
   */
  overdue?: readonly string[];
  /** The `setAfter` of a deadline that has passed. */
  expired?: number;
  /** How many events it gave when the orchestrator tried it, which is what it weighs in the manager's queue. */
  events?: number;
}>;

type StepInput = Readonly<{
  cluster: Cluster;
  group: Group;
  policy: UpdatePolicy;
  roster: Roster;
  /** The update, if it is rolling. */
  rolling: Update | null;
  overdue: ReadonlySet<string>;
  expired: number | undefined;
  context: Context;
}>;

type Rule = (input: StepInput) => ClusterFact[];

/** Bounds what one command adds to the log. */
export const MAX_BATCH = 1000;
const MAX_BATCH_BYTES = 8 * 1024 * 1024;

/** Repairs further apart than this have nothing to do with each other. */
const SERIES_GAP_MS = 2 * 3_600_000;

export function stepGroup(cluster: Cluster, command: StepGroup, context: Context): Decision {
  const group = cluster.groups.get(command.group);
  return accept(group ? nextStepOf(cluster, group, rosterOf(cluster, group), command, context) : []);
}

export function nextStepOf(
  cluster: Cluster,
  group: Group,
  roster: Roster,
  command: StepGroup,
  context: Context,
): ClusterFact[] {
  const { policy } = currentOf(group);
  const rolling = group.update?.state === 'rolling' ? group.update : null;
  const overdue = new Set(command.overdue);
  const rules =
    group.goal === 'kept'
      ? [retireLeaving, updateInPlace, trackUpdate, shrink, grow, roll, repair]
      : [retireLeaving, retireEveryone];
  return firstFacts(rules, { cluster, group, roster, context, policy, rolling, overdue, expired: command.expired });
}

const retireAll = ({ cluster, group, context }: StepInput, members: readonly Member[]): ClusterFact[] =>
  members.flatMap((member) => retire(cluster, group, member, context)).slice(0, MAX_BATCH);

/** How many members one step may create or change. Each of those events repeats a part of the revision. */
const batchOf = (group: Group): number =>
  Math.min(MAX_BATCH, Math.ceil(MAX_BATCH_BYTES / JSON.stringify(currentOf(group)).length));

const isFailed = (input: StepInput, member: Member): boolean =>
  input.overdue.has(member.instance.id) && (member.condition === 'lost' || member.condition === 'ailing');

const inFlight = ({ staying, departing }: Roster): number =>
  departing.length + countOf(staying, ({ condition }) => condition === 'coming');

const retireLeaving: Rule = (input) => {
  const { leaving } = input.roster;
  const unanswered = leaving.flatMap(({ instance }) =>
    input.overdue.has(instance.run?.draining?.attempt ?? '') ? drainTimedOut(instance) : [],
  );
  return unanswered.length > 0 ? unanswered : retireAll(input, leaving);
};

const retireEveryone: Rule = (input) => {
  const { staying, leaving } = input.roster;
  return staying.length + leaving.length === 0
    ? [groupFact('group.destroyed', input.group)]
    : retireAll(input, staying);
};

/** It goes before the rules that heed health, so those judge the members that stay by their new checks. */
const updateInPlace: Rule = ({ cluster, group, roster: { lagging } }) =>
  lagging.length === 0
    ? []
    : lagging.slice(0, batchOf(group)).map(({ instance }) => changeInPlace(cluster, group, instance));

/** Its drain may fail, and then only an update would replace it. */
const mayYetStay = ({ instance, isCurrent }: Member): boolean =>
  !isCurrent && instance.goal !== 'destroyed' && !instance.member?.dismissed;

const trackUpdate: Rule = (input) => {
  const { cluster, group, roster, rolling, context } = input;
  const { update } = group;
  if (!update || update.state === 'done') return [];
  const ready = countOf(roster.current, isHealthy);
  if (roster.outdated.length === 0 && ready >= roster.target && !roster.leaving.some(mayYetStay))
    return [groupFact('group.updated', group, { update: { ...update, state: 'done', fault: null, deadline: null } })];
  if (!rolling) return [];
  const fault = faultOf(input, rolling);
  if (fault !== null) return failUpdate(cluster, group, rolling, fault, context);
  if (ready > rolling.ready) {
    const deadline = deadlineFor(cluster, group, context.now);
    return [groupFact('group.progressed', group, { update: { ...rolling, ready, deadline } })];
  }
  if (!rolling.deadline || rolling.deadline.setAfter !== input.expired) return [];
  const cause = holdupOf(cluster, group, roster);
  return failUpdate(cluster, group, rolling, { code: 'update-timed-out', ms: rolling.deadline.ms, cause }, context);
};

/** A host that falls silent says nothing about the template. */
function faultOf(input: StepInput, { since, rechecks }: Update): Reason | null {
  const { current, staying } = input.roster;
  const culprit =
    staying.find((member) => hasFailedDrain(member, since)) ??
    current.find((member) => {
      const { serial, state } = member.instance;
      return isFailed(input, member) && state !== 'orphaned' && (serial > since || (rechecks && state === 'running'));
    });
  return culprit ? memberReasonOf(input.cluster, culprit) : null;
}

const shrink: Rule = (input) => {
  const surge = input.group.update?.state === 'done' ? 0 : input.policy.maxSurge;
  return retireAll(input, surplusOf(input.group, input.roster, surge));
};

const grow: Rule = (input) => {
  const { cluster, group, roster, policy, rolling, context } = input;
  const { current, staying, outdated, leaving, departing, target } = roster;
  const held = new Set(group.logicalIds && [...staying, ...leaving].map(({ instance }) => instance.member?.logicalId));
  const missing = group.logicalIds?.filter((id) => !held.has(id));
  const surge = rolling && outdated.length > 0 ? policy.maxSurge : 0;
  const wanted =
    missing?.length ?? Math.min(target - current.length, target + surge - staying.length - departing.length);
  const count = Math.min(wanted, (policy.maxParallel ?? Infinity) - inFlight(roster));
  if (count <= 0)
    return group.obstacle === null ? [] : [groupFact('group.stalled', group, { obstacle: null }, NO_REASON)];

  const batch = Math.min(count, batchOf(group));
  const factory = new MemberFactory(cluster, group, context.newId);
  const facts: ClusterFact[] = [];
  while (facts.length < batch) {
    const logicalId = missing?.[facts.length];
    const fact = logicalId === undefined ? factory.next() : factory.forLogicalId(logicalId);
    if (!isRefused(fact)) facts.push(fact);
    else if (facts.length > 0) break;
    else {
      const reason = fact.refusal.detail;
      const details = { reason, reasonCode: 'cannot-create-member' } as const;
      return reason === group.obstacle ? [] : [groupFact('group.stalled', group, { obstacle: reason }, details)];
    }
  }
  return [groupFact('group.grew', group, { sequence: factory.sequence, obstacle: null }), ...facts];
};

/**
 * Old members need not be healthy for the roll to go on, but new ones must: each that is not takes up one of the places
 * that may be out of service. And a healthy member goes only while enough healthy ones stay.
 */
const roll: Rule = (input) => {
  const { cluster, group, roster, policy } = input;
  if (!input.rolling) return [];
  const { current, outdated, staying, target } = roster;
  const floor = Math.max(0, target - policy.maxUnavailable);
  const ready = countOf(current, isHealthy);
  const others = outdated.filter(({ instance }) => policy.last === null || instance.member?.logicalId !== policy.last);
  const due = others.length > 0 || ready + outdated.length < target ? others : outdated;
  let spareHealthy = countOf(staying, isHealthy) - floor;
  const chosen = due
    .filter((member) => (whyStuck(cluster, group, member) ?? whyNoUpdate(cluster, group, member)) === null)
    .sort((a, b) => byFirstToGo(a, b) || a.instance.serial - b.instance.serial)
    .slice(0, Math.max(0, ready + outdated.length - floor))
    .filter((member) => !isHealthy(member) || spareHealthy-- > 0);
  return retireAll(input, chosen);
};

/** The newest go first, so that a fault in the template or the check uses up one place, not one after another. */
const repair: Rule = (input) => {
  const { cluster, group, roster, policy, context } = input;
  const { update, repairs } = group;
  if (hasGivenUpRepairs(group)) {
    const hasRecovered = input.overdue.has(group.id) && isWell(roster);
    return hasRecovered ? [groupFact('group.recovered', group, { repairs: null })] : [];
  }
  // What made an update fail is kept for the operator to look at.
  const isEvidence = ({ instance, isCurrent }: Member): boolean =>
    update?.state === 'failed' && isCurrent && (instance.serial > update.since || update.rechecks);
  const chosen = roster.staying
    .filter((member) => isFailed(input, member) && !isEvidence(member) && whyStuck(cluster, group, member) === null)
    .sort((a, b) => b.instance.serial - a.instance.serial)
    .slice(0, Math.max(0, Math.min(MAX_BATCH, policy.maxParallel ?? Math.ceil(group.size / 10)) - inFlight(roster)));
  const [newest] = chosen;
  if (!newest) return [];
  const series =
    repairs && context.now - repairs.lastAt < SERIES_GAP_MS ? repairs : { since: cluster.position, strikes: 0 };
  const isStrike = newest.instance.serial > series.since && newest.instance.state !== 'orphaned';
  const { reason: cause, reasonCode } = reasonFields(memberReasonOf(cluster, newest));
  const next = { since: series.since, lastAt: context.now, strikes: series.strikes + Number(isStrike), cause };
  const instances = chosen.map(({ instance }) => instance.spec.name);
  const repaired = groupFact('group.repaired', group, { repairs: next }, { reason: cause, reasonCode, instances });
  return [repaired, ...retireAll(input, chosen)];
};
