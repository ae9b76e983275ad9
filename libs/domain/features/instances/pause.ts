import type { Run } from '../../entities/instance/instance';
import { stepWithRun } from '../runs/with-run';
import { queued } from '../runs/without-run';
import { aboutInstance, busyDisks, wrongState } from './find';

export const pauseInstance = aboutInstance((instance, _command, cluster) => {
  const { run, state } = instance;
  if (run?.want === 'paused' && (state === 'pausing' || state === 'paused')) return [];
  if (!run || !['running', 'unpausing', 'paused'].includes(state)) return wrongState(instance, 'pause', 'running');
  const pausing: Run = { ...run, want: 'paused', paused: run.paused && { reason: null }, setback: undefined };
  return [stepWithRun(cluster, 'instance.pausing', instance, { run: pausing })];
});

export const unpauseInstance = aboutInstance((instance, _command, cluster) => {
  const { run, state } = instance;
  if (state === 'running' || state === 'unpausing') return [];
  if (!run || (state !== 'paused' && state !== 'pausing')) return wrongState(instance, 'unpause', 'paused');
  if (run.want === 'running') return wrongState(instance, 'unpause', 'paused by a user');
  const unpausing: Run = { ...run, want: 'running', setback: undefined };
  return [stepWithRun(cluster, 'instance.unpausing', instance, { run: unpausing })];
});

export const suspendInstance = aboutInstance((instance, _command, cluster, { newId }) => {
  const { run, state } = instance;
  if (state === 'suspending' || state === 'suspended') return [];
  if (!run || (state !== 'running' && state !== 'paused')) return wrongState(instance, 'suspend', 'running', 'paused');
  const saving: Run = { ...run, want: 'suspended', saveAttempt: newId(), setback: undefined };
  const fact = stepWithRun(cluster, 'instance.suspending', instance, { goal: 'suspended', run: saving });
  return busyDisks(cluster, instance) ?? [fact];
});

export const resumeInstance = aboutInstance((instance) => {
  const { state, memory } = instance;
  if (memory && (state === 'suspended' || state === 'held')) return [queued(instance, { failedOn: [] })];
  if (state === 'running' || state === 'resuming' || (memory && state === 'pending')) return [];
  return wrongState(instance, 'resume', 'suspended');
});
