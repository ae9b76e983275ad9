// The end of a job. Whatever waited for it goes on in the same command.
import assert from 'node:assert';
import { differences } from '../../basics/differences';
import { Cluster, type ClusterFact, type Context } from '../../cluster';
import { sameStateStep } from '../../entities/instance/events';
import { Steps, type Transition } from '../../entities/instance/steps';
import { awaitsFiles, type Job, type JobFact, jobFact, takesFiles } from '../../entities/job/job';
import { type Volume, volumeChanged, type VolumeDraft, type VolumeFact } from '../../entities/volume/volume';
import { isHostKind, isWorkerKind } from '../../values/job-kind';
import type { JobReport } from '../../values/run-report';
import { destroyed, suspended } from '../runs/without-run';
import { OPENED } from '../volumes/disks';
import { detailsOf } from './begin';
import { RESULTS } from './results';
import { isAble } from './worker';

export function jobEnded(job: Job, { error, digests }: Pick<JobReport, 'error' | 'digests'>): JobFact {
  if (error === null) return jobFact('job.done', { ...job, state: 'done' }, { digests });
  const state = job.cancelling?.asked ? 'cancelled' : 'failed';
  return jobFact(`job.${state}`, { ...job, state, reason: job.cancelling?.why ?? error });
}

export const volumesOfJob = ({ volumes }: Cluster, { work }: Pick<Job, 'work'>): Volume[] =>
  work.volumes.flatMap((id) => volumes.get(id) ?? []);

const finishDestroying: Transition = (instance) =>
  instance.goal === 'destroyed' && !instance.run ? destroyed(instance) : null;

/** Only its worker can say that a backup or a restore is whole. A backup that is whole needs nothing more of its host. */
function judged(job: Job, report: JobReport): JobReport {
  const { kind, claim } = job;
  if (!isWorkerKind(kind) && !awaitsFiles(job)) return report;
  if (!claim?.finished) return { ...report, error: report.error ?? 'its host ended it early' };
  return kind === 'backup' ? { ...report, error: null } : report;
}

/** Its instances' steps go to `steps`, and it gives the other facts. */
export function endJob(
  cluster: Cluster,
  job: Job,
  told: JobReport,
  steps: Steps<ClusterFact>,
  { newId }: Context,
): ClusterFact[] {
  const { kind, host, work } = job;
  assert(host !== null && isHostKind(kind), 'only a host reports a job');
  const [instance, clone] = work.instances.map((id) => cluster.instances.get(id));
  const volumes = volumesOfJob(cluster, job);
  const report = judged(job, told);
  const ended = jobEnded(job, report);
  const details = detailsOf(kind, work);

  if (report.error !== null) {
    const failed: Transition = (each) =>
      sameStateStep('instance.job-failed', each, { job: null }, { ...details, error: ended.data.reason ?? undefined });
    const [kept, made] = work.isNew ? [undefined, instance] : [instance, clone];
    if (kept) steps.take(kept, failed, finishDestroying);
    // Half a clone, or half a restore, is of no use.
    if (made) steps.take(made, failed, (each) => destroyed(each, { skipsTrash: true }));
    return [ended, ...undone(cluster, job, volumes)];
  }

  const [type, resultOf] = RESULTS[kind];
  const result = resultOf({ cluster, job, host, report, volumes, instance, newId });
  const { status, spec, memory } = result;
  const succeeded: Transition = (each) =>
    sameStateStep(
      type,
      each,
      { ...status, ...(memory && { memory }), job: null },
      { ...details, spec: spec && (differences(each.spec, spec) ?? undefined) },
    );
  const toSuspended: Transition = (each) => (memory && each.state === 'stopped' ? suspended(each, memory) : null);
  if (instance) steps.take(instance, succeeded, toSuspended, finishDestroying);
  if (clone)
    steps.take(clone, (each) => sameStateStep(type, each, { job: null, home: host }, details), finishDestroying);
  const changed = volumes.flatMap((volume, index) => {
    const changes = differences<VolumeDraft>(volume, { ...OPENED, ...result.volume?.(volume, index) });
    return changes ? [volumeChanged(volume, changes)] : [];
  });
  return [ended, ...changed, ...(result.facts ?? [])];
}

/** The room that it held is given back. A volume that it was making by itself goes. */
function undone(cluster: Cluster, { kind, work }: Job, volumes: readonly Volume[]): VolumeFact[] {
  const made = (kind === 'clone' && work.targets) || (work.isNew && work.volumes) || [];
  const copies = made.flatMap((id) => cluster.volumes.get(id) ?? []);
  return [
    ...volumes
      .filter(({ movingTo, growingByMiB }) => movingTo !== null || growingByMiB > 0)
      .map((volume) => volumeChanged(volume, { movingTo: null, growingByMiB: 0 })),
    ...copies.flatMap((copy) => (copy.instance === null ? [volumeChanged(copy, { removed: true })] : [])),
  ];
}

export const failJob = (
  cluster: Cluster,
  job: Job,
  error: string,
  steps: Steps<ClusterFact>,
  context: Context,
): ClusterFact[] =>
  job.host === null
    ? [jobEnded(job, { error, digests: [] })]
    : endJob(cluster, job, { job: job.id, error, digests: [] }, steps, context);

/**
 * The job of a host that is lost. A live move may have got past its end, which only the storage can tell. So another
 * host is asked to look, or if none can, the job waits for its own to return, unless that is gone for good.
 */
export function abandonJob(
  cluster: Cluster,
  job: Job,
  loss: Readonly<{ why: string; isFinal: boolean }>,
  steps: Steps<ClusterFact>,
  context: Context,
): ClusterFact[] {
  // It has made nothing yet, and an upload is worth keeping for a host that may return.
  if (takesFiles(job) && !loss.isFinal) return [];
  if (!job.work.isLive) return failJob(cluster, job, loss.why, steps, context);
  const volumes = volumesOfJob(cluster, job);
  const pools = volumes.flatMap(({ pool, movingTo }) => [pool, movingTo?.pool ?? pool]);
  const instance = cluster.instances.get(job.work.instances[0] ?? '');
  const need = { project: volumes[0]?.project ?? '', name: job.subject.name, volumes, instance, pools };
  const isShared = pools.every((pool) => cluster.pools.isShared(pool));
  const other =
    isShared && [...cluster.hosts.values()].find((each) => each.name !== job.host && isAble(cluster, each, need));
  if (!other && loss.isFinal) return failJob(cluster, job, loss.why, steps, context);
  const host = other ? other.name : job.host;
  if (host === job.host && job.cancelling) return [];
  if (instance && other)
    steps.take(instance, (each) =>
      sameStateStep(
        'instance.job-begun',
        each,
        { job: each.job && { ...each.job, host: other.name } },
        detailsOf(job.kind),
      ),
    );
  return [jobFact('job.cancelling', { ...job, host }, { cancelling: { why: loss.why, asked: false } })];
}
