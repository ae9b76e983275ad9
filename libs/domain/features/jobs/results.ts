// What a job that has succeeded means for its volumes and its instance.
import type { InstanceSpec } from '#libs/instance-fields';
import { without } from '../../basics/dictionary';
import { Cluster, type ClusterFact, type Context } from '../../cluster';
import { appliedBeside } from '../../entities/instance/applied';
import type { StepType } from '../../entities/instance/events';
import type { Instance, InstanceStatus } from '../../entities/instance/instance';
import type { Job, Work } from '../../entities/job/job';
import {
  movedTo,
  snapshotMemoryId,
  type Volume,
  volumeBackedUp,
  volumeChanged,
  volumeCreated,
  type VolumeDraft,
  volumeReverted,
} from '../../entities/volume/volume';
import { withDiscs } from '../../values/discs';
import { ROOT_DISK } from '../../values/instance-spec';
import type { HostJobKind } from '../../values/job-kind';
import type { JobReport } from '../../values/run-report';
import type { Memory, Snapshot } from '../../values/snapshot';
import { discardedInto, trashAdded } from '../volumes/discard';
import { asExtraDisk, OPENED, withSizes } from '../volumes/disks';
import { instanceWithout, standingAlone, trashReplaced } from '../volumes/replace';

export type Done = Readonly<{
  cluster: Cluster;
  job: Job;
  /** The job's host. */
  host: string;
  report: JobReport;
  volumes: readonly Volume[];
  instance: Instance | undefined;
  newId: Context['newId'];
}>;

export type Result = Readonly<{
  /** For each of the job's volumes. */
  volume?: (volume: Volume, index: number) => Partial<VolumeDraft>;
  status?: Partial<InstanceStatus>;
  spec?: Partial<InstanceSpec>;
  /** The instance is left with memory to resume from. */
  memory?: Memory;
  facts?: readonly ClusterFact[];
}>;

const withSizesIn = ({ snapshots: sizes }: JobReport, snapshots: readonly Snapshot[]): Snapshot[] =>
  snapshots.map((snapshot) => {
    const sizeMiB = sizes?.find(({ tag }) => tag === snapshot.tag)?.sizeMiB;
    return sizeMiB === undefined ? snapshot : { ...snapshot, sizeMiB };
  });

function snapshotted({ job: { work }, host, report, instance }: Done): Result {
  if (!work.snapshot || !instance) return {};
  const { tag, memory } = work.snapshot;
  const taken = report.freeze ? { ...work.snapshot, freeze: report.freeze } : work.snapshot;
  const entryOf = ({ shortName, disk }: Volume): Volume['snapshots'][number] =>
    memory && shortName === ROOT_DISK ? { tag, memory: snapshotMemoryId(disk, tag) } : { tag };
  return {
    volume: (volume) => ({ snapshots: [...volume.snapshots, entryOf(volume)] }),
    // The snapshot is in those very files, even if the guest has never booted from them.
    status: { snapshots: withSizesIn(report, [...instance.snapshots, taken]), home: instance.home ?? host },
  };
}

function snapshotDeleted({ job: { work }, report, instance }: Done): Result {
  const isKept = ({ tag }: Readonly<{ tag: string }>): boolean => tag !== work.snapshot?.tag;
  return {
    volume: ({ snapshots }) => ({ snapshots: snapshots.filter(isKept) }),
    status: instance && { snapshots: withSizesIn(report, instance.snapshots.filter(isKept)) },
  };
}

/** What it overwrote goes to the trash as the disks of an instance, and the entry has the job's id. */
function overwritten({ cluster, job, host, volumes, instance, newId }: Done): ClusterFact[] {
  const { id, work } = job;
  if (!work.targets || !instance) return [];
  const { project } = instance;
  const disks = instance.spec.disks.filter(({ name }) => volumes.some(({ shortName }) => shortName === name));
  const kept = { ...instance, spec: { ...instance.spec, disks } };
  const copyOf = (volume: Volume, disk = volume.disk): VolumeDraft => ({
    ...volume,
    ...{ ...OPENED, ...discardedInto(id), id: newId(), disk, visited: [host] },
    ...{ keep: false, protected: false, snapshots: [] },
  });
  return [
    trashAdded(cluster, { id, kind: 'revert', name: instance.spec.name, project }, kept),
    ...volumes.map((volume, index) => volumeCreated(copyOf(volume, work.targets?.[index]))),
  ];
}

function reverted(done: Done): Result {
  const { job, host, instance, volumes } = done;
  const { snapshot, memory: file } = job.work;
  const facts = [...volumes.map((volume) => volumeReverted({ ...volume, ...OPENED })), ...overwritten(done)];
  // One that has been told to start meanwhile resumes.
  if (!file || !snapshot?.memory || !instance || instance.goal === 'destroyed') return { facts };
  const { hardware, cpuPool, accelerator, processor, cdroms } = snapshot.memory;
  const spec = cdroms && { cdroms: withDiscs(instance.spec.cdroms, cdroms) };
  const applied = appliedBeside({ ...instance.spec, ...spec }, without(snapshot.memory.applied ?? {}, 'forwards'));
  return {
    facts,
    spec,
    status: { hardware, ...(applied && { applied }) },
    memory: { id: file.to.id, host, cpuPool, accelerator, ...(processor && { processor }) },
  };
}

const cloned = ({ cluster, job: { work } }: Done): Result => ({
  facts: (work.targets ?? []).flatMap((id) => cluster.volumes.get(id) ?? []).map((copy) => volumeChanged(copy, OPENED)),
});

function moved({ job: { work }, host, volumes, instance }: Done): Result {
  const volume = (each: Volume): Partial<VolumeDraft> => (each.movingTo ? movedTo(each, each.movingTo, host) : {});
  if (!instance) return { volume };
  const { memory, spec } = instance;
  const storage = volumes.find(({ shortName }) => shortName === ROOT_DISK)?.movingTo?.pool ?? spec.storage;
  const isLocal = volumes.some(({ movingTo }) => movingTo?.host);
  return {
    volume,
    status: {
      ...(isLocal && { home: host }),
      ...(memory && work.memory && { memory: { ...memory, id: work.memory.to.id, host } }),
    },
    // Naming a host outranks a pin, which then moves with the instance.
    spec: { storage, host: spec.host && isLocal ? host : spec.host },
  };
}

const withDevices = ({ hardware }: Instance, { devices }: Work): Partial<InstanceStatus> =>
  hardware?.version === 2 && devices ? { hardware: { ...hardware, devices } } : {};

function attached({ job: { work }, volumes: [volume], instance }: Done): Result {
  const { shortName } = work;
  if (!instance || !volume || shortName === undefined) return {};
  return {
    volume: () => ({ instance: instance.id, shortName }),
    status: withDevices(instance, work),
    spec: { disks: [...instance.spec.disks, asExtraDisk(volume, shortName)] },
  };
}

const detached = ({ job: { work }, volumes: [volume], instance }: Done): Result => ({
  volume: () => ({ instance: null, keep: true }),
  status: instance && withDevices(instance, work),
  spec: instance && { disks: instance.spec.disks.filter(({ name }) => name !== volume?.shortName) },
});

function grown({ job: { work }, volumes, instance }: Done): Result {
  const sizeOf = ({ sizeMiB }: Volume, index: number): number => work.sizesMiB?.[index] ?? sizeMiB ?? 0;
  const sizes = new Map(volumes.map((volume, index) => [volume.shortName, sizeOf(volume, index)]));
  return {
    volume: (volume, index) => ({ sizeMiB: sizeOf(volume, index), leastMiB: sizeOf(volume, index), growingByMiB: 0 }),
    spec: instance && withSizes(instance.spec, sizes),
  };
}

const backedUp = ({ volumes }: Done): Result => ({
  facts: volumes.map((volume) => volumeBackedUp({ ...volume, ...OPENED })),
});

function restored({ cluster, job: { id, work }, host, volumes, instance, newId }: Done): Result {
  const isLocal = volumes.some((each) => (each.movingTo ?? each).host !== null);
  const status = { ...(isLocal && { home: host }) };
  if (work.isNew) return { status };
  const sizeOf = (index: number): number => work.filling?.[index]?.sizeMiB ?? 0;
  const replaced = volumes.map((volume, index) => ({
    volume,
    sizeMiB: sizeOf(index),
    pool: (volume.movingTo ?? volume).pool,
  }));
  const owner = instance && instanceWithout(cluster, instance, replaced);
  return {
    volume: (volume, index) => ({
      ...(volume.movingTo && movedTo(volume, volume.movingTo, host)),
      ...standingAlone(sizeOf(index)),
      hasTpmState: index === 0 && work.bringsTpmState === true,
    }),
    status: owner && { ...status, snapshots: owner.snapshots },
    // As in a move, a pin goes where the disks do.
    spec: owner && { ...owner.spec, ...(owner.spec.host && isLocal && { host }) },
    facts: work.skipsTrash ? [] : trashReplaced(cluster, id, instance, volumes, newId),
  };
}

const imported = ({ host, volumes }: Done): Result => ({
  status: volumes.some((volume) => volume.host !== null) ? { home: host } : {},
});

export const RESULTS: Readonly<Record<HostJobKind, readonly [StepType, (done: Done) => Result]>> = {
  snapshot: ['instance.snapshotted', snapshotted],
  revert: ['instance.reverted', reverted],
  'delete-snapshot': ['instance.snapshot-deleted', snapshotDeleted],
  capture: ['instance.captured', () => ({})],
  clone: ['instance.cloned', cloned],
  move: ['instance.disks-changed', moved],
  attach: ['instance.disks-changed', attached],
  detach: ['instance.disks-changed', detached],
  grow: ['instance.disks-changed', grown],
  backup: ['instance.backed-up', backedUp],
  restore: ['instance.restored', restored],
  import: ['instance.imported', imported],
};
