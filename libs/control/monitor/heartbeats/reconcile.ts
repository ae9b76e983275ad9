import {
  type Cluster,
  type Command,
  endsRun,
  hasNewProfile,
  hasOtherHardware,
  hasWonAfterAll,
  type Host,
  isNews,
  type Run,
  type RunReport,
  unitAwaiting,
} from '#libs/domain';
import { type Heartbeat, profileOf } from '../../protocol';

/** Keeps a proposal inside one message. The next heartbeat brings the rest again. */
const MAX_REPORTS = 500;

/** The commands that bring the log in line with a heartbeat: none, on a settled host. */
export function reconcile(
  cluster: Cluster,
  host: Host,
  heartbeat: Heartbeat,
  strays: ReadonlyMap<string, string>,
): Command[] {
  const { instances, visitors } = cluster.instances.on(host.name);
  const news: RunReport[] = [];
  const adoptions: Command[] = [];
  for (const reported of heartbeat.runs) {
    const known = instances.get(reported.run) ?? visitors.get(reported.run);
    const isOutdated =
      known &&
      host.awaited &&
      (hasWonAfterAll(known, reported) ||
        (instances.has(reported.run) && hasOtherHardware(cluster, known, reported.guest ?? {})));
    if (known && !isOutdated) {
      if (isNews(known, { cluster, report: reported, now: 0 }) || unitAwaiting(cluster, known, reported.hook))
        news.push(reported);
    } else if (!endsRun(reported) && !strays.has(reported.run)) {
      const { instance, guest = {}, ...report } = reported;
      adoptions.push({ type: 'AdoptRun', host: host.id, instance, report, guest });
    }
  }
  const runs = [...news, ...missingRuns(cluster, host, heartbeat)].slice(0, MAX_REPORTS);
  const profile = profileOf(heartbeat);
  const jobs = heartbeat.jobs?.filter(({ job }) => cluster.jobs.on(host.name).some(({ id }) => id === job)) ?? [];
  const purged = heartbeat.purged?.filter((disk) => host.purge.includes(disk)) ?? [];
  const { minEpoch = 0 } = heartbeat;
  const hasNews =
    runs.length + jobs.length + purged.length > 0 || minEpoch > host.epoch || hasNewProfile(host, profile);
  const report: Command[] = hasNews
    ? [{ type: 'ReportHost', host: host.id, profile, minEpoch, runs, jobs, purged }]
    : [];
  // Until it has had the roll call's orders, it describes no guest that its last orders named.
  if (host.awaited && heartbeat.seen?.generation !== cluster.root.generation) return report;
  const commands = [...report, ...adoptions.slice(0, MAX_REPORTS)];
  if (!host.awaited || commands.length > 0) return commands;
  const found = heartbeat.runs.map(({ run, state, reason }) => ({ run, state, reason }));
  return [{ type: 'RecoverHost', host: host.id, runs: found }];
}

function missingRuns(cluster: Cluster, { name }: Host, { runs, seen }: Heartbeat): RunReport[] {
  if (seen?.generation !== cluster.root.generation) return [];
  const { instances, visitors } = cluster.instances.on(name);
  const listed = new Set(runs.map(({ run }) => run));
  const missing: RunReport[] = [];
  // A run that the host has yet to hear of is not missing. Nor is one in a heartbeat older than its start.
  const check = (run: Run | null | undefined, booted: boolean): void => {
    if (run?.host !== name || listed.has(run.id) || run.reportedAfter === null || seen.position <= run.reportedAfter)
      return;
    missing.push({ run: run.id, state: 'failed', reason: 'its host no longer has it', booted });
  };
  // Nobody can say whether a lost resume executed, so its memory is not trusted again.
  for (const { run, memory } of instances.values()) check(run, memory !== null);
  for (const { migration } of visitors.values()) check(migration?.target, false);
  return missing;
}
