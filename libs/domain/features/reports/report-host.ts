import { isSame } from '../../basics/differences';
import type { Cluster, ClusterFact, Context } from '../../cluster';
import { type Host, type HostProfile, hostStream } from '../../entities/host/host';
import { Steps, type Transition } from '../../entities/instance/steps';
import type { JobReport, RunReport } from '../../values/run-report';
import { aboutHost, type HostRef } from '../hosts/find';
import { awaitsFiles, isImport } from '../../entities/job/job';
import { takeFound } from '../imports/found';
import { endJob } from '../jobs/end';
import { foldersFoundBy } from '../pools/manage';
import { abortMigration } from '../runs/end-migration';
import { stepWithRun } from '../runs/with-run';
import { hookEnded } from '../services/units/hook';
import { observe } from './observe';

/** The news in a heartbeat. A run that it leaves out is as the log has it. */
export type ReportHost = HostRef &
  Readonly<{
    profile: HostProfile;
    /** It has held an epoch this high, or its slot has a mark just below. */
    minEpoch?: number;
    runs: readonly RunReport[];
    jobs?: readonly JobReport[];
    purged: readonly string[];
  }>;

/** Free space moves all the time, so it is logged only when it has moved by a twentieth, and 16 MiB. */
const hasDrifted = (logged: number | null, now: number | null): boolean =>
  logged === null || now === null ? logged !== now : Math.abs(logged - now) > Math.max(16, logged / 20);

export function hasNewProfile({ liveness, profile: logged }: Host, profile: HostProfile): boolean {
  if (liveness !== 'up' || !logged) return true;
  const { diskFreeMiB, sharedFreeMiB } = logged;
  const pools = profile.pools?.map((pool) => {
    const { freeMiB = 0, totalMiB = 0 } = logged.pools?.find(({ name }) => name === pool.name) ?? {};
    return hasDrifted(freeMiB, pool.freeMiB) || hasDrifted(totalMiB, pool.totalMiB)
      ? pool
      : { ...pool, freeMiB, totalMiB };
  });
  return (
    hasDrifted(diskFreeMiB, profile.diskFreeMiB) ||
    hasDrifted(sharedFreeMiB, profile.sharedFreeMiB) ||
    !isSame(logged, { ...profile, diskFreeMiB, sharedFreeMiB, ...(pools && { pools }) })
  );
}

export const reportHost = aboutHost<ReportHost>((host, command, cluster, context) => [
  ...aboutItself(host, command),
  ...foldersFoundBy(cluster, command.profile),
  ...aboutItsInstances(cluster, host, command, context),
  ...command.runs.flatMap(({ run, hook }) => {
    const instance = cluster.instances.on(host.name).instances.get(run);
    return instance && hook ? hookEnded(cluster, instance, hook, context) : [];
  }),
]);

function aboutItself(host: Host, { profile, purged, minEpoch = 0 }: ReportHost): ClusterFact[] {
  const { name } = host;
  const stream = hostStream(host);
  const facts: ClusterFact[] = [];
  const epoch = Math.max(host.epoch + 1, minEpoch);
  if (host.liveness !== 'up' || host.epoch < minEpoch)
    facts.push({ type: 'host.up', stream, data: { name, epoch, profile } });
  else if (hasNewProfile(host, profile)) facts.push({ type: 'host.described', stream, data: { name, profile } });
  const disks = purged.filter((disk) => host.purge.includes(disk));
  if (disks.length > 0) facts.push({ type: 'host.purged', stream, data: { name, disks } });
  return facts;
}

/** Only what the log puts on this host counts, so a report of an ended or misplaced run changes nothing. */
function aboutItsInstances(cluster: Cluster, host: Host, command: ReportHost, context: Context): ClusterFact[] {
  const { instances, visitors } = cluster.instances.on(host.name);
  const { now } = context;
  const steps = new Steps<ClusterFact>();
  let found = 0;
  for (const report of new Map(command.jobs?.map((each) => [each.job, each])).values()) {
    const job = cluster.jobs.get(report.job);
    if (job?.state !== 'running' || job.host !== host.name) continue;
    if (!report.found) steps.add(endJob(cluster, job, report, steps, context));
    // Two imports would each be checked as if the other made nothing. The host tells of the second again.
    else if (isImport(job) && awaitsFiles(job) && found++ === 0)
      steps.add(takeFound(cluster, job, host, report.found, context));
  }
  for (const report of command.runs) {
    const instance = instances.get(report.run) ?? visitors.get(report.run);
    if (instance) steps.take(instance, ...observe({ cluster, report, now, profile: command.profile }));
  }
  if (command.profile.shuttingDown) {
    const abort = abortMigration(cluster, 'that host is shutting down');
    const turnAway: Transition = (instance) => (instance.migration?.target.host === host.name ? abort(instance) : null);
    for (const instance of visitors.values()) steps.take(instance, turnAway);
  }
  if (host.liveness === 'up') return steps.facts;
  const returned: Transition = (instance) => {
    const fact = instance.run && stepWithRun(cluster, 'instance.returned', instance, { run: instance.run }, true);
    return fact && fact.data.reasonCode !== instance.reasonCode ? fact : null;
  };
  for (const instance of instances.values()) steps.take(instance, returned);
  return steps.facts;
}
