// Snapshots of all of an instance's disks, and copying the disks out.
import { except, type InstanceSpec, MACHINE_FIELDS, pick } from '#libs/instance-fields';
import { isSame } from '../../basics/differences';
import { fingerprintOf } from '../../basics/fingerprint';
import { isRefused, refuse, type Refused, refuseFor } from '../../basics/refusal';
import { accept, Cluster, type Context, type Decision } from '../../cluster';
import type { Host } from '../../entities/host/host';
import { appliedSpecOf } from '../../entities/instance/applied';
import { memoryIdOf } from '../../entities/instance/files';
import type { Instance, InstanceState } from '../../entities/instance/instance';
import type { MemoryFile } from '../../entities/job/job';
import type { Volume } from '../../entities/volume/volume';
import { growthFrom } from '../../values/amounts';
import { ROOT_DISK } from '../../values/instance-spec';
import type { Snapshot } from '../../values/snapshot';
import { aboutInstance, busyDisks, type Rule, wrongState } from '../instances/find';
import { beginJob } from '../jobs/begin';
import { workerFor } from '../jobs/worker';
import { busyChanging } from '../live/steps';
import { memoryOriginOf } from '../placement/hardware';
import { QuotaBudget } from '../tenancy/quota';
import { isWorthKeeping, type Purging } from '../volumes/discard';
import { type Disk, disksOf, keepsFilesToItself, knowsVolumes } from '../volumes/disks';
import { busyVolume, unlessProtected } from '../volumes/find';

type SnapshotRef = Readonly<{ snapshot: string }>;

const MAX_SNAPSHOTS = 32;

/** Saved memory matches the disks only as they are, so a suspended instance is left alone. */
export const AT_REST: readonly InstanceState[] = ['running', 'paused', 'stopped'];

const named = ({ snapshots }: Instance, name: string): Snapshot | undefined =>
  snapshots.find((snapshot) => snapshot.name.toLowerCase() === name.toLowerCase());

export const findSnapshot = (instance: Instance, name: string): Snapshot | Refused =>
  named(instance, name) ??
  refuseFor('not-found', { code: 'snapshot-not-found', instance: instance.spec.name, snapshot: name });

/** Those of its volumes that have the snapshot. One that was attached later does not. */
export const volumesWith = (cluster: Cluster, instance: Instance, { tag }: Snapshot): Disk[] =>
  disksOf(cluster, instance).filter(({ snapshots }) => snapshots.some((each) => each.tag === tag));

export function hostFor(
  cluster: Cluster,
  instance: Instance,
  volumes: readonly Volume[],
  isOld: boolean,
): Host | Refused {
  const { project, spec } = instance;
  return busyDisks(cluster, instance) ?? workerFor(cluster, { project, name: spec.name, volumes, instance, isOld });
}

const SEEN_BY_GUEST = [...except(MACHINE_FIELDS, ['forwards']), ...(['diskMiB', 'disks'] as const)];

const machineOf = (spec: InstanceSpec): string =>
  fingerprintOf({ ...pick(spec, SEEN_BY_GUEST), cdroms: spec.cdroms.map(() => null) });

/** What was pending at the snapshot is pending again, if the instance can still hold what the guest had then. */
function fitsMemoryOf(cluster: Cluster, { project, spec }: Instance, { memory }: Snapshot): boolean {
  const then = { ...spec, ...memory?.applied };
  return (
    memory?.machine === machineOf(then) &&
    then.nics.every((nic) => spec.nics.some((own) => isSame(own, nic))) &&
    new QuotaBudget(cluster, project).take(growthFrom(spec, then)) === null
  );
}

type Take = SnapshotRef & Readonly<{ memory?: boolean; scheduled?: boolean }>;

export const take: Rule<Take> = (instance, { snapshot: name, memory = false, scheduled }, cluster, context) => {
  const { state, spec, snapshots, project } = instance;
  if (!AT_REST.includes(state)) return wrongState(instance, 'take a snapshot', ...AT_REST);
  if (memory && state === 'stopped') return wrongState(instance, 'take a snapshot with memory', 'running', 'paused');
  if (named(instance, name)) return refuse('name-taken', `${spec.name} already has a snapshot "${name}"`, 'name');
  if (snapshots.length >= MAX_SNAPSHOTS)
    return refuse('conflict', `an instance has at most ${MAX_SNAPSHOTS} snapshots`);
  const volumes = disksOf(cluster, instance);
  const host = hostFor(cluster, instance, volumes, !memory);
  if (isRefused(host)) return host;
  if (memory && keepsFilesToItself(cluster, host.name, spec.storage))
    return refuse('conflict', `Ceph holds no saved memory, and ${host.name} has no shared folder for it`, 'memory');
  // Its size is known only afterwards, so a project needs some quota left.
  const built = appliedSpecOf(instance);
  const refusal =
    (memory ? busyChanging(instance) : null) ??
    new QuotaBudget(cluster, project).takeDisk(memory ? built.memoryMiB : Math.min(1, volumes.length));
  if (refusal) return refusal;
  const saved = {
    ...memoryOriginOf(instance, host),
    sizeMiB: built.memoryMiB,
    hardware: instance.hardware,
    machine: machineOf(built),
    ...(built.cdroms.length > 0 && { cdroms: built.cdroms }),
    ...(instance.applied && { applied: instance.applied }),
  };
  const snapshot: Snapshot = {
    ...{
      name,
      tag: `s${context.newId()}`,
      disks: [ROOT_DISK, ...spec.disks.map((disk) => disk.name)],
      createdAt: context.now,
    },
    ...(memory && { memory: saved }),
    ...(scheduled && { scheduled }),
  };
  return beginJob(cluster, { id: context.newId(), kind: 'snapshot', host, volumes, instance, details: { snapshot } });
};

export const takeSnapshot = aboutInstance<Omit<Take, 'scheduled'>>(take);

export const revertSnapshot = aboutInstance<SnapshotRef & Purging>((instance, command, cluster, { newId }) => {
  const snapshot = findSnapshot(instance, command.snapshot);
  if (isRefused(snapshot)) return snapshot;
  const { state, spec } = instance;
  if (spec.protected) return refuseFor('conflict', { code: 'protected', instance: spec.name, action: 'revert' });
  if (state !== 'stopped') return wrongState(instance, 'be reverted', 'stopped');
  const volumes = volumesWith(cluster, instance, snapshot);
  const host =
    volumes.map((volume) => unlessProtected(volume, 'revert')).find(Boolean) ??
    hostFor(cluster, instance, volumes, true);
  if (isRefused(host)) return host;
  const id = newId();
  const keeps = !command.purge && spec.driver !== 'sim' && knowsVolumes(host) && isWorthKeeping(cluster, volumes);
  const targets = keeps ? volumes.map(({ shortName }) => `${id}-${shortName}`) : undefined;
  // Memory fits no other machine than it was saved from. The disks alone are then as after a power cut.
  const file = fitsMemoryOf(cluster, instance, snapshot) && memoryFileOf(volumes, snapshot);
  const memory = file ? { from: file, to: { id: memoryIdOf({ id }), storage: file.storage } } : undefined;
  return beginJob(cluster, { id, kind: 'revert', host, volumes, instance, details: { snapshot, targets, memory } });
});

function memoryFileOf([root]: readonly Volume[], { tag }: Snapshot): MemoryFile | undefined {
  const id = root?.snapshots.find((each) => each.tag === tag)?.memory;
  return root && id !== undefined ? { id, storage: root.pool } : undefined;
}

export const remove: Rule<SnapshotRef> = (instance, command, cluster, { newId }) => {
  const snapshot = findSnapshot(instance, command.snapshot);
  if (isRefused(snapshot)) return snapshot;
  if (!AT_REST.includes(instance.state)) return wrongState(instance, 'delete a snapshot', ...AT_REST);
  const volumes = volumesWith(cluster, instance, snapshot);
  const host = hostFor(cluster, instance, volumes, true);
  if (isRefused(host)) return host;
  return beginJob(cluster, { id: newId(), kind: 'delete-snapshot', host, volumes, instance, details: { snapshot } });
};

export const deleteSnapshot = aboutInstance(remove);

export const captureDisks = aboutInstance<Readonly<{ rootOnly: boolean; partOf?: string }>>(
  (instance, { rootOnly, partOf }, cluster, { newId }) => {
    // Two gateways may take over one job at once.
    if (partOf !== undefined && cluster.jobs.get(instance.job?.id ?? '')?.work.partOf === partOf) return [];
    if (instance.state !== 'stopped') return wrongState(instance, 'have its disks copied', 'stopped');
    if (instance.spec.driver === 'sim')
      return refuse('conflict', `${instance.spec.name} is simulated, and has no disks to copy`);
    const volumes = disksOf(cluster, instance).slice(0, rootOnly ? 1 : undefined);
    const host = hostFor(cluster, instance, volumes, true);
    if (isRefused(host)) return host;
    return beginJob(cluster, { id: newId(), kind: 'capture', host, volumes, instance, details: { partOf } });
  },
);

/** A snapshot that stayed in a volume when the instance that it was of went. No revert can use it. */
export function staleTagOf({ instances }: Cluster, { instance, trash, snapshots }: Volume): string | undefined {
  if (trash !== null) return undefined;
  const own = instances.get(instance ?? '')?.snapshots ?? [];
  return snapshots.find(({ tag }) => !own.some((each) => each.tag === tag))?.tag;
}

export function deleteStaleSnapshot(
  cluster: Cluster,
  command: Readonly<{ volume: string }>,
  context: Context,
): Decision {
  const volume = cluster.volumes.get(command.volume);
  const tag = volume && staleTagOf(cluster, volume);
  if (!volume || tag === undefined) return accept([]);
  const instance = cluster.instances.get(volume.instance ?? '');
  if (instance && !AT_REST.includes(instance.state)) return wrongState(instance, 'delete a snapshot', ...AT_REST);
  const need = { project: volume.project, name: volume.name, volumes: [volume], instance, isOld: !!instance };
  const host = busyVolume(cluster, volume) ?? (instance && busyDisks(cluster, instance)) ?? workerFor(cluster, need);
  if (isRefused(host)) return host;
  const details = { snapshot: { name: tag, tag, disks: [], createdAt: context.now } };
  return accept(
    beginJob(cluster, { ...need, id: context.newId(), kind: 'delete-snapshot', host, about: volume, details }),
  );
}
