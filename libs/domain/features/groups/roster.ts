// How a group's members stand. It is worked out, never stored.
import type { Reason } from '../../basics/reason';
import type { Cluster } from '../../cluster';
import { currentOf, type GroupState, type Update } from '../../entities/group/group';
import type { HealthPolicy } from '../../entities/group/revision';
import { type Instance, type Run, unfailedDrainOf } from '../../entities/instance/instance';
import { stateReasonOf } from '../placement/room-index';
import { isHostUp } from '../runs/with-run';
import { canBecome, sourceOf } from './changes';
import { healthPolicyOf } from './find';

/**
 * - `coming`: on its way to healthy, under a deadline of its own.
 * - `waiting`: out of service, and a replacement would not help or is not wanted.
 * - `ailing`: replaced if it stays so for the grace time.
 * - `lost`: replaced now.
 */
export type MemberCondition = 'healthy' | 'coming' | 'waiting' | 'ailing' | 'lost';

export type Member = Readonly<{
  instance: Instance;
  /** No update needs to replace it. */
  isCurrent: boolean;
  /** It is current, and has yet to take on changes in place. */
  lags: boolean;
  condition: MemberCondition;
  healthPolicy: HealthPolicy | null;
}>;

export type Roster = Readonly<{
  staying: readonly Member[];
  current: readonly Member[];
  outdated: readonly Member[];
  lagging: readonly Member[];
  /** Those that are being drained or destroyed. */
  leaving: readonly Member[];
  /** The same, less those that only a silent host still holds, for which nothing should wait. */
  departing: readonly Member[];
  /** How many members it is to have just now. */
  target: number;
}>;

export const isHealthy = ({ condition }: Member): boolean => condition === 'healthy';

/** Whether a drain that began at or after that position in the log has failed. */
export const hasFailedDrain = ({ instance: { run } }: Member, since = 0): boolean =>
  run?.draining?.error !== undefined && run.draining.since >= since;

export const countOf = (members: readonly Member[], test: (member: Member) => boolean): number =>
  members.reduce((count, member) => count + Number(test(member)), 0);

export const isUnderWay = (update: Update | null): update is Update & { state: 'rolling' | 'paused' } =>
  update?.state === 'rolling' || update?.state === 'paused';

const healthOf = (run: Run | null, healthPolicy: HealthPolicy | null): Run['health'] =>
  run?.health?.care === healthPolicy?.id ? run?.health : undefined;

const BY_HEALTH = { starting: 'coming', healthy: 'healthy', failing: 'waiting', unhealthy: 'lost' } as const;

function conditionOf(instance: Instance, healthPolicy: HealthPolicy | null): MemberCondition {
  const { state, run, member, home, deadline, failedOn, spec } = instance;
  switch (state) {
    case 'running':
    case 'migrating':
      return healthPolicy?.checks.length ? BY_HEALTH[healthOf(run, healthPolicy)?.state ?? 'starting'] : 'healthy';
    case 'starting':
    case 'resuming':
    case 'unpausing':
      return 'coming';
    case 'pending':
      // A logical id waits for a host that reboots, as it does for one that is silent.
      if (instance.reasonCode === 'host-shut-down' && member?.logicalId !== null) return 'waiting';
      // One that has run is tied to a host by its disks, or keeps crashing. A new one would not be.
      if (home !== null && !(spec.ha && deadline === null)) return 'ailing';
      return failedOn.length > 0 ? 'coming' : 'waiting';
    case 'orphaned':
      // It may well be running, so a logical id is not given to another; and a leased run has failover.
      return run?.guarded || member?.logicalId !== null ? 'waiting' : 'ailing';
    case 'stopped':
      return 'ailing';
    case 'held':
      return 'lost';
    default:
      return 'waiting';
  }
}

const isLeaving = ({ goal, member, run }: Instance): boolean =>
  goal === 'destroyed' || member?.dismissed === true || unfailedDrainOf(run) !== undefined;

export function memberOf(group: GroupState, instance: Instance): Member {
  const revision = currentOf(group);
  const { hash, policy } = revision;
  const healthPolicy = healthPolicyOf(group, instance);
  const { member } = instance;
  const lags = member?.hash !== hash && canBecome(sourceOf(group, instance), revision);
  const isCurrent = member?.hash === hash || lags || (!!policy.never && member?.logicalId === policy.never);
  return { instance, isCurrent, lags, healthPolicy, condition: conditionOf(instance, healthPolicy) };
}

export function rosterOf(cluster: Cluster, group: GroupState, instances = cluster.instances.membersOf(group)): Roster {
  const [current, outdated, leaving]: [Member[], Member[], Member[]] = [[], [], []];
  for (const instance of instances) {
    const member = memberOf(group, instance);
    (isLeaving(instance) ? leaving : member.isCurrent ? current : outdated).push(member);
  }
  const departing = leaving.filter(({ instance: { run, remnants, goal } }) =>
    [run, ...remnants].some((each) => (each ? isHostUp(cluster, each.host) : goal !== 'destroyed')),
  );
  const target = isUnderWay(group.update) ? group.update.size : group.size;
  const lagging = current.filter(({ lags }) => lags);
  return { staying: [...outdated, ...current], current, outdated, lagging, leaving, departing, target };
}

/** Why a member is not healthy. */
export function memberReasonOf(cluster: Cluster, { instance, healthPolicy }: Member): Reason {
  const { state, run, goal } = instance;
  const member = instance.spec.name;
  if (run?.draining?.error !== undefined) return { code: 'member-drain-failed', member, error: run.draining.error };
  if (run?.draining && goal !== 'destroyed') return { code: 'member-draining', member };
  if (instance.member?.dismissed && goal !== 'destroyed') return { code: 'member-dismissed', member };
  if (healthPolicy?.checks.length && (state === 'running' || state === 'migrating')) {
    const health = healthOf(run, healthPolicy);
    if (!health) return { code: 'member-not-ready', member, error: 'its host has not checked it' };
    const error = health.reason ?? 'no check has passed';
    if (health.state === 'starting') return { code: 'member-not-ready', member, error };
    if (health.state !== 'healthy') return { code: 'member-unhealthy', member, error };
  }
  return { code: 'member-not-running', member, state, cause: stateReasonOf(cluster, instance) };
}
