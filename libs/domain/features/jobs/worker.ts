// Which host can do a job.
import { refuse, type Refused } from '../../basics/refusal';
import { Cluster } from '../../cluster';
import { type Host, takesNoInstances } from '../../entities/host/host';
import type { Instance } from '../../entities/instance/instance';
import type { VolumeDraft } from '../../entities/volume/volume';
import { diskHostOf, isAllShared, isPlain, knowsVolumes } from '../volumes/disks';
import { canUse } from '../volumes/space';

export type Need = Readonly<{
  project: string;
  /** For the refusal. */
  name: string;
  volumes: readonly VolumeDraft[];
  instance?: Instance | undefined;
  /** Pools that it writes to, beside those of the volumes. */
  pools?: readonly string[];
  /** An agent of 0.1.0 can do it too. */
  isOld?: boolean;
}>;

export function isAble(cluster: Cluster, host: Host, { project, volumes, instance, pools = [], isOld }: Need): boolean {
  const { name, projects, profile } = host;
  const used = [
    ...volumes.map(({ pool }) => pool),
    ...pools,
    ...(instance && volumes.length === 0 ? [instance.spec.storage] : []),
  ];
  const hasThem = name === (instance?.run?.host ?? instance?.home) || volumes.some((volume) => volume.host === name);
  return (
    host.liveness === 'up' &&
    // A job makes the disks that are not there yet, so a reservation holds for it as for a placement.
    (hasThem || (projects?.includes(project) ?? true)) &&
    !!profile?.features.includes('jobs') &&
    (knowsVolumes(host) || (isOld === true && volumes.every(isPlain))) &&
    (instance ? profile.drivers.includes(instance.spec.driver) : suitsDisksOf(cluster, host, volumes)) &&
    used.map((pool) => cluster.pools.termsOf(pool)).every((pool) => pool && canUse(host, pool))
  );
}

const isSimulated = ({ profile }: Host): boolean => profile?.accelerator === 'simulated';

/** A simulated host would say that it had copied a real disk. So a volume stays with the kind of host that made it. */
export function suitsDisksOf({ hosts }: Cluster, host: Host, volumes: readonly VolumeDraft[]): boolean {
  const makers = volumes.flatMap(({ made, visited }) => (made ? visited : []));
  const wasSimulated = makers.flatMap((name) => hosts.named(name)).some(isSimulated);
  return makers.length === 0 || wasSimulated === isSimulated(host);
}

/** The host that has the disks open or holds them, if there is just one. */
function requiredFor(cluster: Cluster, { volumes, instance }: Need): string | null {
  const local = volumes.find(({ made, host }) => made && host !== null)?.host ?? null;
  if (!instance) return local;
  const { run, spec } = instance;
  return run?.host ?? diskHostOf(cluster, instance) ?? local ?? (isAllShared(cluster, instance) ? null : spec.host);
}

export function workerFor(cluster: Cluster, need: Need): Host | Refused {
  const required = requiredFor(cluster, need);
  const hosts = required === null ? [...cluster.hosts.values()] : cluster.hosts.named(required);
  const able = hosts.filter((host) => isAble(cluster, host, need));
  const host = able.find(({ name }) => name === need.instance?.home) ?? able.find((each) => !takesNoInstances(each));
  const who = required === null ? 'no host is' : `${required}, which has its disks, is not`;
  return host ?? able[0] ?? refuse('conflict', `${who} up and able to work on the disks of ${need.name}`);
}
