import {
  type Cluster,
  type Command,
  endsRun,
  hasNewProfile,
  type Host,
  isNews,
  type Run,
  type RunReport,
} from '#libs/domain';
import { type Heartbeat, profileOf } from '../protocol/heartbeat';

/** Keeps a proposal inside one message. The next heartbeat brings the rest again. */
const MAX_REPORTS = 500;

/** The commands that bring the log in line with a heartbeat: none, on a settled host. */
export function reconcile(
  cluster: Cluster,
  host: Host,
  heartbeat: Heartbeat,
  strays: ReadonlyMap<string, string>,
): Command[] {
  const { instances } = cluster.instances.on(host.name);
  const news: RunReport[] = [];
  const adoptions: Command[] = [];
  for (const reported of heartbeat.runs) {
    const run = instances.get(reported.run)?.run;
    if (run) {
      if (isNews(run, reported)) news.push(reported);
    } else if (!endsRun(reported) && !strays.has(reported.run)) {
      const { instance, guest = {}, ...report } = reported;
      adoptions.push({ type: 'AdoptRun', host: host.id, instance, report, guest });
    }
  }
  const listed = new Set(heartbeat.runs.map(({ run }) => run));
  for (const { run } of instances.values()) {
    if (run && !listed.has(run.id) && shouldBeListed(cluster, run, heartbeat)) {
      news.push({ run: run.id, state: 'failed', reason: 'its host no longer has it' });
    }
  }
  const profile = profileOf(heartbeat);
  const purged = heartbeat.purged?.filter((disk) => host.purge.includes(disk)) ?? [];
  const runs = news.slice(0, MAX_REPORTS);
  const hasNews = runs.length > 0 || purged.length > 0 || hasNewProfile(host, profile);
  const report: Command[] = hasNews ? [{ type: 'ReportHost', host: host.id, profile, runs, purged }] : [];
  return [...report, ...adoptions.slice(0, MAX_REPORTS)];
}

/** A run that the host has yet to hear of is not missing. Nor is one in a heartbeat older than its start. */
const shouldBeListed = ({ root }: Cluster, { reportedAfter }: Run, { seen }: Heartbeat): boolean =>
  reportedAfter !== null && seen?.generation === root.generation && seen.position > reportedAfter;
