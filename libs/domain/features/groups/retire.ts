// How a member leaves: it is drained if its flavor says so, then shut down if it is in service, and else killed.
import type { Reason } from '../../basics/reason';
import type { Cluster, ClusterFact, Context } from '../../cluster';
import { currentOf, type GroupState } from '../../entities/group/group';
import { sameStateStep, type StepFact } from '../../entities/instance/events';
import { type Instance, openDrainOf } from '../../entities/instance/instance';
import { growthFrom } from '../../values/amounts';
import { destroying } from '../instances/power';
import { isHostUp } from '../runs/with-run';
import { QuotaBudget } from '../tenancy/quota';
import { extraDisksAfter } from './create-members';
import { isHealthy, type Member } from './roster';

/** Why the group cannot take the next step in destroying it just now, if that is so. */
export function whyStuck(cluster: Cluster, group: GroupState, { instance }: Member): Reason | null {
  const { spec, run, migration, job } = instance;
  const member = spec.name;
  if (spec.protected) return { code: 'member-protected', member };
  if (group.goal === 'destroyed-undrained') return null;
  if (migration) return { code: 'member-migrating', member };
  if (job) return { code: 'member-busy', member, job: job.kind };
  if (run?.draining?.error !== undefined && run.draining.since >= group.askedAfter)
    return { code: 'member-drain-failed', member, error: run.draining.error };
  const isUnheard = !!run && !isHostUp(cluster, run.host);
  return isUnheard && instance.member?.logicalId && group.goal === 'kept'
    ? { code: 'member-host-silent', member }
    : null;
}

/** Takes its next step out, if one is due. */
export function retire(cluster: Cluster, group: GroupState, member: Member, { newId }: Context): ClusterFact[] {
  const { instance, healthPolicy } = member;
  const { run, state, goal } = instance;
  if (goal === 'destroyed' || whyStuck(cluster, group, member) !== null) return [];
  const needsDrain = state === 'running' && !!healthPolicy?.drains.length && group.goal !== 'destroyed-undrained';
  if (run && needsDrain && !run.draining?.done) {
    if (openDrainOf(run)) return [];
    const draining = { attempt: newId(), since: cluster.position };
    return [sameStateStep('instance.draining', instance, { run: { ...run, draining } })];
  }
  const hasWorkToSave = state === 'running' && (isHealthy(member) || instance.spec.disks.length > 0);
  return destroying(cluster, instance, hasWorkToSave ? 'shutdown' : 'gone');
}

export function drainTimedOut(instance: Instance): StepFact[] {
  const { run, goal } = instance;
  const drain = openDrainOf(run);
  if (!run || !drain || goal === 'destroyed') return [];
  const error = 'its host gave no answer';
  const failed = { ...run, draining: { ...drain, error } };
  return [sameStateStep('instance.drain-failed', instance, { run: failed }, { error })];
}

/** A member with a logical id would only come back as it is, so an update leaves it be. */
export function whyNoUpdate(cluster: Cluster, group: GroupState, { instance }: Member): string | null {
  const { spec, member } = instance;
  if (!member?.logicalId) return null;
  const { base } = currentOf(group);
  const growth = growthFrom(spec, { ...base, disks: extraDisksAfter(spec, base) });
  return new QuotaBudget(cluster, group.project).take(growth)?.refusal.detail ?? null;
}
