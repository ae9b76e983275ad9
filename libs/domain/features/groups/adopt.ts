// A commit takes in the members of a freed group of its name, and any instance that is labelled for it.
import { refuse, type Refused } from '../../basics/refusal';
import { firstRepeat } from '../../basics/text';
import type { Cluster } from '../../cluster';
import { currentOf, type GroupState } from '../../entities/group/group';
import { sameStateStep, type StepFact } from '../../entities/instance/events';
import type { Instance } from '../../entities/instance/instance';
import { groupOf } from './find';

const LABELS = { logicalId: 'drover.logical-id', config: 'drover.config' } as const;

/** Nothing says what an outsider was made from, so it is outdated, unless its label says `bootstrap`. */
export function adoptionsOf(cluster: Cluster, group: GroupState): Map<Instance, StepFact> {
  const name = group.name.toLowerCase();
  const facts = new Map<Instance, StepFact>();
  for (const instance of cluster.instances.labelledFor(group)) {
    const { labels } = instance.spec;
    if (instance.goal === 'destroyed' || instance.member?.group.toLowerCase() === name || groupOf(cluster, instance))
      continue;
    const hash = labels[LABELS.config] === 'bootstrap' ? currentOf(group).hash : null;
    const member = { group: group.name, hash, logicalId: labels[LABELS.logicalId] ?? null, sequence: 0 };
    facts.set(instance, sameStateStep('instance.enlisted', instance, { member }, { group: group.name }));
  }
  return facts;
}

/** Taking in members of the other kind would destroy them all. */
export function checkAdoption({ name, logicalIds }: GroupState, members: readonly Instance[]): Refused | null {
  const live = members.filter(({ goal }) => goal !== 'destroyed');
  const stranger = live.find(({ member }) => (member?.logicalId === null) === (logicalIds !== null));
  if (stranger) {
    const has = `${stranger.spec.name} would join ${name}, and has ${logicalIds ? 'no' : 'a'} logical id`;
    return refuse('conflict', `${has}; destroy it, or name the group otherwise`, logicalIds ? 'logicalIds' : 'size');
  }
  const twice = firstRepeat(live.flatMap(({ member }) => member?.logicalId ?? []));
  return twice === undefined ? null : refuse('conflict', `two instances claim the logical id "${twice}"`, 'logicalIds');
}
