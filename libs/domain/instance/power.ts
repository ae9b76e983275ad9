import type { Cluster } from '../cluster';
import { refuse } from '../decision';
import { abortMigration } from '../migration/outcome';
import { aside, saying, type StepFact } from './events';
import { aboutInstance, type Rule, wrongState } from './find';
import { hostedStep, isHeard } from './hosted';
import type { Instance, Run } from './instance';
import { inTurn, type Move } from './steps';
import { destroyed, isDownUnasked, queued, stopped } from './unhosted';

export type Stop = Readonly<{ force?: boolean }>;
export type MonitorCall = Readonly<{ execute: string; arguments: object }>;

export const isStartable = ({ state }: Instance): boolean => ['stopped', 'held', 'broken'].includes(state);

export const start: Rule = (instance) => {
  const { state } = instance;
  if (isStartable(instance)) return [queued(instance, { failedOn: [], crashes: 0 })];
  if (['pending', 'starting', 'resuming', 'running', 'migrating'].includes(state)) return [];
  return wrongState(instance, 'start', 'stopped, held or broken');
};

export const stop: Rule<Stop> = (instance, { force = false }, cluster) => {
  if (instance.goal === 'destroyed') return wrongState(instance, 'stop', 'in any state before that');
  const order: Move = (current) => {
    const { run, goal } = current;
    if (!run) return goal === 'stopped' && !isDownUnasked(current) ? null : stopped(current, null);
    const want = force || !deservesGrace(cluster, run) ? 'gone' : 'shutdown';
    if (goal === 'stopped' && want === run.want) return null;
    return hostedStep(cluster, 'instance.stopping', current, { goal: 'stopped', run: { ...run, want } });
  };
  return inTurn(instance, abortMigration(cluster, 'it was told to stop', { cancelled: true }), order);
};

export const destroy: Rule = (instance, _command, cluster) => {
  if (instance.goal === 'destroyed' && instance.run?.want !== 'shutdown') return [];
  if (instance.spec.protected)
    return refuse('conflict', `${instance.spec.name} is protected; turn that off to destroy it`);
  return destroying(cluster, instance, 'gone');
};

export function destroying(cluster: Cluster, instance: Instance, want: 'shutdown' | 'gone'): StepFact[] {
  const order: Move = (current) => {
    if (!current.run) return destroyed(current);
    const run = { ...current.run, want };
    return hostedStep(cluster, 'instance.destroying', current, { goal: 'destroyed', run, job: null });
  };
  return inTurn(instance, abortMigration(cluster, 'it is being destroyed', { cancelled: true }), order);
}

export const startInstance = aboutInstance(start);
export const stopInstance = aboutInstance(stop);
export const destroyInstance = aboutInstance(destroy);

export const restartInstance = aboutInstance((instance, _command, cluster) => {
  const { run, state, goal } = instance;
  if (state === 'stopping' && goal === 'running') return [];
  if (state !== 'running' || !run) return wrongState(instance, 'restart', 'running');
  return [hostedStep(cluster, 'instance.stopping', instance, { run: { ...run, want: 'shutdown' } })];
});

/** The gateway makes the call once this is in the log. Its arguments may hold a password. */
export const noteMonitorCall = aboutInstance<MonitorCall>((instance, command) => {
  if (instance.state !== 'running' && instance.state !== 'paused') {
    return wrongState(instance, 'take a monitor call', 'running or paused');
  }
  const fact = saying(aside('instance.monitored', instance), { execute: command.execute });
  return [{ ...fact, private: { qmpArguments: command.arguments } }];
});

/** There may be a guest to hear the power button. On a silent host there may be one that was never reported. */
const deservesGrace = (cluster: Cluster, run: Run): boolean =>
  run.want !== 'gone' && (run.reportedAfter !== null || run.want === 'shutdown' || !isHeard(cluster, run.host));
