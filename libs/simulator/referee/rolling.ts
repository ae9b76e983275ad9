// Groups: each step keeps to the limits and the order that the spec gives.
import assert from 'node:assert';
import { currentOf, type Group, type Instance } from '#libs/domain';
import type { World } from '../world/world';
import type { Check } from './check';
import {
  healthPolicyOf,
  chosenIn,
  followSteps,
  hasFailedDrain,
  isUpToDate,
  membersOf,
  serves,
  isStaying,
} from './members';

export function stepsKeepTheirLimits(world: World): Check {
  const treatmentIn = followSteps(world);
  /** The runs whose guest has carried out its drain. */
  const drained = new Set<string>();
  /** The members that the latest repair named, until each is chosen. */
  let repaired = new Set<string>();
  return {
    see(observation): void {
      if (observation.kind === 'drained') drained.add(observation.guest.run.run);
      if (observation.kind !== 'logged') return;
      const { event } = observation;
      if (event.type === 'group.repaired') repaired = new Set(event.data.instances);
      const treatment = treatmentIn(event);
      if (!treatment) return;
      const { group, before, after } = treatment;
      if (!before) return checkSurge(world, group);
      if (before.goal !== 'destroyed' && (after?.goal ?? 'destroyed') === 'destroyed')
        checkDrained(group, before, drained);
      const chosen = chosenIn(treatment);
      if (!chosen || group.goal !== 'kept') return;
      if (serves(group, chosen)) checkFloor(world, group, chosen);
      if (!repaired.delete(chosen.spec.name)) checkOrder(world, group, chosen);
    },
  };
}

/** One that is leaving counts for as long as its host is heard. */
function checkSurge(world: World, group: Group): void {
  const isHeard = ({ run }: Instance): boolean => !!run && world.log.truth.hosts.named(run.host)[0]?.liveness === 'up';
  const count = membersOf(world, group).filter((member) => isStaying(member) || isHeard(member)).length;
  const most = group.size + currentOf(group).policy.maxSurge;
  assert(count <= most, `groups: ${group.name} has grown to ${count}, beyond its size and surge of ${most}`);
}

/** A group grows only after its update. One that shrinks keeps to the member whose drain it has tried. */
function checkFloor(world: World, group: Group, chosen: Instance): void {
  const { size, update } = group;
  const members = membersOf(world, group);
  if (hasFailedDrain(chosen) && members.filter(isStaying).length >= size) return;
  const floor = (update?.state === 'rolling' ? update.size : size) - currentOf(group).policy.maxUnavailable;
  const left = members.filter((member) => serves(group, member)).length;
  assert(left >= floor, `groups: ${chosen.spec.name} was retired, which leaves ${left} healthy of ${floor} needed`);
}

function checkOrder(world: World, group: Group, { id, spec, member }: Instance): void {
  const { last, never } = currentOf(group).policy;
  if (!member?.logicalId) return;
  assert(member.logicalId !== never, `groups: ${spec.name} was updated, and is never to be`);
  if (member.logicalId !== last) return;
  const isDone = (other: Instance): boolean => other.id === id || (isUpToDate(group, other) && serves(group, other));
  assert(membersOf(world, group).every(isDone), `groups: ${spec.name} was not updated last`);
}

function checkDrained(group: Group, member: Instance, drained: ReadonlySet<string>): void {
  const { state, run, spec } = member;
  if (state !== 'running' || group.goal === 'destroyed-undrained' || !healthPolicyOf(group, member)?.drains.length)
    return;
  assert(run && drained.has(run.id), `groups: ${spec.name} is destroyed before its drain has succeeded`);
}
