// Volumes, jobs and pools, as a host is told of them.
import {
  appliedSpecOf,
  checkpointsOf,
  Cluster,
  diskNameOf,
  disksOf,
  hasNominalRoot,
  HOST_JOB_KINDS,
  hostNamed,
  type ImportJob,
  type Instance,
  isBuiltInPool,
  isImport,
  type Job,
  jobQueueOf,
  nominalRootOf,
  ROOT_DISK,
  snapshotMemoryId,
  stagingIdOf,
  type Volume,
  type VolumeDraft,
  volumesOfJob,
} from '#libs/domain';
import type { JobOrder, Offer } from '../../protocol/orders';
import type { DiskRef, PoolOrder } from '../../protocol/pools';
import type { DiskSpec, RunSpec } from '../../protocol/spec';

export const blobOf = (digest: string | null): RunSpec['image'] =>
  digest === null ? null : { digest, url: `/v1/blobs/${digest}` };

const refOf = ({ disk, pool, namespace }: VolumeDraft): DiskRef => ({ id: disk, storage: pool, namespace });

export function diskSpecOf(volume: VolumeDraft, name = diskNameOf(volume)): DiskSpec {
  const { id, sizeMiB, made, digest, formerly, barred, keep, behind } = volume;
  return {
    ...refOf(volume),
    ...{ name, sizeMiB, exists: made, image: blobOf(digest), volume: { id, name: volume.name, keep } },
    ...(formerly.length > 0 && { formerly }),
    ...(barred.length > 0 && { barred }),
    ...(behind && { behind: true }),
  };
}

export function withNominalRoot(instance: Instance, disks: DiskSpec[]): DiskSpec[] {
  if (!hasNominalRoot(instance.spec)) return disks;
  const { storage } = instance.spec;
  return [
    { id: nominalRootOf(instance), name: ROOT_DISK, storage, sizeMiB: null, image: null, exists: false },
    ...disks,
  ];
}

/** Another disk that is to be made like this one. */
const likeOf = (volume: VolumeDraft, place: Partial<VolumeDraft>): DiskSpec =>
  diskSpecOf({ ...volume, ...place, made: false, formerly: [], barred: [] });

/** On a migration's target, the disk that stands for this one. */
export const incomingDiskOf = (volume: VolumeDraft): DiskSpec =>
  volume.movingTo ? { ...likeOf(volume, volume.movingTo), copyOf: refOf(volume) } : diskSpecOf(volume);

/** A guest whose TPM is off can do without the state. */
export function tpmStateOf({ tpm, tpmDigest }: Instance['spec'], root: VolumeDraft | undefined): RunSpec['tpmState'] {
  if (root?.hasTpmState) return { image: null, exists: tpm };
  return { image: blobOf(tpmDigest), exists: false };
}

/** What a job is told of the files beside an instance's root disk. An image is never given the TPM's secrets. */
function stateFilesOf(
  instance: Instance,
  root: VolumeDraft | undefined,
  job: Job,
): Pick<JobOrder, 'variables' | 'tpmState'> {
  const spec = appliedSpecOf(instance);
  if (spec.firmware !== 'uefi') return {};
  const isForImage = job.kind === 'capture' && job.work.partOf !== undefined;
  return {
    variables: { image: blobOf(spec.variablesDigest) },
    tpmState: isForImage ? undefined : tpmStateOf(spec, root),
  };
}

type Copied = NonNullable<JobOrder['files']>;

/** The saved memory of snapshots, which goes where its root disk goes. */
export const filesMovingWith = (volumes: readonly VolumeDraft[]): Copied =>
  volumes.flatMap(({ pool, snapshots, movingTo }) =>
    snapshots.flatMap(({ tag, memory }) =>
      memory && movingTo
        ? {
            from: { id: memory, storage: pool },
            to: { id: snapshotMemoryId(movingTo.disk, tag), storage: movingTo.pool },
          }
        : [],
    ),
  );

/** Undefined until that host listens. */
export function sourceAt(cluster: Cluster, host: string, key: string | undefined): JobOrder['source'] {
  const endpoint = hostNamed(cluster, host)?.profile?.offersAt;
  return endpoint && key !== undefined ? { ...endpoint, key } : undefined;
}

function targetsOf(
  cluster: Cluster,
  { kind, work: { targets } }: Job,
  volumes: readonly Volume[],
): DiskSpec[] | undefined {
  if (kind === 'move') return volumes.map((volume) => likeOf(volume, volume.movingTo ?? {}));
  if (kind === 'revert') return targets && volumes.map((volume, index) => likeOf(volume, { disk: targets[index] }));
  return (
    targets &&
    volumes.map((volume, index) => ({
      ...diskSpecOf(cluster.volumes.get(targets[index] ?? '') ?? volume),
      name: diskSpecOf(volume).name,
    }))
  );
}

const filesOfJob = ({ work }: Job, volumes: readonly Volume[]): Copied => [
  ...filesMovingWith(volumes),
  ...(work.memory ? [work.memory] : []),
];

function exportOrderOf(cluster: Cluster, job: Job, kind: 'backup' | 'restore'): JobOrder {
  const { id, work, cancelling, claim } = job;
  const volumes = volumesOfJob(cluster, job);
  const instance = cluster.instances.get(work.instances[0] ?? '');
  const order = { job: id, instance: instance?.id ?? job.subject.id ?? id, kind, tag: null };
  const ending = { finished: claim?.finished, cancel: cancelling !== null };
  if (kind === 'restore') {
    const disks = volumes.map((volume, index) => {
      const { name = diskNameOf(volume), sizeMiB = volume.sizeMiB } = work.filling?.[index] ?? {};
      return { ...likeOf(volume, { ...volume.movingTo, sizeMiB, digest: null }), name };
    });
    return { ...order, disks, ...ending };
  }
  return {
    ...{ ...order, disks: volumes.map((volume) => diskSpecOf(volume)), ...ending },
    ...(instance && volumes[0]?.shortName === ROOT_DISK && stateFilesOf(instance, volumes[0], job)),
    checkpoints: Object.fromEntries(volumes.map((volume) => [diskNameOf(volume), checkpointsOf(cluster, volume)])),
  };
}

function importOrderOf(cluster: Cluster, job: ImportJob): JobOrder {
  const { staging, files, maxMiB, wishes } = job.work.import;
  return {
    ...{ job: job.id, instance: job.subject.id ?? job.id, kind: 'import', tag: null, cancel: job.cancelling !== null },
    disks: volumesOfJob(cluster, job).map((volume) => diskSpecOf(volume)),
    import: { staging: { id: stagingIdOf(job.id), storage: staging.pool }, files, maxMiB, format: wishes.format },
  };
}

function jobOrderOf(cluster: Cluster, job: Job): JobOrder[] {
  const { id, work, secrets, cancelling } = job;
  if (isImport(job)) return [importOrderOf(cluster, job)];
  const kind = HOST_JOB_KINDS.find((each) => each === job.kind);
  if (kind === 'backup' || kind === 'restore') return [exportOrderOf(cluster, job, kind)];
  const source = work.from === undefined ? undefined : sourceAt(cluster, work.from, secrets.key);
  // A simulated host fetches nothing.
  const needsSource = work.from !== undefined && hostNamed(cluster, work.from)?.profile?.pools !== undefined;
  if (!kind || (needsSource && !source && !cancelling)) return [];
  const volumes = volumesOfJob(cluster, job);
  const instance = cluster.instances.get(work.instances[0] ?? '');
  const root = volumes.find(({ shortName }) => shortName === ROOT_DISK);
  const { snapshot } = work;
  const files = filesOfJob(job, volumes);
  const disks = volumes.map((volume, index) =>
    diskSpecOf({ ...volume, sizeMiB: work.sizesMiB?.[index] ?? volume.sizeMiB }, work.shortName),
  );
  const isOfAllDisks = instance && job.subject.kind === 'instance' && snapshot && !work.targets;
  return [
    {
      ...{ job: id, instance: instance?.id ?? job.subject.id ?? id, kind, tag: snapshot?.tag ?? null },
      disks: isOfAllDisks ? withNominalRoot(instance, disks) : disks,
      targets: targetsOf(cluster, job, volumes),
      memory:
        kind === 'snapshot' && snapshot?.memory && root
          ? { id: snapshotMemoryId(root.disk, snapshot.tag), storage: root.pool }
          : undefined,
      files: files.length > 0 ? files : undefined,
      source,
      devices: work.devices,
      ...(instance && root && stateFilesOf(instance, root, job)),
      cancel: cancelling !== null,
    },
  ];
}

export const jobOrdersOf = (cluster: Cluster, host: string): JobOrder[] =>
  cluster.jobs.size === 0 ? [] : jobQueueOf(cluster, host).ordered.flatMap((job) => jobOrderOf(cluster, job));

/** Those whose layers a migration's target fetches before its QEMU starts. Any other copy is mirrored by QEMU alone. */
export const withLayersToFetch = ({ pools }: Cluster, volumes: readonly VolumeDraft[]): VolumeDraft[] =>
  volumes.filter(
    ({ pool, movingTo, layered, snapshots }) =>
      movingTo &&
      (layered || snapshots.length > 0) &&
      [pool, movingTo.pool].every((each) => pools.termsOf(each)?.kind === 'dir'),
  );

function offerOf(key: string | undefined, volumes: readonly VolumeDraft[], files: Copied): Offer[] {
  const disks = volumes.filter(({ movingTo }) => movingTo).map((volume) => diskSpecOf(volume));
  return key === undefined ? [] : [{ key, disks, files: files.map(({ from }) => from) }];
}

export function offersOf(cluster: Cluster, host: string, migrating: readonly Instance[]): Offer[] {
  const ofMigrations = migrating.flatMap((instance) => {
    const volumes = disksOf(cluster, instance);
    const inFolders = volumes.filter(({ pool }) => cluster.pools.termsOf(pool)?.kind === 'dir');
    const isFetched = withLayersToFetch(cluster, volumes).length > 0;
    return isFetched ? offerOf(instance.secrets.migrationKey, inFolders, filesMovingWith(inFolders)) : [];
  });
  const ofJobs = cluster.jobs.from(host).flatMap((job) => {
    const volumes = volumesOfJob(cluster, job);
    return offerOf(job.secrets.key, volumes, filesOfJob(job, volumes));
  });
  return [...ofMigrations, ...ofJobs];
}

export function poolOrdersOf({ pools }: Cluster, host: string): PoolOrder[] {
  const given = [...pools.values()].filter(
    ({ name, hosts }) => !isBuiltInPool(name) && (hosts?.includes(host) ?? true),
  );
  return given.map(({ name, id, kind, shared, folderId, options: { path = '', pool = '', conf = '', user = '' } }) =>
    kind === 'dir'
      ? { name, id, kind, path, shared, folderId: folderId ?? undefined }
      : { name, id, kind, pool, conf, user },
  );
}
