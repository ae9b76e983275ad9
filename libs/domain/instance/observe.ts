// What a host's report of one run means for its instance.
import type { Cluster } from '../cluster';
import { isSame } from '../differences';
import type { InstanceFact } from './events';
import { hostedStep } from './hosted';
import type { Instance, OpenForward, Run } from './instance';
import { backingOff, destroyed, held, queued, stopped } from './unhosted';

export const RUN_STATES = ['starting', 'running', 'paused', 'exited', 'failed', 'suspended'] as const;

export type RunReport = Readonly<{
  run: string;
  state: (typeof RUN_STATES)[number];
  reason?: string;
  /** The guest executed before it ended, even if no report said `running`. */
  booted?: boolean;
  addresses?: readonly string[];
  forwards?: readonly OpenForward[];
}>;

const MAX_FAILED_STARTS = 3;

/** A guest that stays up this long starts its back-off afresh. */
const STABLE_AFTER_MS = 600_000;

export const endsRun = ({ state }: Pick<RunReport, 'state'>): boolean =>
  state === 'exited' || state === 'failed' || state === 'suspended';

/** Whether the report says what the log does not. A run only moves forward, so a late report is never news. */
export function isNews(run: Run, report: RunReport): boolean {
  if (endsRun(report)) return true;
  if (run.want === 'gone') return false;
  if (report.state === 'starting') return run.reportedAfter === null;
  if (run.runningSince === null) return true;
  return report.addresses !== undefined && !isSame(report.addresses.toSorted(), run.addresses.toSorted());
}

/** The event for a report that is news. */
export function observe(cluster: Cluster, instance: Instance, run: Run, report: RunReport, now: number): InstanceFact {
  if (endsRun(report)) return observeEnd(cluster, instance, run, report, now);
  const reported = { ...run, reportedAfter: run.reportedAfter ?? cluster.position };
  if (report.state === 'starting') return hostedStep(cluster, 'instance.launching', instance, { run: reported }, true);
  const { addresses = run.addresses, forwards = run.forwards } = report;
  if (run.runningSince !== null) {
    return hostedStep(cluster, 'instance.addressed', instance, { run: { ...run, addresses } }, true);
  }
  const running = { ...reported, runningSince: now, addresses, forwards };
  return hostedStep(cluster, 'instance.running', instance, { run: running, home: run.host, failedOn: [] }, true);
}

function observeEnd(cluster: Cluster, instance: Instance, run: Run, report: RunReport, now: number): InstanceFact {
  if (instance.goal === 'destroyed') return destroyed(instance);
  const poweredOff = report.state === 'exited' && run.want === 'running';
  const booted = run.runningSince !== null || report.booted === true || poweredOff;
  const home = booted ? run.host : instance.home;
  if (instance.goal === 'stopped') {
    return stopped(instance, run.overdue === 'shutdown' ? 'killed, as it ignored the power button' : null, { home });
  }
  if (poweredOff) return stopped(instance, 'the guest powered itself off', { home });
  if (run.overdue === 'start') return failedToStart(cluster, instance, run, 'it did not start in time', home);
  if (run.want !== 'running') return queued(instance, { home });
  const reason = report.reason ?? `its host reported it ${report.state}, with no reason`;
  if (!booted) return failedToStart(cluster, instance, run, reason, home);
  const cause = `it failed on ${run.host}: ${reason}`;
  if (!instance.spec.autostart) return stopped(instance, cause, { home });
  const wasStable = run.runningSince !== null && now - run.runningSince >= STABLE_AFTER_MS;
  const crashes = wasStable ? 1 : instance.crashes + 1;
  return backingOff(cluster, instance, { cause, inARow: crashes }, { crashes, home, failedOn: [] });
}

function failedToStart(
  cluster: Cluster,
  instance: Instance,
  run: Run,
  reason: string,
  home: string | null,
): InstanceFact {
  const failedOn = [...instance.failedOn, run.host];
  const cause = `it could not start on ${run.host}: ${reason}`;
  return failedOn.length >= MAX_FAILED_STARTS
    ? held(instance, cause, { failedOn, home })
    : backingOff(cluster, instance, { cause, inARow: failedOn.length }, { failedOn, home });
}
