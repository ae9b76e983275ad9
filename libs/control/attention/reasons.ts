import { awaitsHost, type Cluster, demandOf, type Instance, type Reason, reasonIn, whyUnplaced } from '#libs/domain';
import type { Signals } from './rule';

/** An instance's reason, with what the log does not hold: what its host's fence waits for, and why it fits nowhere. */
export function presentReasonOf(cluster: Cluster, instance: Instance, fenceOf: Signals['fenceOf']): Reason | null {
  const { state, run } = instance;
  const fence = state === 'orphaned' && run?.guarded ? fenceOf(run.host) : null;
  if (run && fence !== null) return { code: 'host-silent', host: run.host, fence };
  if (!awaitsHost(instance)) return reasonIn(instance);
  if (cluster.root.recovering) return { code: 'cluster-recovering' };
  const cause = whyUnplaced(cluster, demandOf(cluster, instance));
  if (state === 'pending') return cause;
  return cause ? { code: 'failover-no-room', loss: { code: 'host-fenced' }, cause } : reasonIn(instance);
}
