import assert from 'node:assert';
import { differences } from '../../basics/differences';
import { Cluster, type ClusterFact, type Context } from '../../cluster';
import type { Host } from '../../entities/host/host';
import { type EventDetails, sameStateStep } from '../../entities/instance/events';
import type { Instance } from '../../entities/instance/instance';
import { type JobDraft, type JobFact, jobFact, type JobSecrets, NEW_JOB, type Work } from '../../entities/job/job';
import { type Location, volumeChanged, type VolumeDraft } from '../../entities/volume/volume';
import type { HostJobKind, JobKind } from '../../values/job-kind';
import { knowsVolumes, openedOn } from '../volumes/disks';

/** A project's jobs stay listed until it has this many later ones that have ended. */
const MAX_ENDED_JOBS = 500;

export type NewJob = Pick<JobDraft, 'id' | 'kind' | 'project' | 'subject' | 'host' | 'work'> &
  Readonly<{ secrets?: JobSecrets }>;

export function jobsCreated({ jobs }: Cluster, made: readonly NewJob[]): JobFact[] {
  const projects = new Set(made.map(({ project }) => project));
  const forgotten = [...projects].flatMap((project) => jobs.endedIn(project).slice(0, -MAX_ENDED_JOBS));
  const created = made.map(({ secrets, ...job }) => {
    const fact = jobFact('job.created', { ...job, ...NEW_JOB, state: 'running', reason: null }, { work: job.work });
    return secrets ? { ...fact, private: secrets } : fact;
  });
  return [...forgotten.map((old) => jobFact('job.forgotten', old)), ...created];
}

export type HostWork = Readonly<{
  id: string;
  kind: HostJobKind;
  host: Host;
  volumes: readonly VolumeDraft[];
  /** The instance that has them, or is to. */
  instance: Instance | undefined;
  /** What the job is said to be about, if not that instance. */
  about?: VolumeDraft;
  details?: Omit<Work, 'volumes' | 'instances'>;
  /** The instance that a clone makes. */
  clone?: string;
  /** For each volume, where a move takes it. */
  movingTo?: readonly Location[];
  key?: string;
}>;

function subjectOf({ instance, about, volumes: [first] }: HostWork): Pick<JobDraft, 'project' | 'subject'> {
  const volume = about ?? (instance ? undefined : first);
  if (volume) return { project: volume.project, subject: { kind: 'volume', id: volume.id, name: volume.name } };
  assert(instance, 'a job is about an instance or a volume');
  return { project: instance.project, subject: { kind: 'instance', id: instance.id, name: instance.spec.name } };
}

export const detailsOf = (kind: JobKind, { snapshot, backups, stores, asker }: Partial<Work> = {}): EventDetails => ({
  job: kind,
  snapshot: snapshot?.name,
  ...(backups && { backup: backups[0], store: stores?.[0], ...asker }),
});

export function workOf({ volumes, instance, clone, details }: HostWork): Work {
  const instances = [instance?.id, clone].filter((each) => each !== undefined);
  return { ...details, volumes: volumes.map((volume) => volume.id), instances };
}

/** The job, and what it holds meanwhile. */
export function beginJob(cluster: Cluster, plan: HostWork): ClusterFact[] {
  const { id, kind, host, key } = plan;
  const secrets = key === undefined ? undefined : { key };
  const job = { id, kind, host: host.name, work: workOf(plan), secrets, ...subjectOf(plan) };
  return [...jobsCreated(cluster, [job]), ...heldFor(cluster, plan)];
}

/** What these leave on a disk, an agent of 0.1.0 would mishandle. */
const LAYERING: readonly HostJobKind[] = ['snapshot', 'revert', 'clone', 'move', 'backup', 'restore', 'import'];

/** The volumes are opened on its host, and the instance is marked. */
export function heldFor(cluster: Cluster, plan: HostWork): ClusterFact[] {
  const { id, kind, host, volumes, instance, details, movingTo } = plan;
  const leavesLayers = knowsVolumes(host) && LAYERING.includes(kind);
  const opensThem = details?.from === undefined && !(kind === 'restore' && movingTo);
  const held = volumes.flatMap((volume, index) => {
    const changes = differences<VolumeDraft>(volume, {
      ...(opensThem && openedOn(cluster, volume, host.name)),
      layered: volume.layered || leavesLayers,
      movingTo: movingTo?.[index],
      growingByMiB: details?.sizesMiB && (details.sizesMiB[index] ?? 0) - (volume.sizeMiB ?? 0),
    });
    return changes ? [volumeChanged(volume, changes)] : [];
  });
  const mark = { id, kind, host: host.name };
  return [
    ...held,
    ...(instance ? [sameStateStep('instance.job-begun', instance, { job: mark }, detailsOf(kind, details))] : []),
  ];
}

/** Ids are random hex, and the log is the one place that two hosts can learn a key from. */
export function newKey(newId: Context['newId']): string {
  const digits = 64;
  let key = '';
  while (key.length < digits) key = (key + newId()).slice(0, digits);
  return key;
}

/** The job that these facts begin, as a subject of their command's answer. */
export const jobsBegunBy = (facts: readonly ClusterFact[]): string[] =>
  facts.flatMap(({ type, stream }) => (type === 'job.created' ? stream : []));
