import { type Change, type Cluster, hostsOf, type Instance, isSame } from '#libs/domain';

const hostsOfAll = (instances: Iterable<Instance>): string[] => [...instances].flatMap(hostsOf);

export const hostsOfJob = ({ before, after }: Change<'job'>): string[] =>
  [before?.host, after.host, after.work.from].filter((host) => typeof host === 'string');

/** The hosts that wait to be told where this one hands out its disks. */
export function fetchersFrom({ jobs, instances }: Cluster, { before, after }: Change<'host'>): string[] {
  if (isSame(before?.profile?.offersAt, after.profile?.offersAt)) return [];
  return [...jobs.from(after.name).flatMap(({ host }) => host ?? []), ...hostsOfAll(instances.guestsOn(after.name))];
}

/** The hosts whose orders, or whose reports' meaning, a change may alter. `hostsToReorder` has those of units and services. */
export function hostsAffectedBy(cluster: Cluster, change: Change): readonly string[] {
  switch (change.kind) {
    case 'instance':
      return change.before ? [...hostsOf(change.before), ...hostsOf(change.after)] : hostsOf(change.after);
    case 'host':
      return [change.after.name, ...fetchersFrom(cluster, change)];
    case 'job':
      return hostsOfJob(change);
    case 'pool':
      return Array.from(cluster.hosts.values(), ({ name }) => name);
    case 'group':
      return change.before?.secrets === change.after.secrets
        ? []
        : hostsOfAll(cluster.instances.membersOf(change.after));
    case 'cluster':
      // An event that revokes NATS logins does nothing else, and no orders follow from those.
      if (change.before?.revokedKeys !== change.after.revokedKeys) return [];
      return Array.from(cluster.hosts.values(), ({ name }) => name);
    default:
      return [];
  }
}
