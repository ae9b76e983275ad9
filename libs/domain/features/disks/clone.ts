// A clone's disks share their data with its source's, in the same pool and on the same host, until either writes.
import type { InstanceSpec } from '#libs/instance-fields';
import { describeMisfits, findDiskMisfit } from '#libs/placement';
import { without } from '../../basics/dictionary';
import { idOf } from '../../basics/entity';
import { isRefused, refuse, type Refused } from '../../basics/refusal';
import { accept, acceptOne, Cluster, type Context, type Decision } from '../../cluster';
import type { Host } from '../../entities/host/host';
import { type Volume, volumeCreated, type VolumeDraft } from '../../entities/volume/volume';
import { settledHardware } from '../../values/hardware';
import { SERVICE_LABEL } from '../../values/instance-spec';
import { admit } from '../instances/create';
import { busyDisks, findInstance, type InstanceRef, wrongState } from '../instances/find';
import { beginJob } from '../jobs/begin';
import { workerFor } from '../jobs/worker';
import { roomOf } from '../placement/demand';
import { QuotaBudget } from '../tenancy/quota';
import { disksOf, openedOn } from '../volumes/disks';
import { VolumeEdits } from '../volumes/edits';
import { busyVolume, checkVolumeName, findVolume, type VolumeRef } from '../volumes/find';
import { newVolume } from '../volumes/new-volume';
import { checkRoom, needsOfPools } from '../volumes/space';
import { AT_REST, findSnapshot, hostFor, volumesWith } from './snapshots';

export type CloneInstance = Readonly<{ name: string; snapshot?: string }>;

/** The new volume that a job on `host` fills. With no host, its source has no data, and it is made like that one. */
function copyOf(
  cluster: Cluster,
  source: Volume,
  own: Pick<VolumeDraft, 'id' | 'name'> & Partial<VolumeDraft>,
  host?: Host,
): VolumeDraft {
  const { project, pool, sizeMiB, image, digest, leastMiB } = source;
  const copy = newVolume(cluster, { project, pool, sizeMiB, image, digest, leastMiB, ...own });
  return host ? { ...copy, ...openedOn(cluster, copy, host.name), layered: true } : copy;
}

function checkSpace(cluster: Cluster, volumes: readonly Volume[], host: Host): Refused | null {
  const misfit = findDiskMisfit(roomOf(cluster, host), needsOfPools(volumes));
  return misfit && refuse('no-room', `${host.name}: ${describeMisfits([misfit])}`);
}

const hasData = (volumes: readonly Volume[]): boolean => volumes.some(({ visited }) => visited.length > 0);

/** The request of a copy that is to live beside its source. */
export function specOfClone(spec: InstanceSpec, volumes: readonly VolumeDraft[]): InstanceSpec {
  return {
    ...spec,
    disks: spec.disks.filter(({ name }) => volumes.some(({ shortName }) => shortName === name)),
    labels: without(without(spec.labels, SERVICE_LABEL), 'drover.group'),
    forwards: spec.forwards.map((forward) => ({ ...forward, hostPort: null })),
    protected: false,
  };
}

export function cloneInstance(cluster: Cluster, command: InstanceRef & CloneInstance, context: Context): Decision {
  const instance = findInstance(cluster, command);
  if (isRefused(instance)) return instance;
  const { project, state } = instance;
  const snapshot = command.snapshot === undefined ? undefined : findSnapshot(instance, command.snapshot);
  if (snapshot && isRefused(snapshot)) return snapshot;
  const states = snapshot ? [...AT_REST, 'suspended'] : AT_REST;
  if (!states.includes(state)) return wrongState(instance, 'be cloned', ...states);
  const volumes = snapshot ? volumesWith(cluster, instance, snapshot) : disksOf(cluster, instance);
  const host = hasData(volumes) ? hostFor(cluster, instance, volumes, false) : undefined;
  const refusal = host && (isRefused(host) ? host : checkSpace(cluster, volumes, host));
  if (refusal) return refusal;
  const worker = host && !isRefused(host) ? host : undefined;

  const id = context.newId();
  const spec = { ...specOfClone(instance.spec, volumes), tpmDigest: null };
  const request = { name: command.name, nics: spec.nics.map(({ network }) => ({ network })) };
  const job = worker && ({ id, kind: 'clone', host: worker.name } as const);
  const beginning = {
    goal: 'stopped',
    hardware: settledHardware(instance),
    defaultCpu: instance.defaultCpu,
    job,
  } as const;
  const admitted = admit(cluster, { project, request }, spec, beginning, context);
  if (!admitted.ok) return admitted;

  const clone = idOf(admitted.subjects[0] ?? '');
  const names = new VolumeEdits(cluster, []);
  const copies = volumes.map((volume) => {
    const { shortName } = volume;
    const own = {
      id: context.newId(),
      name: names.nameFor(project, command.name, shortName),
      disk: `${clone}-${shortName}`,
    };
    return copyOf(cluster, volume, { ...own, instance: clone, shortName }, worker);
  });
  const details = { snapshot, targets: copies.map((copy) => copy.id) };
  const begun = worker ? beginJob(cluster, { id, kind: 'clone', host: worker, volumes, instance, clone, details }) : [];
  return accept([...admitted.facts, ...copies.map(volumeCreated), ...begun], admitted.subjects);
}

export function copyVolume(
  cluster: Cluster,
  command: VolumeRef & Readonly<{ name: string }>,
  { newId }: Context,
): Decision {
  const volume = findVolume(cluster, command);
  if (isRefused(volume)) return volume;
  const { project, name, sizeMiB } = volume;
  const instance = cluster.instances.get(volume.instance ?? '');
  if (instance && !AT_REST.includes(instance.state)) return wrongState(instance, 'have a disk copied', ...AT_REST);
  const refusal =
    checkVolumeName(cluster, project, command.name) ??
    busyVolume(cluster, volume) ??
    (instance && busyDisks(cluster, instance)) ??
    new QuotaBudget(cluster, project).takeDisk(sizeMiB ?? 0);
  if (refusal) return refusal;
  const own = { id: newId(), name: command.name, keep: true };
  if (!hasData([volume])) {
    const copy = copyOf(cluster, volume, { ...own, reserved: cluster.pools.isShared(volume.pool) });
    return checkRoom(cluster, copy, sizeMiB ?? 0, 'volume') ?? acceptOne(volumeCreated(copy));
  }
  const host = workerFor(cluster, { project, name, volumes: [volume], instance });
  if (isRefused(host)) return host;
  const created = volumeCreated(copyOf(cluster, volume, own, host));
  const work = {
    id: newId(),
    kind: 'clone',
    host,
    volumes: [volume],
    instance,
    about: volume,
    details: { targets: [own.id] },
  } as const;
  return checkSpace(cluster, [volume], host) ?? accept([created, ...beginJob(cluster, work)], [created.stream]);
}
