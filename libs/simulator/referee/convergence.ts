// Groups: they do not churn, and they come to be as their spec says, or say why not.
import assert from 'node:assert';
import { describeReason, type Group, idOf, type Instance, isEventOf, reasonOf, rosterOf } from '#libs/domain';
import type { World } from '../world/world';
import { type Check, guestsOf } from './check';
import { hasRoomFor } from './failover';
import { healthPolicyOf, hasFailedDrain, isUpToDate, membersOf, ownerOf, serves } from './members';

/** Even with a bad template: five members, each replaced once, and five rounds of two that replace replacements. */
const MOST_CREATIONS = 20;
/** A late replica or a doubled message makes a few. */
const MOST_IDLE_STEPS = 100;
const ROUNDS_OF_REPAIR = 5;

export function groupsConverge(world: World): Check {
  /** For each group, those that it has made since a user last asked something of it. */
  const creations = new Map<string, number>();
  let idleSteps = 0;
  return {
    see(observation) {
      if (observation.kind === 'decided' && observation.commands.includes('StepGroup'))
        assert(++idleSteps <= MOST_IDLE_STEPS, 'groups: the orchestrator keeps proposing steps that change nothing');
      if (observation.kind !== 'logged') return;
      idleSteps = 0;
      const { event } = observation;
      if (isEventOf('group', event) && event.actor === 'admin') creations.delete(idOf(event.stream));
      const instance = event.type === 'instance.created' && world.log.truth.instances.get(idOf(event.stream));
      const group = instance && ownerOf(world, instance);
      if (!group) return;
      const count = (creations.get(group.id) ?? 0) + 1;
      creations.set(group.id, count);
      assert(count <= MOST_CREATIONS, `groups: ${group.name} keeps making members`);
    },
    whatIsUnsettled: () => whichIsAmiss(world, (group) => isExcused(world, group)),
  };
}

export function whichIsAmiss(world: World, mayBe: (group: Group) => boolean): string | undefined {
  const { truth } = world.log;
  for (const group of truth.groups.values()) {
    if (hasConverged(world, group)) continue;
    const reason = reasonOf(truth, group, rosterOf(truth, group));
    if (reason === null) return `the group ${group.name} has not converged, and does not say why`;
    if (!mayBe(group)) return `the group ${group.name} has not converged: ${describeReason(reason)}`;
  }
  return undefined;
}

function hasConverged(world: World, group: Group): boolean {
  const members = membersOf(world, group);
  // Nothing can show that a member with no check is ill.
  const isWell = (member: Instance): boolean =>
    guestsOf(world, member.id).some(
      ({ executes, illUntil }) =>
        executes && (illUntil <= world.clock.now || !healthPolicyOf(group, member)?.checks.length),
    );
  return (
    group.goal === 'kept' &&
    (group.update?.state ?? 'done') === 'done' &&
    members.length === group.size &&
    members.every((member) => isUpToDate(group, member) && serves(group, member) && isWell(member))
  );
}

/** It waits for an operator, or for room. An update that rolls has a deadline, and so no excuse. */
function isExcused(world: World, group: Group): boolean {
  const { update, repairs } = group;
  if (update && update.state !== 'done') return update.state !== 'rolling';
  if ((repairs?.strikes ?? 0) >= ROUNDS_OF_REPAIR) return true;
  return membersOf(world, group).some(hasFailedDrain) || lacksRoom(world, group);
}

/** Local disks tie a member to one host. */
export function lacksRoom(world: World, group: Group): boolean {
  return membersOf(world, group).some((member) => {
    const { state, home, spec } = member;
    return (
      (state === 'pending' || state === 'broken') && !hasRoomFor(world, member, spec.storage === 'local' ? home : null)
    );
  });
}
