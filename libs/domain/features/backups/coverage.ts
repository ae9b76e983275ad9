// What each plan covers.
import type { Cluster } from '../../cluster';
import type { BackupPlan } from '../../entities/backup-plan/backup-plan';
import type { Instance } from '../../entities/instance/instance';
import { groupOf } from '../groups/find';
import { wasSimulated } from '../jobs/worker';
import { isOfBootTest } from './find';
import type { Wanted } from './new-jobs';

const isWorthBackingUp = (cluster: Cluster, instance: Instance): boolean =>
  instance.spec.driver !== 'sim' && instance.goal !== 'destroyed' && !isOfBootTest(cluster, instance);

function covers(cluster: Cluster, { allProjects, project, labels, group }: BackupPlan, instance: Instance): boolean {
  return (
    (allProjects || instance.project === project) &&
    Object.entries(labels).every(([key, value]) => instance.spec.labels[key] === value) &&
    (group === null || groupOf(cluster, instance)?.name.toLowerCase() === group.toLowerCase())
  );
}

/** A volume that an instance has is backed up with that. One that no host has made yet holds nothing. */
export function coveredBy(
  cluster: Cluster,
  plan: BackupPlan,
): (Pick<Wanted, 'kind' | 'subject'> & { project: string })[] {
  const instances = [...cluster.instances.values()]
    .filter((instance) => isWorthBackingUp(cluster, instance) && covers(cluster, plan, instance))
    .map(({ id, project, spec: { name } }) => ({ kind: 'instance', project, subject: { id, name } }) as const);
  if (plan.group !== null || Object.keys(plan.labels).length > 0) return instances;
  const volumes = [...cluster.volumes.values()]
    .filter(({ instance, trash, made }) => instance === null && trash === null && made)
    .filter((volume) => !wasSimulated(cluster, [volume]))
    .filter(({ project }) => plan.allProjects || project === plan.project)
    .map(({ id, project, name }) => ({ kind: 'volume', project, subject: { id, name } }) as const);
  return [...instances, ...volumes];
}

/** The instances with disks that no plan covers. A plan that is paused covers none. */
export function uncoveredIn(cluster: Cluster, isShown: (instance: Instance) => boolean): Instance[] {
  const plans = [...cluster.backupPlans.values()].filter(({ paused }) => !paused);
  const uncovered: Instance[] = [];
  for (const instance of cluster.instances.values()) {
    if (
      isWorthBackingUp(cluster, instance) &&
      isShown(instance) &&
      !plans.some((plan) => covers(cluster, plan, instance))
    )
      uncovered.push(instance);
  }
  return uncovered;
}
