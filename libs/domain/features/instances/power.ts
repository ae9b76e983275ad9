import { refuseFor } from '../../basics/refusal';
import type { Cluster, ClusterFact } from '../../cluster';
import { sameStateStep } from '../../entities/instance/events';
import type { Instance, InstanceStatus, Run } from '../../entities/instance/instance';
import { inTurn, type Transition } from '../../entities/instance/steps';
import { cancelling } from '../jobs/cancel';
import { abortMigration } from '../runs/end-migration';
import { isHostUp, stepWithRun } from '../runs/with-run';
import { destroyed, isDownUnasked, queued, stopped } from '../runs/without-run';
import type { Purging } from '../volumes/discard';
import { aboutInstance, type Rule, wrongState } from './find';

export type Stop = Readonly<{ force?: boolean }>;
export type MonitorCall = Readonly<{ execute: string; arguments: object }>;

export const isStartable = ({ state }: Instance): boolean => ['stopped', 'held', 'broken'].includes(state);

export const start: Rule = (instance) => {
  const { state } = instance;
  if (isStartable(instance)) return [queued(instance, { failedOn: [], crashes: 0 })];
  if (['pending', 'starting', 'resuming', 'running', 'migrating'].includes(state)) return [];
  return wrongState(instance, 'start', 'stopped', 'held', 'broken');
};

export const stop: Rule<Stop> = (instance, { force = false }, cluster) => {
  if (instance.goal === 'destroyed') return wrongState(instance, 'stop', 'in any state before that');
  const order: Transition = (current) => {
    const { run, goal } = current;
    if (!run) return goal === 'stopped' && !isDownUnasked(current) ? null : stopped(current, null);
    const want = force || !deservesGrace(cluster, run) ? 'gone' : 'shutdown';
    if (goal === 'stopped' && want === run.want) return null;
    return stepWithRun(cluster, 'instance.stopping', current, { goal: 'stopped', run: { ...run, want } });
  };
  // A stop discards saved memory, which a move would then find missing.
  const job = instance.memory && instance.job?.kind === 'move' ? cluster.jobs.get(instance.job.id) : undefined;
  const cancelled = job?.work.memory ? cancelling(job, `${instance.spec.name} was told to stop`, false) : [];
  return [
    ...cancelled,
    ...inTurn(instance, abortMigration(cluster, 'it was told to stop', { cancelled: true }), order),
  ];
};

export const destroy: Rule<Purging> = (instance, { purge = false }, cluster) => {
  const isOrdered = instance.goal === 'destroyed' && instance.run?.want !== 'shutdown';
  if (isOrdered && (!purge || instance.skipsTrash)) return [];
  if (instance.spec.protected) return refuseFor('conflict', { code: 'protected', instance: instance.spec.name });
  return destroying(cluster, instance, 'gone', purge ? { skipsTrash: true } : {});
};

export function destroying(
  cluster: Cluster,
  instance: Instance,
  want: 'shutdown' | 'gone',
  changes: Pick<InstanceStatus, 'skipsTrash'> = {},
): ClusterFact[] {
  const order: Transition = (current) => {
    if (!current.run) return destroyed(current, changes);
    const run = { ...current.run, want };
    return stepWithRun(cluster, 'instance.destroying', current, { goal: 'destroyed', run, ...changes });
  };
  const why = 'it is being destroyed';
  const job = cluster.jobs.get(instance.job?.id ?? '');
  // A clone outlives its source, so the job that makes it is left to finish.
  const isCloneSource = job?.kind === 'clone' && job.work.instances[0] === instance.id;
  const cancelled = isCloneSource ? [] : cancelling(job, `${instance.spec.name} was destroyed`, true);
  return [...cancelled, ...inTurn(instance, abortMigration(cluster, why, { cancelled: true }), order)];
}

export const startInstance = aboutInstance(start);
export const stopInstance = aboutInstance(stop);
export const destroyInstance = aboutInstance(destroy);

export const restartInstance = aboutInstance((instance, _command, cluster) => {
  const { run, state, goal } = instance;
  if (state === 'stopping' && goal === 'running') return [];
  if (state !== 'running' || !run) return wrongState(instance, 'restart', 'running');
  return [stepWithRun(cluster, 'instance.stopping', instance, { run: { ...run, want: 'shutdown' } })];
});

/** The gateway makes the call once this is in the log. Its arguments may hold a password. */
export const noteMonitorCall = aboutInstance<MonitorCall>((instance, command) => {
  if (instance.state !== 'running' && instance.state !== 'paused')
    return wrongState(instance, 'take a monitor call', 'running', 'paused');
  const fact = sameStateStep('instance.monitored', instance, {}, { execute: command.execute });
  return [{ ...fact, private: { qmpArguments: command.arguments } }];
});

/** There may be a guest to hear the power button. On a silent host there may be one that was never reported. */
const deservesGrace = (cluster: Cluster, run: Run): boolean =>
  run.want !== 'gone' && (run.reportedAfter !== null || run.want === 'shutdown' || !isHostUp(cluster, run.host));
