import { streamOf } from '../../basics/entity';
import { accept, type Cluster, type Context, type Decision } from '../../cluster';
import { DEFAULT_NETWORK, NO_OPTIONS } from '../../entities/network/network';
import { DEFAULT_PROJECT, PLAIN_PROJECT, projectFact } from '../../entities/project/project';
import { type Root, rootStream } from '../../entities/root/root';
import { DEFAULT_SETTINGS } from '../../entities/root/settings';
import { ADMIN_USER, PLAIN_USER, userFact } from '../../entities/user/user';
import { forgetRemovedHosts } from '../hosts/rehome';

export type OpenLog = Readonly<{ release: string; clock?: Root['clock'] }>;

/** A new writer's opening command. Once it is in the log, an earlier writer can only collide with it. */
export function openLog(cluster: Cluster, { release, clock = null }: OpenLog, { newId }: Context): Decision {
  if (cluster.position > 0) {
    // Settings that are new in this release get their defaults here, since folds apply none.
    const settings = { ...DEFAULT_SETTINGS, ...cluster.settings };
    return accept([
      { type: 'cluster.opened', stream: rootStream(cluster.root), data: { release, settings, clock } },
      ...forgetRemovedHosts(cluster),
    ]);
  }
  const data = { generation: 1, release, settings: DEFAULT_SETTINGS, clock };
  const network = { name: DEFAULT_NETWORK, kind: 'user', ...NO_OPTIONS } as const;
  return accept([
    { type: 'cluster.created', stream: streamOf('cluster', newId()), data },
    projectFact('project.created', { id: newId(), name: DEFAULT_PROJECT, ...PLAIN_PROJECT }),
    userFact('user.created', { id: newId(), name: ADMIN_USER, ...PLAIN_USER }),
    { type: 'network.created', stream: streamOf('network', newId()), data: network },
  ]);
}
