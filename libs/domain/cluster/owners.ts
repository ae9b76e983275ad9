// Which project, user or host a name means, where that may not be the one that has it now.
import { idOf, kindOf } from '../basics/entity';
import type { InstanceFact, OwnerIds } from '../entities/instance/events';
import { SERVICE_LABEL } from '../values/instance-spec';
import type { Cluster } from './cluster';
import type { ClusterFact } from './events';
import type { Owner, OwnerKind } from './former';

/** The last that had taken the name by a position, even if it has ended. */
export function ownerAt(cluster: Cluster, kind: OwnerKind, name: string, position: number): Owner | undefined {
  const [live] = cluster.all(kind).named(name);
  if (live && live.serial <= position) return live;
  const earlier = cluster.former[kind].named(name).filter(({ serial }) => serial <= position);
  return earlier.sort((a, b) => a.serial - b.serial).at(-1);
}

const isOfInstance = (fact: ClusterFact): fact is InstanceFact => kindOf(fact.stream) === 'instance';

/** A group or a service goes on making instances for the user who made it, also after that user is deleted. */
function userIdOf(cluster: Cluster, { stream, data }: InstanceFact): string | undefined {
  const instance = cluster.instances.get(idOf(stream));
  if (instance?.userId) return instance.userId;
  const born = instance?.serial ?? cluster.position;
  const group = instance ? instance.member?.group : data.group;
  const service = (instance ?? data).spec?.labels?.[SERVICE_LABEL];
  const maker = [
    ...(group === undefined ? [] : cluster.groups.named(group, data.project)),
    ...(service === undefined ? [] : cluster.services.named(service, data.project)),
  ].find(({ user, serial }) => user === data.user && serial <= born);
  return ownerAt(cluster, 'user', data.user, maker?.serial ?? born)?.id;
}

/** A fact's data as the log's next event is to have it. An instance's gains the ids behind its names. */
export function withOwnerIds(cluster: Cluster, fact: ClusterFact): ClusterFact['data'] {
  if (!isOfInstance(fact)) return fact.data;
  const { project, host } = fact.data;
  const ids: Partial<OwnerIds> = {
    projectId: cluster.projects.named(project)[0]?.id,
    userId: userIdOf(cluster, fact),
    hostId: host === null ? null : cluster.hosts.named(host)[0]?.id,
  };
  // A spread would give each event a shape of its own, which slows all that reads it.
  return Object.assign({}, fact.data, ids);
}
