// The disks and jobs of 0.1.0 were fields of their instances. They become entities where they lie.
import { idOf } from '../../basics/entity';
import { Cluster, type ClusterFact, type Context } from '../../cluster';
import { instanceAfter, sameStateStep, type StepFact } from '../../entities/instance/events';
import type { Instance } from '../../entities/instance/instance';
import { type JobFact, jobFact } from '../../entities/job/job';
import { volumeCreated, type VolumeDraft } from '../../entities/volume/volume';
import { ROOT_DISK } from '../../values/instance-spec';
import { LOCAL_POOL } from '../../values/stored-file';
import { jobsCreated } from '../jobs/begin';
import { OVERDUE } from '../jobs/cancel';
import { wantedDisksOf } from '../volumes/disks';
import { VolumeEdits } from '../volumes/edits';
import { newDisk } from '../volumes/new-volume';

function diskIdsOf({ id, unconverted }: Instance): (name: string) => string {
  const { volume = null, inherited = null } = unconverted ?? {};
  // Inherited disks kept their ids until a migration copied them.
  const extra = volume === null || volume === id ? (inherited?.volume ?? id) : volume;
  return (name) => `${name === ROOT_DISK ? (volume ?? id) : extra}-${name}`;
}

function volumesOf(cluster: Cluster, instance: Instance, names: VolumeEdits, newId: Context['newId']): VolumeDraft[] {
  const { project, spec, home, run, migration, snapshots, unconverted } = instance;
  const { visited = [], madeDisks = 0, inherited = null } = unconverted ?? {};
  const diskIdOf = diskIdsOf(instance);
  const isLocal = spec.storage === LOCAL_POOL;
  return wantedDisksOf(spec).map((wanted) => {
    const { name } = wanted;
    const disk = diskIdOf(name);
    const index = name === ROOT_DISK ? 0 : 1 + spec.disks.findIndex((each) => each.name === name);
    const made =
      index < madeDisks || (inherited?.disks.includes(name) === true && disk === `${inherited.volume}-${name}`);
    const draft = newDisk(cluster, instance, wanted, newId(), names.nameFor(project, spec.name, name));
    const pool = migration?.copyTo;
    return {
      ...{ ...draft, disk, made, visited },
      // Whatever was promised before there were reservations still starts.
      reserved: true,
      host: isLocal ? (run?.host ?? home) : null,
      leastMiB: visited.length > 0 ? (wanted.sizeMiB ?? 0) : draft.leastMiB,
      snapshots: snapshots.flatMap(({ tag, disks }) => (disks.includes(name) ? { tag } : [])),
      movingTo: pool
        ? { disk: `${migration.target.id}-${name}`, pool, host: pool === LOCAL_POOL ? migration.target.host : null }
        : null,
    };
  });
}

function jobOf(
  cluster: Cluster,
  { id, project, spec, job, unconverted }: Instance,
  volumes: readonly VolumeDraft[],
): JobFact[] {
  if (!job || !unconverted?.job) return [];
  const { disks, snapshot, deadline } = unconverted.job;
  const work = {
    volumes: volumes.filter(({ shortName }) => disks.includes(shortName ?? '')).map((volume) => volume.id),
    instances: [id],
    ...(snapshot && { snapshot }),
  };
  const draft = { ...job, project, subject: { kind: 'instance', id, name: spec.name }, work } as const;
  const cancelling = { why: OVERDUE, asked: false };
  const overdue = jobFact(
    'job.cancelling',
    { ...draft, state: 'running', reason: null, cancelling, digests: [], claim: null },
    { cancelling },
  );
  return [...jobsCreated(cluster, [draft]), ...(deadline === null ? [overdue] : [])];
}

/** Gives `earlier`, the steps that the same command takes first, and what follows. With no disk and no job, nothing does. */
export function convertDisks(cluster: Cluster, { newId }: Context, earlier: readonly StepFact[]): ClusterFact[] {
  const latest = new Map<string, Instance>();
  for (const fact of earlier) {
    const before = latest.get(idOf(fact.stream)) ?? cluster.instances.get(idOf(fact.stream));
    if (before) latest.set(before.id, instanceAfter(before, fact));
  }
  const names = new VolumeEdits(cluster, []);
  const converted = [...cluster.instances.values()].flatMap((stored) => {
    const instance = latest.get(stored.id) ?? stored;
    const { unconverted, hardware, spec } = instance;
    if (!unconverted || cluster.volumes.hasAnyOf(instance.id) || cluster.jobs.get(instance.job?.id ?? '')) return [];
    const volumes = volumesOf(cluster, instance, names, newId);
    const job = jobOf(cluster, instance, volumes);
    if (volumes.length + job.length === 0) return [];
    // Imported disks were booted before they were made here.
    const disks = Math.max(unconverted.madeDisks ?? 0, 1 + spec.disks.filter(({ digest }) => digest).length);
    const status = { unconverted: null, hardware: hardware?.version === 1 ? { version: 1 as const, disks } : hardware };
    return [...volumes.map(volumeCreated), ...job, sameStateStep('instance.converted', instance, status)];
  });
  return [...earlier, ...converted];
}
