import { differences, isSame } from '../../basics/differences';
import { isRefused, refuse, type Refused } from '../../basics/refusal';
import { listNames } from '../../basics/text';
import { acceptOne, Cluster, type Context, decidersAbout, type Decision } from '../../cluster';
import { currentOf } from '../../entities/group/group';
import type { HostProfile } from '../../entities/host/host';
import { hostsOf } from '../../entities/instance/instance';
import { type Pool, poolFact, type PoolFact, type PoolOptions } from '../../entities/pool/pool';
import type { Volume } from '../../entities/volume/volume';
import { isBuiltInPool } from '../../values/stored-file';
import { findHost } from '../hosts/find';
import { findPool } from '../volumes/find';
import { isGivenToHost } from '../volumes/space';

export type PoolRequest = Readonly<{ name: string }> & Partial<Omit<PoolOptions, 'folderId'>>;
type PoolChanges = Readonly<{ changes: Partial<Pick<PoolOptions, 'hosts' | 'overcommit'>> }>;

type Option = Readonly<{ pattern: RegExp; what: string; default?: string }>;

const PATH: Option = {
  pattern: /^(\/(?!\.\.?(\/|$))[^/\p{Cc}]+)+$/u,
  what: 'an absolute path, with no . or .. in it and no / at its end',
};
const CEPH_NAME: Option = {
  pattern: /^[A-Za-z0-9_][\w.-]{0,63}$/,
  what: 'letters, digits, dots, hyphens and underscores',
};

const OPTIONS: Readonly<Record<PoolOptions['kind'], Readonly<Record<string, Option>>>> = {
  dir: { path: PATH },
  rbd: {
    pool: CEPH_NAME,
    conf: { ...PATH, default: '/etc/ceph/ceph.conf' },
    user: { ...CEPH_NAME, default: 'drover' },
  },
};

function optionsOf(kind: PoolOptions['kind'], given: PoolOptions['options']): Pick<PoolOptions, 'options'> | Refused {
  const known = OPTIONS[kind];
  const unknown = Object.keys(given).find((key) => !Object.hasOwn(known, key));
  if (unknown !== undefined)
    return refuse('invalid', `a ${kind} pool takes ${listNames(Object.keys(known))}, and not "${unknown}"`, 'options');
  const options: Record<string, string> = {};
  for (const [key, { pattern, what, default: usual }] of Object.entries(known)) {
    const value = given[key] ?? usual;
    if (value === undefined) return refuse('invalid', `a ${kind} pool needs ${key}`, 'options');
    if (!pattern.test(value)) return refuse('invalid', `${key} must be ${what}`, 'options');
    options[key] = value;
  }
  return { options };
}

function hostNamesOf(cluster: Cluster, refs: PoolOptions['hosts']): Pick<PoolOptions, 'hosts'> | Refused {
  const found = refs?.map((ref) => findHost(cluster, ref, 'hosts'));
  return (
    found?.find(isRefused) ?? {
      hosts: found ? [...new Set(found.flatMap((host) => (isRefused(host) ? [] : host.name)))] : null,
    }
  );
}

const MAX_POOLS = 200;

export function createPool(
  cluster: Cluster,
  { request }: Readonly<{ request: PoolRequest }>,
  { newId }: Context,
): Decision {
  const { name, kind = 'dir', shared = kind === 'rbd', overcommit = 1 } = request;
  if (cluster.pools.named(name).length > 0) return refuse('name-taken', `there is already a pool "${name}"`, 'name');
  if (cluster.pools.size >= MAX_POOLS) return refuse('conflict', `a cluster has at most ${MAX_POOLS} pools`);
  if (kind === 'rbd' && !shared) return refuse('invalid', 'a Ceph pool is always shared', 'shared');
  const options = optionsOf(kind, request.options ?? {});
  if (isRefused(options)) return options;
  const twin = [...cluster.pools.values()].find((pool) => isSame(pool.options, options.options));
  if (twin) return refuse('conflict', `the pool ${twin.name} is there already`, 'options');
  const hosts = hostNamesOf(cluster, request.hosts ?? null);
  if (isRefused(hosts)) return hosts;
  return acceptOne(
    poolFact('pool.created', { id: newId(), name, kind, shared, overcommit, folderId: null, ...options, ...hosts }),
  );
}

const aboutPool = decidersAbout('pool', (cluster, { pool }: Readonly<{ pool: string }>) => findPool(cluster, pool));

const volumesIn = ({ volumes }: Cluster, { name }: Pool): Volume[] =>
  [...volumes.values()].filter(({ pool, movingTo }) => pool === name || movingTo?.pool === name);

export const changePool = aboutPool<PoolChanges>((pool, { changes }, cluster) => {
  const given = hostNamesOf(cluster, changes.hosts === undefined ? pool.hosts : changes.hosts);
  if (isRefused(given)) return given;
  const changed = {
    ...pool,
    overcommit: changes.overcommit ?? pool.overcommit,
    hosts: changes.hosts === undefined ? pool.hosts : given.hosts,
  };
  if (!differences(pool, changed)) return [];
  const usersOf = ({ host, instance, movingTo }: Volume): (string | null | undefined)[] => {
    const owner = cluster.instances.get(instance ?? '');
    return [host, movingTo?.host, ...(owner ? hostsOf(owner) : [])];
  };
  const cutOff = volumesIn(cluster, pool)
    .flatMap(usersOf)
    .find((host) => host && isGivenToHost(pool, host) && !isGivenToHost(changed, host));
  return cutOff
    ? refuse('in-use', `${cutOff} has volumes of ${pool.name} in use`, 'hosts')
    : [poolFact('pool.changed', changed)];
});

export const deletePool = aboutPool((pool, _command, cluster) => {
  const { name } = pool;
  if (isBuiltInPool(name)) return refuse('conflict', `the pool ${name} cannot be deleted`);
  const volumes = volumesIn(cluster, pool).map((volume) =>
    volume.trash === null ? volume.name : `${volume.name} (in the trash)`,
  );
  if (volumes.length > 0) return refuse('in-use', `${name} still has volumes: ${listNames(volumes)}`);
  const users = [
    ...[...cluster.instances.values()].filter(({ spec }) => spec.storage === name).map(({ spec }) => spec.name),
    ...[...cluster.groups.values()]
      .filter((group) => currentOf(group).base.storage === name)
      .map((group) => group.name),
    ...[...cluster.services.values()]
      .filter(({ template }) => template.storage?.toLowerCase() === name.toLowerCase())
      .map((each) => each.name),
    ...cluster.jobs.running
      .filter(({ work }) => work.import?.wishes.pool === name)
      .map(({ subject }) => `the import of ${subject.name}`),
  ];
  if (users.length > 0) return refuse('in-use', `${name} is the storage of ${listNames(users)}`);
  const busy = [...cluster.hosts.values()].find(({ purge }) => purge.some((id) => id.startsWith(`${name}/`)));
  return busy ? refuse('in-use', `${busy.name} has yet to delete disks in ${name}`) : [poolFact('pool.deleted', pool)];
});

/** The earliest host to report a shared folder says which it is. */
export const foldersFoundBy = ({ pools }: Cluster, { pools: reported = [] }: HostProfile): PoolFact[] =>
  reported.flatMap(({ name, folderId, fault }) => {
    const [pool] = pools.named(name);
    const isOpen = pool?.kind === 'dir' && pool.shared && pool.folderId === null && !isBuiltInPool(name);
    return isOpen && folderId && !fault ? [poolFact('pool.changed', { ...pool, folderId })] : [];
  });
