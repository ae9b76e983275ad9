// The timers of one group. They decide nothing: the step that they ask for is decided again by the manager.
import {
  type Cluster,
  type Command,
  currentOf,
  type Group,
  hasGivenUpRepairs,
  isWell,
  type Member,
  nextStepOf,
  dryRunContext,
  type Roster,
  rosterOf,
  unfailedDrainOf,
} from '#libs/domain';
import type { Moment } from '../../proposer';

/** Nothing tells a group that a network has addresses again, or that a setting was raised. */
const OBSTACLE_RETRY_MS = 2000;
/** Beyond the time that the host itself allows a drain. */
const DRAIN_SLACK_MS = 30_000;
/** A member that passes its checks and soon fails must not win its group a new series of repairs. */
const RECOVERY_MS = 600_000;
const MAX_OVERDUE = 1000;

/** `of` tells one wait from the next. */
type Timer = Readonly<{ of: string | number; dueAt: number }>;

type Wait = Readonly<{ id: string; of: string; ms: number }>;

/** A member's wait begins anew when the orchestrator restarts, which errs on the side of keeping it. */
function waitOf({ instance, condition, healthPolicy }: Member, graceMs: number): Wait | null {
  const { id, goal, run } = instance;
  if (goal === 'destroyed') return null;
  const drain = unfailedDrainOf(run);
  if (drain) {
    const ms = (healthPolicy?.drains ?? []).reduce((sum, { timeoutMs }) => sum + timeoutMs, DRAIN_SLACK_MS);
    return { id: drain.attempt, of: 'drain', ms };
  }
  if (condition === 'lost') return { id, of: condition, ms: 0 };
  return condition === 'ailing' ? { id, of: condition, ms: graceMs } : null;
}

export class GroupWatch {
  /** When to look at the group again, if nothing changes and it had no step to take. */
  wakeAt = Infinity;
  /** By the id that a step names: the member's, its drain's, or the group's for its recovery. */
  private members = new Map<string, Timer>();
  private deadline: Timer | undefined;
  private rest: Timer | undefined;

  /** `startedAfter` is where the log stood when this orchestrator began. */
  constructor(
    private readonly cluster: Cluster,
    private readonly startedAfter: number,
  ) {}

  plan(group: Group, now: Moment): Command<'StepGroup'>[] {
    const roster = rosterOf(this.cluster, group);
    this.setTimers(group, roster, now);
    const isDue = ({ dueAt }: Timer): boolean => dueAt <= now.steadyMs;
    const isRested = !this.rest || isDue(this.rest);
    const overdue = [...this.members]
      .flatMap(([id, timer]) => (isRested && isDue(timer) ? id : []))
      .slice(-MAX_OVERDUE);
    const expired = this.deadline && isDue(this.deadline) ? Number(this.deadline.of) : undefined;
    const step = { type: 'StepGroup', group: group.id, overdue, expired } as const;
    const events = nextStepOf(this.cluster, group, roster, step, dryRunContext('orchestrator', now.wallMs)).length;
    if (events > 0) return [{ ...step, events }];

    this.wakeAt = group.obstacle === null ? Infinity : now.steadyMs + OBSTACLE_RETRY_MS;
    for (const timer of [...this.members.values(), this.deadline, this.rest])
      if (timer && !isDue(timer)) this.wakeAt = Math.min(this.wakeAt, timer.dueAt);
    return [];
  }

  private setTimers(group: Group, roster: Roster, { steadyMs, wallMs }: Moment): void {
    const keep = (timer: Timer | undefined, of: Timer['of'], ms: number): Timer =>
      timer?.of === of ? timer : { of, dueAt: steadyMs + ms };
    const { graceMs } = currentOf(group).policy;
    const members = new Map<string, Timer>();
    for (const member of [...roster.staying, ...roster.leaving]) {
      const wait = waitOf(member, graceMs);
      if (wait) members.set(wait.id, keep(this.members.get(wait.id), wait.of, wait.ms));
    }
    if (hasGivenUpRepairs(group) && isWell(roster))
      members.set(group.id, keep(this.members.get(group.id), 'recovery', RECOVERY_MS));
    this.members = members;

    const { repairs, update } = group;
    this.rest = repairs ? keep(this.rest, repairs.lastAt, 1000 * 2 ** repairs.strikes) : undefined;
    const deadline = update?.deadline;
    const leftMs =
      deadline && deadline.setAfter < this.startedAfter ? Math.min(deadline.dueAt - wallMs, deadline.ms) : deadline?.ms;
    this.deadline = deadline ? keep(this.deadline, deadline.setAfter, leftMs ?? 0) : undefined;
  }
}
