// What keeps a unit from doing its work until somebody acts, and what to do about it.
import { describeReason, type Reason } from '../../../basics/reason';
import type { Cluster } from '../../../cluster';
import type { Instance, InstanceState } from '../../../entities/instance/instance';
import { hookNameOf, type UnitState } from '../../../entities/unit/unit';
import { serviceOf } from '../find';
import { nextHook, subordinatesOf } from './next-hook';

export const TROUBLE_CODES = [
  'hook-failed',
  'no-instance',
  'instance-down',
  'host-silent',
  'blocked',
  'removal-waits',
] as const;

/** `detail` says what is wrong. `advice` is whole sentences, with commands in backticks. */
export type Trouble = Readonly<{ code: (typeof TROUBLE_CODES)[number]; detail: string; advice: string }>;

/** The states that an instance does not leave by itself, each with the verb that brings it back. */
const WAY_BACK: Partial<Record<InstanceState, string>> = {
  stopped: 'start',
  held: 'start',
  broken: 'start',
  paused: 'unpause',
  suspended: 'resume',
};

export const failureReason = ({ duty: due, error }: NonNullable<UnitState['failure']>): Reason => ({
  code: 'hook-failed',
  hook: hookNameOf(due),
  error,
});

export const blockReasonOf = ({ workload }: UnitState): Reason | null =>
  workload?.state === 'blocked' ? { code: 'charm-blocked', message: workload.message } : null;

function instanceTrouble({ state, spec, run }: Instance): Trouble | null {
  const detail = `its instance ${spec.name} is ${state}`;
  if (state === 'orphaned' && run) {
    const advice = `Bring the host ${run.host} back. If it is off, an admin can run \`drover host fence ${run.host}\`.`;
    return { code: 'host-silent', detail, advice };
  }
  const verb = WAY_BACK[state];
  return verb ? { code: 'instance-down', detail, advice: `Run \`drover instance ${verb} ${spec.name}\`.` } : null;
}

/** What keeps its hooks from running. */
function obstacleOf(cluster: Cluster, unit: UnitState): Trouble | null {
  const { name, failure, evicted, goal } = unit;
  if (goal === 'abandoned' || serviceOf(cluster, unit).goal === 'abandoned') return null;
  if (failure) {
    const advice = `See \`drover unit log ${name}\`, then run the hook again with \`drover resolved ${name} --retry\`.`;
    return { code: 'hook-failed', detail: describeReason(failureReason(failure)), advice };
  }
  if (evicted !== null && goal === 'running')
    return { code: 'no-instance', detail: evicted, advice: `Run \`drover unit assign ${name}\`.` };
  const instance = cluster.instances.get(unit.instance ?? '');
  return instance ? instanceTrouble(instance) : null;
}

/** `what` cannot go until one of these units has run its hooks. */
export function removalTrouble(cluster: Cluster, what: string, awaited: readonly UnitState[]): Trouble | null {
  for (const unit of awaited) {
    const obstacle = obstacleOf(cluster, unit);
    if (obstacle)
      return { ...obstacle, code: 'removal-waits', detail: `${what} waits for ${unit.name}: ${obstacle.detail}` };
  }
  return null;
}

function leavingTrouble(cluster: Cluster, unit: UnitState): Trouble | null {
  const obstacle = obstacleOf(cluster, unit);
  if (!obstacle) return removalTrouble(cluster, 'its removal', subordinatesOf(cluster, unit));
  const advice = `${obstacle.advice} To skip its hooks, run \`drover unit remove ${unit.name} --force\`.`;
  return { code: obstacle.code, detail: `its removal waits: ${obstacle.detail}`, advice };
}

/** A charm that says `blocked` is no trouble while it has a hook to run, since that may be what it waits for. */
export function unitTroubleOf(cluster: Cluster, unit: UnitState): Trouble | null {
  if (unit.goal === 'removed') return leavingTrouble(cluster, unit);
  const obstacle = obstacleOf(cluster, unit);
  const block = unit.goal === 'running' ? blockReasonOf(unit) : null;
  if (obstacle || !block || unit.hook || nextHook(cluster, unit)) return obstacle;
  const advice = 'Give it the setting or the relation that it asks for.';
  return { code: 'blocked', detail: describeReason(block), advice };
}
