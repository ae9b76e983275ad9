// The referee's own reading of a group's members. It shares nothing with the roster that the groups go by.
import {
  type HealthPolicy,
  type ClusterEvent,
  currentOf,
  type Group,
  idOf,
  type Instance,
  isEventOf,
} from '#libs/domain';
import type { World } from '../world/world';
import { instancesOf } from './check';

export const ownerOf = ({ log }: World, { member, project }: Instance): Group | undefined =>
  member ? log.truth.groups.named(member.group, project)[0] : undefined;

export const membersOf = (world: World, { name }: Group): Instance[] =>
  instancesOf(world).filter(({ member }) => member?.group === name);

export const healthPolicyOf = ({ secrets }: Group, { member }: Instance): HealthPolicy | null =>
  secrets.revisions.findLast(({ hash }) => hash === member?.hash)?.care ?? null;

export const hasFailedDrain = ({ run }: Instance): boolean => run?.draining?.error !== undefined;

export const isStaying = (instance: Instance): boolean =>
  instance.goal !== 'destroyed' &&
  instance.state !== 'destroyed' &&
  !instance.member?.dismissed &&
  (!instance.run?.draining || hasFailedDrain(instance));

export function serves(group: Group, instance: Instance): boolean {
  const { state, run } = instance;
  if (!isStaying(instance) || (state !== 'running' && state !== 'migrating')) return false;
  const policy = healthPolicyOf(group, instance);
  return !policy?.checks.length || (run?.health?.state === 'healthy' && run.health.care === policy.id);
}

export function isUpToDate(group: Group, { member }: Instance): boolean {
  const { hash, policy } = currentOf(group);
  return member?.hash === hash || (policy.never !== null && member?.logicalId === policy.never);
}

/** Of all that the workloads vary, only these two cannot change in place. */
export function needsReplacing(group: Group, { spec }: Instance): boolean {
  const { hints, storage } = currentOf(group).base;
  return spec.hints.build !== hints.build || spec.storage !== storage;
}

/** What a step of its group did to a member. */
export type MemberChange = Readonly<{ group: Group; before: Instance | undefined; after: Instance | undefined }>;

/** Gives a function that must be shown every event. */
export function followSteps(world: World): (event: ClusterEvent) => MemberChange | undefined {
  const known = new Map<string, Instance | undefined>();
  return (event) => {
    if (!isEventOf('instance', event)) return undefined;
    const id = idOf(event.stream);
    const [before, after] = [known.get(id), world.log.truth.instances.get(id)];
    known.set(id, after);
    const instance = before ?? after;
    const group = instance && event.command.type === 'StepGroup' ? ownerOf(world, instance) : undefined;
    return group && { group, before, after };
  };
}

/** The member as it was, if this is the step that chose it to go. */
export const chosenIn = ({ before, after }: MemberChange): Instance | undefined =>
  before && isStaying(before) && !(after && isStaying(after)) ? before : undefined;
