import type { Cluster, Instance, InstanceState } from '#libs/domain';
import { presentReasonOf } from './reasons';
import type { Rule, Scene } from './rule';

const STUCK: readonly InstanceState[] = ['pending', 'held', 'broken', 'paused'];

function standing(instance: Instance, { cluster, signals }: Scene): string | null {
  const reason = presentReasonOf(cluster, instance, signals.fenceOf);
  return reason === null ? null : `${instance.state}: ${reason}`;
}

const stuck: Rule<Instance> = (instance, scene) => (STUCK.includes(instance.state) ? standing(instance, scene) : null);

/** An admin has one entry for the host instead, which counts them. */
const onSilentHost: Rule<Instance> = (instance, scene) =>
  instance.run && !scene.audience.isAdmin && scene.cluster.hosts.named(instance.run.host)[0]?.liveness !== 'up'
    ? `${standing(instance, scene) ?? instance.state}. An admin can bring the host back, or fence it`
    : null;

const unreachable: Rule<Instance> = ({ state, run }) =>
  state === 'running' && run?.gateFault !== undefined ? `running: ${run.gateFault}` : null;

export const INSTANCE_RULES: readonly Rule<Instance>[] = [stuck, onSilentHost, unreachable];

/** One that is as it should be has no reason, unless it has yet to be placed. */
export function* instancesToCheck({ instances }: Cluster): Generator<Instance> {
  for (const instance of instances.values())
    if (instance.reason !== null || instance.state === 'pending') yield instance;
}
