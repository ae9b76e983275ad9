// Follows a group to a goal. It goes by id, since a name can pass to another group in the meantime.
import { ApiError } from '#libs/client';
import { type GroupView, routes } from '#libs/contract';
import { AdvisedFailure } from '../core/errors';
import { type Patience, pauseUntilNextLook } from '../core/wait';
import type { Session } from '../core/session';
import { type Goal, prospectOf } from './wait-status';
import { standing } from './views';

const PROGRESS_SPACING_MS = 1000;

/** Without its instances, which may be thousands. */
export const glance = (session: Session, ref: string): Promise<GroupView> =>
  session.call(routes.getGroup, { ref, query: { instances: false } });

/** Waits, shows the group as it was last seen, and fails unless it has arrived. `more` is for its JSON. */
export async function settle(
  session: Session,
  accepted: GroupView,
  goal: Goal,
  patience: Patience,
  more: object = {},
): Promise<void> {
  if (patience.noWait) {
    session.show(accepted, (group) => [standing(group)]);
    return;
  }
  const { group, failure } = await follow(session, accepted, goal, patience);
  const isThere = group.state === 'kept' || group.state === 'destroying';
  const body = session.globals.json && isThere ? await session.call(routes.getGroup, { ref: group.id }) : group;
  session.show(Object.assign({}, body, more), () => (failure ? [] : [standing(group)]));
  if (failure) throw failure;
}

type Ending = Readonly<{ group: GroupView; failure?: AdvisedFailure }>;

export const follow = (session: Session, accepted: GroupView, goal: Goal, patience: Patience): Promise<Ending> =>
  session.waitFor(goingOn(accepted), () => watch(session, accepted, goal, patience));

const goingOn = ({ name }: GroupView): string => `The work goes on. Look with \`drover group show ${name}\`.`;

async function watch(
  session: Session,
  accepted: GroupView,
  goal: Goal,
  { timeoutMs = Infinity }: Patience,
): Promise<Ending> {
  const deadline = performance.now() + timeoutMs;
  for (let group = accepted; ; group = await lookAgain(session, group)) {
    const prospect = prospectOf(group, goal);
    if (prospect === 'arrived') return { group };
    if (prospect !== 'underway') return { group, failure: prospect };
    if (performance.now() >= deadline) return { group, failure: timeUp(group) };
    session.terminal.progress(standing(group), PROGRESS_SPACING_MS);
    await pauseUntilNextLook(deadline);
  }
}

function timeUp(group: GroupView): AdvisedFailure {
  const { name, members, size, reason } = group;
  return new AdvisedFailure(
    `The time is up, and ${name} has ${members.healthy} of ${size} members healthy${reason ? `: ${reason}` : '.'}`,
    goingOn(group),
  );
}

async function lookAgain(session: Session, group: GroupView): Promise<GroupView> {
  try {
    return await glance(session, group.id);
  } catch (error) {
    if (!(error instanceof ApiError && error.status === 404 && group.state === 'destroying')) throw error;
    const members = { total: 0, healthy: 0, outdated: 0, leaving: 0 };
    return Object.assign({}, group, { state: 'destroyed', reason: null, members, instances: [] } as const);
  }
}
