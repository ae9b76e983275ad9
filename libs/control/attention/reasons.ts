import { awaitsHost, type Cluster, demandOf, type Instance, whyUnplaced } from '#libs/domain';
import type { Signals } from './rule';

export const RECOVERING =
  'the log was restored, and nothing is placed, stopped, fenced or deleted until every host has reported';

/** An instance's reason, with what the log does not hold: what its host's fence waits for, and why it fits nowhere. */
export function presentReasonOf(cluster: Cluster, instance: Instance, fenceOf: Signals['fenceOf']): string | null {
  const { state, reason, run } = instance;
  const fence = state === 'orphaned' && run?.guarded ? fenceOf(run.host) : null;
  if (fence !== null) return `its host ${run?.host ?? ''} is silent, and ${fence}`;
  if (!awaitsHost(instance)) return reason;
  if (cluster.root.recovering) return RECOVERING;
  const why = whyUnplaced(cluster, demandOf(cluster, instance));
  return state === 'pending' ? why : why === null ? reason : `its host was fenced, and ${why}`;
}
