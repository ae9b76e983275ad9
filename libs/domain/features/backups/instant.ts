// An instance has an `instant-restore` job for just as long as some of its volumes are behind. That follows from the
// volumes, so it holds for one that is destroyed, comes back from the trash, or hands its disks to a successor.
import { idOf } from '../../basics/entity';
import { type Cluster, type ClusterFact, type Context, isFactOf } from '../../cluster';
import { jobFact } from '../../entities/job/job';
import { type VolumeDraft, volumeIn } from '../../entities/volume/volume';
import { jobsCreated, type NewJob } from '../jobs/begin';
import { backupJob } from './new-jobs';

function jobFor(cluster: Cluster, instance: string, name: string, volumes: VolumeDraft[], id: string): NewJob[] {
  const backup = cluster.backups.get(volumes[0]?.behind?.backup ?? '');
  if (!backup) return [];
  const work = { volumes: volumes.map((volume) => volume.id), instances: [instance] };
  return [{ ...backupJob(id, 'instant-restore', backup, work), subject: { kind: 'instance', id: instance, name } }];
}

export function instantRestoresFor(cluster: Cluster, facts: readonly ClusterFact[], context: Context): ClusterFact[] {
  const changed = new Map<string, VolumeDraft>();
  for (const fact of facts.filter((each) => isFactOf('volume', each))) {
    const id = idOf(fact.stream);
    if (fact.data.status.behind ?? cluster.volumes.get(id)?.behind) changed.set(id, volumeIn(fact, id));
  }
  if (changed.size === 0) return [];
  const behindIn = (instance: string): VolumeDraft[] =>
    [...cluster.volumes.of(instance).filter(({ id }) => !changed.has(id)), ...changed.values()].filter(
      (volume) => volume.behind && volume.instance === instance,
    );
  const found = new Set([...changed.keys()].flatMap((id) => cluster.jobs.onVolume(id) ?? []));
  const jobs = [...found].filter(({ kind }) => kind === 'instant-restore');
  const ended = jobs
    .filter(({ subject }) => behindIn(subject.id ?? '').length === 0)
    .map((job) =>
      job.work.volumes.some((id) => changed.get(id)?.behind)
        ? jobFact('job.cancelled', { ...job, state: 'cancelled', reason: `${job.subject.name} was destroyed` })
        : jobFact('job.done', { ...job, state: 'done' }),
    );
  const owners = new Set([...changed.values()].flatMap(({ behind, instance }) => (behind && instance) ?? []));
  const begun = [...owners]
    .filter((instance) => !jobs.some(({ subject }) => subject.id === instance))
    .flatMap((instance) =>
      jobFor(cluster, instance, nameOf(cluster, facts, instance), behindIn(instance), context.newId()),
    );
  return [...ended, ...jobsCreated(cluster, begun)];
}

function nameOf({ instances }: Cluster, facts: readonly ClusterFact[], id: string): string {
  const created = facts.find(({ type, stream }) => type === 'instance.created' && idOf(stream) === id);
  return created?.type === 'instance.created' ? created.data.name : (instances.get(id)?.spec.name ?? id);
}
