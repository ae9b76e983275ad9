// Which host can do a job.
import { refuse, type Refused } from '../../basics/refusal';
import { Cluster } from '../../cluster';
import { type Host, takesNoInstances } from '../../entities/host/host';
import type { Instance } from '../../entities/instance/instance';
import type { VolumeDraft } from '../../entities/volume/volume';
import { diskHostOf, isAllShared, isPlain, knowsVolumes } from '../volumes/disks';
import { canUse, faultOf, spaceOn } from '../volumes/space';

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
  /** What the host must have beside that. */
  feature?: string;
}>;

const poolsOf = ({ volumes, instance, pools = [] }: Need): string[] => [
  ...volumes.map(({ pool }) => pool),
  ...pools,
  ...(instance && volumes.length === 0 ? [instance.spec.storage] : []),
];

export function isAble(cluster: Cluster, host: Host, need: Need): boolean {
  const { project, volumes, instance, isOld } = need;
  const { name, projects, profile } = host;
  const hasThem = name === (instance?.run?.host ?? instance?.home) || volumes.some((volume) => volume.host === name);
  return (
    host.liveness === 'up' &&
    // A job makes the disks that are not there yet, so a reservation holds for it as for a placement.
    (hasThem || (projects?.includes(project) ?? true)) &&
    !!profile?.features.includes('jobs') &&
    profile.features.includes(need.feature ?? 'jobs') &&
    (knowsVolumes(host) || (isOld === true && volumes.every(isPlain))) &&
    (instance ? profile.drivers.includes(instance.spec.driver) : suitsDisksOf(cluster, host, volumes)) &&
    poolsOf(need)
      .map((pool) => cluster.pools.termsOf(pool))
      .every((pool) => pool && canUse(host, pool))
  );
}

const isSimulated = ({ profile }: Host): boolean => profile?.accelerator === 'simulated';

const makersOf = (volumes: readonly VolumeDraft[]): string[] =>
  volumes.flatMap(({ made, visited }) => (made ? visited : []));

export const wasSimulated = ({ hosts }: Cluster, volumes: readonly VolumeDraft[]): boolean =>
  makersOf(volumes)
    .flatMap((name) => hosts.named(name))
    .some(isSimulated);

/** A simulated host would say that it had copied a real disk. So a volume stays with the kind of host that made it. */
export const suitsDisksOf = (cluster: Cluster, host: Host, volumes: readonly VolumeDraft[]): boolean =>
  makersOf(volumes).length === 0 || wasSimulated(cluster, volumes) === isSimulated(host);

/** The host that has the disks open or holds them, if there is just one. */
function requiredFor(cluster: Cluster, { volumes, instance }: Need): string | null {
  const local = volumes.find(({ made, host }) => made && host !== null)?.host ?? null;
  if (!instance) return local;
  const { run, spec } = instance;
  return run?.host ?? diskHostOf(cluster, instance) ?? local ?? (isAllShared(cluster, instance) ? null : spec.host);
}

/** Why a host that is up cannot use one of the pools. */
function poolObstacleOn(cluster: Cluster, host: Host, need: Need): string | undefined {
  if (host.liveness !== 'up' || !host.profile) return undefined;
  const pool = poolsOf(need)
    .map((name) => cluster.pools.termsOf(name))
    .find((each) => each && !canUse(host, each));
  if (!pool) return undefined;
  const fault = faultOf(pool, spaceOn(host, pool));
  return fault === undefined
    ? `${host.name} lacks the pool ${pool.name}`
    : `${host.name} cannot use the pool ${pool.name}: ${fault}`;
}

const MOST_OBSTACLES = 3;

export function workerFor(cluster: Cluster, need: Need): Host | Refused {
  const required = requiredFor(cluster, need);
  const hosts = required === null ? [...cluster.hosts.values()] : cluster.hosts.named(required);
  const able = hosts.filter((host) => isAble(cluster, host, need));
  const host = able.find(({ name }) => name === need.instance?.home) ?? able.find((each) => !takesNoInstances(each));
  const worker = host ?? able[0];
  if (worker) return worker;
  const obstacles = hosts.flatMap((each) => poolObstacleOn(cluster, each, need) ?? []);
  if (obstacles.length > 0 && obstacles.length === hosts.length)
    return refuse('conflict', obstacles.slice(0, MOST_OBSTACLES).join('; '));
  const who = required === null ? 'no host is' : `${required}, which has its disks, is not`;
  return refuse('conflict', `${who} up and able to work on the disks of ${need.name}`);
}
