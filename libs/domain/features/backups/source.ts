// What a backup reads, and which host can export that.
import { isRefused, refuse, type Refused } from '../../basics/refusal';
import type { Cluster } from '../../cluster';
import type { BackupDraft } from '../../entities/backup/backup';
import type { Host } from '../../entities/host/host';
import type { Instance, InstanceState } from '../../entities/instance/instance';
import type { Volume } from '../../entities/volume/volume';
import { busyDisks, wrongState } from '../instances/find';
import { workerFor } from '../jobs/worker';
import { demandOf } from '../placement/demand';
import { whyUnplaced } from '../placement/room-index';
import { BACKUPS_FEATURE, disksOf } from '../volumes/disks';
import { busyVolume } from '../volumes/find';

/** `instance` has the volumes, whether the backup is of it or of one of them. */
export type Source = Readonly<{ project: string; name: string; volumes: readonly Volume[]; instance?: Instance }>;

/** In any other state, it is about to be in one of these, or its host is silent. */
const SETTLED: readonly InstanceState[] = ['running', 'paused', 'stopped', 'suspended', 'held', 'broken'];

/** A backup holds up a start. But one that fits nowhere may wait for days, and must not go without. */
const isSettled = (cluster: Cluster, instance: Instance): boolean =>
  SETTLED.includes(instance.state) ||
  (instance.state === 'pending' && whyUnplaced(cluster, demandOf(cluster, instance)) !== null);

/** Gives nothing once it has been destroyed, or is being. */
export function sourceOf(
  cluster: Cluster,
  { kind, subject }: Pick<BackupDraft, 'kind' | 'subject'>,
): Source | undefined {
  const volume = kind === 'volume' ? cluster.volumes.get(subject.id) : undefined;
  const instance = cluster.instances.get(kind === 'volume' ? (volume?.instance ?? '') : subject.id);
  if (volume?.trash === null) return { project: volume.project, name: volume.name, volumes: [volume], instance };
  if (!instance || instance.goal === 'destroyed') return undefined;
  return { project: instance.project, name: instance.spec.name, volumes: disksOf(cluster, instance), instance };
}

export function hostOf(cluster: Cluster, source: Source): Host | Refused {
  if (source.instance?.spec.driver === 'sim')
    return refuse('conflict', `${source.instance.spec.name} is simulated, and has no disks to back up`);
  return workerFor(cluster, { ...source, feature: BACKUPS_FEATURE });
}

/** The host that can export it just now. */
export function readyHostOf(cluster: Cluster, source: Source): Host | Refused {
  const { instance, volumes } = source;
  const host = hostOf(cluster, source);
  if (isRefused(host)) return host;
  if (instance && !isSettled(cluster, instance)) return wrongState(instance, 'be backed up', 'running', 'stopped');
  const busy = instance && busyDisks(cluster, instance);
  return busy ?? volumes.map((volume) => busyVolume(cluster, volume)).find(Boolean) ?? host;
}
