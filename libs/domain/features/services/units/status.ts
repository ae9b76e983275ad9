import type { Cluster } from '../../../cluster/cluster';
import { type Hook, hookNameOf, isHeld, type Unit } from '../../../entities/unit/unit';
import { describeState } from '../../placement/room-index';
import { entryFacts } from './membership';
import { nextHook, subordinatesOf } from './next-hook';
import { hookCountOf } from './series';
import { describeBlock, describeFailure } from './trouble';

/** A guest runs one hook at a time. */
function describeQueue(cluster: Cluster, instance: string): string {
  const busy = cluster.units.of(instance).find(({ hook }) => hook);
  return busy?.hook ? `, after ${hookNameOf(busy.hook.duty)} of ${busy.name} in the same guest` : '';
}

const inSeries = (hook: Hook): string => (hookCountOf(hook) > 1 ? `, in a series of ${hookCountOf(hook)} hooks` : '');

/** What it is doing or waiting for. It is null for a unit that is up, and has been told all that there is to tell. */
export function unitReasonOf(cluster: Cluster, unit: Unit): string | null {
  const { failure, hook, goal } = unit;
  if (failure) return describeFailure(failure);
  if (unit.instance === null) return `${unit.evicted ?? 'it is unassigned'}; assign it an instance`;
  const due = hook?.duty ?? nextHook(cluster, unit);
  const isEntering = goal === 'running' && unit.phase === 'started' && entryFacts(cluster, unit).length > 0;
  const instance = cluster.instances.get(unit.instance);
  if (!instance) return 'its instance was destroyed';
  const { spec, state } = instance;
  if (state !== 'running' && (due || state !== 'migrating'))
    return `waiting for ${spec.name}, which is ${describeState(cluster, instance)}`;
  if (!due) {
    const [subordinate] = goal === 'running' ? [] : subordinatesOf(cluster, unit);
    if (subordinate) return `waiting for ${subordinate.name} to go`;
    return goal !== 'running' || isEntering ? 'waiting for the orchestrator' : describeBlock(unit);
  }
  if (unit.privateAddress === null)
    return `waiting for ${spec.name} to boot, and for its guest agent to tell its address`;
  if (!hook) return `waiting to run ${hookNameOf(due)}${describeQueue(cluster, instance.id)}`;
  return isHeld(unit)
    ? `holding ${hookNameOf(due)} for ${unit.debug?.user ?? ''}`
    : `running ${hookNameOf(due)}${inSeries(hook)}`;
}
