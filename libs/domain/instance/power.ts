import type { Cluster } from '../cluster';
import { aboutInstance, type InstanceRef, wrongState } from './find';
import { hostedStep, isHeard } from './hosted';
import type { Run } from './instance';
import { queued, stopped } from './unhosted';

export type StopInstance = InstanceRef & Readonly<{ force?: boolean }>;

export const startInstance = aboutInstance((instance) => {
  const { state } = instance;
  if (state === 'stopped' || state === 'held') return [queued(instance, { failedOn: [], crashes: 0 })];
  if (state === 'pending' || state === 'starting' || state === 'running') return [];
  return wrongState(instance, 'start', 'stopped or held');
});

export const stopInstance = aboutInstance<StopInstance>((instance, { force = false }, cluster) => {
  const { run, goal } = instance;
  if (goal === 'destroyed') return wrongState(instance, 'stop', 'pending, starting, running, held or orphaned');
  if (!run) return goal === 'stopped' ? [] : [stopped(instance, null)];
  const want = force || !deservesGrace(cluster, run) ? 'gone' : 'shutdown';
  if (goal === 'stopped' && want === run.want) return [];
  return [hostedStep(cluster, 'instance.stopping', instance, { goal: 'stopped', run: { ...run, want } })];
});

export const restartInstance = aboutInstance((instance, _command, cluster) => {
  const { run, state, goal } = instance;
  if (state === 'stopping' && goal === 'running') return [];
  if (state !== 'running' || !run) return wrongState(instance, 'restart', 'running');
  return [hostedStep(cluster, 'instance.stopping', instance, { run: { ...run, want: 'shutdown' } })];
});

/** There may be a guest to hear the power button. On a silent host there may be one that was never reported. */
const deservesGrace = (cluster: Cluster, run: Run): boolean =>
  run.want !== 'gone' && (run.reportedAfter !== null || run.want === 'shutdown' || !isHeard(cluster, run.host));
