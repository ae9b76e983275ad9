import { streamOf } from '../../basics/entity';
import { accept, type Cluster, type Context, type Decision } from '../../cluster';
import { DEFAULT_NETWORK, NO_OPTIONS } from '../../entities/network/network';
import { BUILT_IN_POOLS, type PoolFact, poolFact } from '../../entities/pool/pool';
import { DEFAULT_PROJECT, PLAIN_PROJECT, projectFact } from '../../entities/project/project';
import { type Root, rootStream } from '../../entities/root/root';
import { DEFAULT_SETTINGS } from '../../entities/root/settings';
import { ADMIN_USER, PLAIN_USER, userFact } from '../../entities/user/user';
import { convertDisks } from '../disks/convert';
import { forgetRemovedHosts } from '../hosts/rehome';

export type OpenLog = Readonly<{ release: string; clock?: Root['clock'] }>;

const builtInPools = ({ pools }: Cluster, newId: Context['newId']): PoolFact[] =>
  pools.size > 0 ? [] : BUILT_IN_POOLS.map((pool) => poolFact('pool.created', { ...pool, id: newId() }));

/** A new writer's opening command. Once it is in the log, an earlier writer can only collide with it. */
export function openLog(cluster: Cluster, { release, clock = null }: OpenLog, context: Context): Decision {
  const { newId } = context;
  if (cluster.position > 0) {
    // Settings that are new in this release get their defaults here, since folds apply none.
    const settings = { ...DEFAULT_SETTINGS, ...cluster.settings };
    return accept([
      { type: 'cluster.opened', stream: rootStream(cluster.root), data: { release, settings, clock } },
      ...builtInPools(cluster, newId),
      ...convertDisks(cluster, context, forgetRemovedHosts(cluster)),
    ]);
  }
  const data = { generation: 1, release, settings: DEFAULT_SETTINGS, clock };
  const network = { name: DEFAULT_NETWORK, kind: 'user', ...NO_OPTIONS } as const;
  return accept([
    { type: 'cluster.created', stream: streamOf('cluster', newId()), data },
    projectFact('project.created', { id: newId(), name: DEFAULT_PROJECT, ...PLAIN_PROJECT }),
    userFact('user.created', { id: newId(), name: ADMIN_USER, ...PLAIN_USER }),
    { type: 'network.created', stream: streamOf('network', newId()), data: network },
    ...builtInPools(cluster, newId),
  ]);
}
