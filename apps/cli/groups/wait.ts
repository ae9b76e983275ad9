// Follows a group to a goal. It goes by id, since a name can pass to another group in the meantime.
import { ApiError } from '#libs/client';
import { type GroupView, routes } from '#libs/contract';
import { AdvisedFailure, poll, type Session, type WaitOptions } from '../core';
import { statusLine } from './views';
import { type Goal, waitStatusOf } from './wait-status';

const PROGRESS_SPACING_MS = 1000;

/** Without its instances, which may be thousands. */
export const fetchGroup = (session: Session, ref: string): Promise<GroupView> =>
  session.call(routes.getGroup, { ref, query: { instances: false } });

/** Waits, shows the group as it was last seen, and fails unless it has arrived. `more` is for its JSON. */
export async function waitAndShow(
  session: Session,
  accepted: GroupView,
  goal: Goal,
  waitOptions: WaitOptions,
  more: object = {},
): Promise<void> {
  if (waitOptions.noWait) {
    session.show(accepted, (group) => [statusLine(group)]);
    return;
  }
  const { group, failure } = await follow(session, accepted, goal, waitOptions.timeoutMs);
  const isThere = group.state === 'kept' || group.state === 'destroying';
  const body = session.globals.json && isThere ? await session.call(routes.getGroup, { ref: group.id }) : group;
  session.show(Object.assign({}, body, more), () => (failure ? [] : [statusLine(group)]));
  if (failure) throw failure;
}

type Ending = Readonly<{ group: GroupView; failure?: AdvisedFailure }>;

const interruptedNote = ({ name }: GroupView): string => `The work goes on. Look with \`drover group show ${name}\`.`;

export async function follow(session: Session, first: GroupView, goal: Goal, timeoutMs?: number): Promise<Ending> {
  const group = await poll(session, {
    goesOn: interruptedNote(first),
    timeoutMs,
    first,
    next: (last) => refetch(session, last),
    progressOf: (now) => (waitStatusOf(now, goal) === 'underway' ? statusLine(now) : undefined),
    spacingMs: PROGRESS_SPACING_MS,
  });
  const status = waitStatusOf(group, goal);
  return status === 'arrived' ? { group } : { group, failure: status === 'underway' ? timeUp(group) : status };
}

function timeUp(group: GroupView): AdvisedFailure {
  const { name, members, size, reason } = group;
  return new AdvisedFailure(
    `The time is up, and ${name} has ${members.healthy} of ${size} members healthy${reason ? `: ${reason}` : '.'}`,
    interruptedNote(group),
  );
}

async function refetch(session: Session, group: GroupView): Promise<GroupView> {
  try {
    return await fetchGroup(session, group.id);
  } catch (error) {
    if (!(error instanceof ApiError && error.status === 404 && group.state === 'destroying')) throw error;
    const members = { total: 0, healthy: 0, outdated: 0, leaving: 0 };
    const destroyed = { state: 'destroyed', reason: null, reasonCode: null, members, instances: [] } as const;
    return Object.assign({}, group, destroyed);
  }
}
