// What becomes of an instance when its host reports that its run has ended.
import type { Cluster } from '../../cluster';
import type { StepFact } from '../../entities/instance/events';
import { memoryIdOf } from '../../entities/instance/files';
import { type Instance, type InstanceStatus, isEnding, type Run } from '../../entities/instance/instance';
import { type Crash, STABLE_AFTER_MS } from '../../basics/crash';
import { HOST_SHUTTING_DOWN, type RunReport } from '../../values/run-report';
import { memoryOriginOf } from '../placement/hardware';
import { backingOff, destroyed, held, queued, type RunFailure, stopped, suspended } from '../runs/without-run';

const MAX_FAILED_STARTS = 3;

const CODE_BY_CRASH = { panic: 'guest-panicked', watchdog: 'guest-hung' } as const;

export const reasonForCrash = (crash: Crash, host: string): RunFailure => ({ code: CODE_BY_CRASH[crash], host });

type Changes = Partial<InstanceStatus>;

/** Once a guest has executed, its disks are there, and memory that was saved before no longer matches them. */
export const bootedOn = (host: string): Changes => ({ home: host, memory: null, cpuPool: null, failedOn: [] });

export function ended(cluster: Cluster, instance: Instance, run: Run, report: RunReport, now: number): StepFact {
  if (instance.goal === 'destroyed') return destroyed(instance);
  const poweredOff = report.state === 'exited' && !isEnding(run);
  const booted = run.runningSince !== null || report.booted === true || poweredOff;
  const traces = booted ? bootedOn(run.host) : {};
  if (instance.goal === 'stopped')
    return stopped(instance, run.stoppedFor ?? (run.overdue === 'shutdown' ? { code: 'killed' } : null), traces);
  if (poweredOff) return stopped(instance, { code: 'powered-off' }, traces);
  if (run.overdue === 'start') return failedToStart(cluster, instance, run, 'it did not start in time', traces);
  if (isEnding(run)) return queued(instance, traces);
  // Nothing was tried, so nothing has failed.
  if (report.awaitsLock && !booted) return queued(instance);
  // A save that ends after its deadline is still a good one, and the guest is nowhere else.
  if (report.state === 'suspended' && run.saveAttempt !== undefined) return saved(cluster, instance, run);
  if (report.reason === HOST_SHUTTING_DOWN) return endedWithHost(instance, run, traces);
  const error = report.reason ?? `its host reported it ${report.state}, with no reason`;
  if (!booted) return failedToStart(cluster, instance, run, error, traces);
  const { host } = run;
  const cause: RunFailure = report.crash ? reasonForCrash(report.crash, host) : { code: 'crashed', host, error };
  if (!instance.spec.autostart) return stopped(instance, cause, traces);
  const wasStable = run.runningSince !== null && now - run.runningSince >= STABLE_AFTER_MS;
  const crashes = wasStable ? 1 : instance.crashes + 1;
  return backingOff(cluster, instance, { cause, inARow: crashes }, { ...traces, crashes });
}

/** The guest is not at fault, so nothing counts against it. One with `ha` does no worse than if its host had died. */
function endedWithHost(instance: Instance, run: Run, traces: Changes): StepFact {
  const reason = { code: 'host-shut-down', host: run.host } as const;
  const { autostart, ha } = instance.spec;
  const hasYetToStart = run.runningSince === null;
  const returns = autostart || hasYetToStart || ha;
  return returns ? queued(instance, traces, reason) : stopped(instance, reason, traces);
}

function saved(cluster: Cluster, instance: Instance, run: Run): StepFact {
  const [host] = cluster.hosts.named(run.host);
  return suspended(instance, { id: memoryIdOf(run), host: run.host, ...memoryOriginOf(instance, host) });
}

function failedToStart(cluster: Cluster, instance: Instance, run: Run, error: string, traces: Changes): StepFact {
  const failedOn = [...instance.failedOn, run.host];
  const cause: RunFailure = { code: instance.memory ? 'resume-failed' : 'start-failed', host: run.host, error };
  return failedOn.length >= MAX_FAILED_STARTS
    ? held(instance, cause, { ...traces, failedOn })
    : backingOff(cluster, instance, { cause, inARow: failedOn.length }, { ...traces, failedOn });
}
