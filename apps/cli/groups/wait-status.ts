// Whether a group has got to where a command sent it, and if it cannot, why.
import type { GroupView } from '#libs/contract';
import { AdvisedFailure } from '../core';

/** `sized` is met while an update is still unfinished. */
export type Goal = Readonly<{ is: 'sized' | 'destroyed' } | { is: 'converged'; revision: number }>;

export type WaitStatus = 'arrived' | 'underway' | AdvisedFailure;

export function waitStatusOf(group: GroupView, goal: Goal): WaitStatus {
  const { name, state, members, size } = group;
  if (goal.is === 'destroyed' && state === 'destroyed') return 'arrived';
  if (state !== (goal.is === 'destroyed' ? 'destroying' : 'kept'))
    return new AdvisedFailure(`${name} is ${state === 'destroying' ? 'being destroyed' : state}.`);
  if (goal.is === 'sized' && members.total === size && members.healthy === size && members.leaving === 0)
    return 'arrived';
  if (group.needsOperator) {
    const ways =
      goal.is === 'destroyed'
        ? `Try again, or skip the drains with \`drover group destroy ${name} --force\`.`
        : `Look with \`drover group show ${name}\`. Then commit a better spec, or \`drover group resume ${name}\`.`;
    return new AdvisedFailure(`${name} needs an operator: ${group.reason ?? ''}`, ways);
  }
  return goal.is === 'converged' ? revisionStatusOf(group, goal.revision) : 'underway';
}

function revisionStatusOf({ name, update, revision, converged }: GroupView, awaited: number): WaitStatus {
  if (update?.state === 'paused')
    return new AdvisedFailure(`The update of ${name} is paused.`, `Go on with \`drover group resume ${name}\`.`);
  if (revision === awaited) return converged ? 'arrived' : 'underway';
  if (revision < awaited) return new AdvisedFailure(`${name} has no revision ${awaited}; its newest is ${revision}.`);
  // Whoever is told of the failure should find the group in service again.
  if (update?.state === 'rolling-back') return 'underway';
  return new AdvisedFailure(
    update?.state === 'rolled-back'
      ? `${name} was rolled back, as ${update.reason ?? ''}`
      : `Revision ${revision} of ${name} has taken over from revision ${awaited}.`,
  );
}
