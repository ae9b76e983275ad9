// The log opens one step at a time, and only the host's report closes it. Until then nobody knows what the guest has, so
// a migration stays queued, a suspend is held back, and no job may save its memory or move its devices.
import { isSame } from '../../basics/differences';
import type { ReasonData } from '../../basics/reason';
import { type RefusedFor, refuseFor } from '../../basics/refusal';
import type { Cluster } from '../../cluster';
import type { HostProfile } from '../../entities/host/host';
import { appliedBeside, appliedSpecOf } from '../../entities/instance/applied';
import { sameStateStep, type StepFact } from '../../entities/instance/events';
import { type Instance, isEnding, type Run } from '../../entities/instance/instance';
import { editHardware } from '../../values/hardware';
import { type ChangeOutcome, LIVE_FEATURE, LIVE_FIELDS, type LiveChange } from '../../values/live-change';
import { planFor } from './plan';

const until = (when: string): ReasonData => ({ code: 'change-waits', until: when });

/** Why no step can begin just now, other than that one is open. `reported` is what its host says in this very command. */
export function whyNoStep(
  { hosts }: Pick<Cluster, 'hosts'>,
  { run, migration, job }: Instance,
  reported?: HostProfile,
): ReasonData | null {
  if (!run || run.want === 'suspended') return until('it is resumed');
  if (isEnding(run)) return { code: 'change-needs-boot', why: 'it is stopping' };
  const [host] = hosts.named(run.host);
  if (!host || host.awaited || (host.liveness !== 'up' && !reported)) return until(`${run.host} is heard from`);
  if (migration || run.arriving) return until('its migration has ended');
  if (!(reported ?? host.profile)?.features.includes(LIVE_FEATURE))
    return { code: 'change-needs-boot', why: `the agent of ${run.host} cannot change a guest that runs` };
  if (run.runningSince === null) return until('it runs');
  return job ? until(`the work on its disks (${job.kind}) is done`) : null;
}

export function beginStep(cluster: Cluster, instance: Instance, reported?: HostProfile): StepFact | null {
  const { run, applied } = instance;
  if (!applied || !run || run.change || whyNoStep(cluster, instance, reported)) return null;
  for (const field of LIVE_FIELDS) {
    const plan = field in applied ? planFor(cluster, instance, field) : undefined;
    if (!plan || 'waits' in plan) continue;
    // A restored log has the same positions again.
    const attempt = `${cluster.root.generation}-${cluster.position}`;
    const change = { attempt, field, ...plan };
    return sameStateStep('instance.applying', instance, { run: { ...run, change } }, { change: plan.value });
  }
  return null;
}

/** The part of a step that has reached the guest, if any has. */
function doneOf(instance: Instance, change: LiveChange, { error, cores = 0 }: ChangeOutcome): LiveChange | null {
  if (error === null) return change;
  const missing = (change.value.cores ?? 0) - cores;
  if (missing < 0 || cores <= appliedSpecOf(instance).cores) return null;
  const { growth } = change.hardware;
  const hardware = growth ? { growth: { ...growth, addedCores: growth.addedCores - missing } } : {};
  return { ...change, value: { cores }, hardware };
}

export function endStep(instance: Instance, run: Run, outcome: ChangeOutcome | undefined): StepFact | null {
  const { change } = run;
  if (!change || change.attempt !== outcome?.attempt) return null;
  const { error } = outcome;
  const done = doneOf(instance, change, outcome);
  const has = { ...appliedSpecOf(instance), ...done?.value };
  const isStillWanted = error !== null && !isSame(has[change.field], instance.spec[change.field]);
  const failedChanges = isStillWanted ? { ...run.failedChanges, [change.field]: error } : run.failedChanges;
  const status = {
    run: { ...run, change: undefined, failedChanges },
    applied: appliedBeside(instance.spec, has),
    ...(done && { hardware: editHardware(instance.hardware, done.hardware) }),
  };
  return error === null
    ? sameStateStep('instance.applied', instance, status, { change: change.value })
    : sameStateStep('instance.apply-failed', instance, status, { change: change.value, error });
}

/** For work that depends on just what devices the guest has. */
export const busyChanging = ({ spec, run }: Instance): RefusedFor | null =>
  run?.change ? refuseFor('conflict', { code: 'being-changed', host: run.host, instance: spec.name }) : null;
