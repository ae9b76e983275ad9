import type { Cluster } from '../cluster';
import { isSame } from '../differences';
import type { ClusterFact } from '../events';
import { aboutHost, type HostRef, hostStream } from '../host/find';
import type { Host, HostProfile } from '../host/host';
import { hostedStep } from '../instance/hosted';
import { isNews, observe, type RunReport } from '../instance/observe';
import { withPurges } from './destroy-instance';

/** The news in a heartbeat. A run that it leaves out is as the log has it. */
export type ReportHost = HostRef &
  Readonly<{ profile: HostProfile; runs: readonly RunReport[]; purged: readonly string[] }>;

export const hasNewProfile = (host: Host, profile: HostProfile): boolean =>
  host.liveness !== 'up' || !isSame(host.profile, profile);

export const reportHost = aboutHost<ReportHost>((host, command, cluster, { now }) =>
  withPurges(cluster, [...aboutItself(host, command), ...aboutItsRuns(cluster, host, command.runs, now)]),
);

function aboutItself(host: Host, { profile, purged }: ReportHost): ClusterFact[] {
  const { name } = host;
  const stream = hostStream(host);
  const facts: ClusterFact[] = [];
  if (host.liveness !== 'up') facts.push({ type: 'host.up', stream, data: { name, epoch: host.epoch + 1, profile } });
  else if (hasNewProfile(host, profile)) facts.push({ type: 'host.described', stream, data: { name, profile } });
  const disks = purged.filter((disk) => host.purge.includes(disk));
  if (disks.length > 0) facts.push({ type: 'host.purged', stream, data: { name, disks } });
  return facts;
}

/** Only the runs that the log puts on this host count, so a report of an ended or misplaced run changes nothing. */
function aboutItsRuns(cluster: Cluster, host: Host, runs: readonly RunReport[], now: number): ClusterFact[] {
  const reports = new Map(runs.map((report) => [report.run, report]));
  const { instances } = cluster.instances.on(host.name);
  const returning = host.liveness !== 'up';
  return [...(returning ? instances : reports).keys()].flatMap((id) => {
    const instance = instances.get(id);
    if (!instance?.run) return [];
    const { run } = instance;
    const report = reports.get(id);
    if (report && isNews(run, report)) return observe(cluster, instance, run, report, now);
    return returning ? hostedStep(cluster, 'instance.returned', instance, { run }, true) : [];
  });
}
