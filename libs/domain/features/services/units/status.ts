import type { Reason } from '../../../basics/reason';
import type { Cluster } from '../../../cluster';
import { hookNameOf, isHeld, type Unit } from '../../../entities/unit/unit';
import { stateReasonOf } from '../../placement/room-index';
import { entryFacts } from './membership';
import { nextHook, subordinatesOf } from './next-hook';
import { hookCountOf } from './series';
import { blockReasonOf, failureReason } from './trouble';

/** What it is doing or waiting for. It is null for a unit that is up, and has been told all that there is to tell. */
export function unitReasonOf(cluster: Cluster, unit: Unit): Reason | null {
  const { failure, hook, goal } = unit;
  if (failure) return failureReason(failure);
  if (unit.instance === null) return { code: 'unassigned', error: unit.evicted };
  const due = hook?.duty ?? nextHook(cluster, unit);
  const isEntering = goal === 'running' && unit.phase === 'started' && entryFacts(cluster, unit).length > 0;
  const instance = cluster.instances.get(unit.instance);
  if (!instance) return { code: 'instance-destroyed' };
  const { spec, state } = instance;
  if (state !== 'running' && (due || state !== 'migrating'))
    return { code: 'waiting-for-instance', instance: spec.name, state, cause: stateReasonOf(cluster, instance) };
  if (!due) {
    const [subordinate] = goal === 'running' ? [] : subordinatesOf(cluster, unit);
    if (subordinate) return { code: 'waiting-for-subordinate', unit: subordinate.name };
    return goal !== 'running' || isEntering ? { code: 'waiting-for-orchestrator' } : blockReasonOf(unit);
  }
  if (unit.privateAddress === null) return { code: 'waiting-for-address', instance: spec.name };
  const name = hookNameOf(due);
  if (hook && isHeld(unit)) return { code: 'hook-held', hook: name, user: unit.debug?.user ?? '' };
  if (hook) return { code: 'hook-running', hook: name, series: hookCountOf(hook) };
  // A guest runs one hook at a time.
  const busy = cluster.units.of(instance.id).find((each) => each.hook);
  const after = busy?.hook ? { hook: hookNameOf(busy.hook.duty), unit: busy.name } : null;
  return { code: 'hook-queued', hook: name, after };
}
