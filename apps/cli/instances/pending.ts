// Waits for the part of a change that a host applies live, and says what is left.
import { type InstanceView, type PendingChangeView, routes } from '#libs/contract';
import { aside, changeOf, progressOf, pendingIn } from '#libs/notation';
import { Failure } from '#libs/runtime';
import { poll, type Session, type WaitOptions } from '../core';

const isUnderWay = ({ reasonCode }: PendingChangeView): boolean => reasonCode === 'change-under-way';

export function awaitChanges(session: Session, accepted: InstanceView, wait: WaitOptions): Promise<InstanceView> {
  return poll(session, {
    goesOn: `\`drover instance show ${accepted.name}\` says what is pending.`,
    timeoutMs: wait.noWait ? 0 : wait.timeoutMs,
    first: accepted,
    next: () => session.call(routes.getInstance, { ref: accepted.id }),
    progressOf(instance) {
      const underWay = pendingIn(instance).filter(isUnderWay);
      return underWay.length === 0
        ? undefined
        : `Changing ${underWay.map(changeOf).join(', ')}${aside(progressOf(instance))}`;
    },
  });
}

/** To wait for the next boot is no failure. `asked` has a value for each field that the command changed. */
export function requireApplied(instance: InstanceView, asked: object): void {
  const own = pendingIn(instance).filter(({ field }) => Reflect.get(asked, field) !== undefined);
  const unmet = own.find((change) => change.reasonCode === 'change-failed' || isUnderWay(change));
  if (unmet) throw new Failure(`the change of ${changeOf(unmet)} is still pending: ${unmet.reason}`);
}
