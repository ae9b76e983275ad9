// `--at`, for the verbs that can show the past.
import { LARGEST_PAGE, type MomentView, POSITION_OR_TIME_FORMS, readPositionOrTime } from '#libs/contract';
import { expected, toned } from '#libs/notation';
import { allPages, type Paged, type Session } from '../core';
import { option, type Parse } from '../core/input';

export const parsePoint: Parse<string> = (text) =>
  readPositionOrTime(text, 0) ? text : expected(POSITION_OR_TIME_FORMS);

export const at = option('--at <moment>', "Show the past, at a time such as '2h ago' or a log position", parsePoint);

export const describeMoment = ({ position, time }: MomentView): string => `${time} (position ${position})`;

/** Says beside the output that it is of the past, and gives the time that its ages count up to. */
export function markPast(session: Session, { at: moment }: Readonly<{ at?: MomentView }>): number {
  if (!moment) return Date.now();
  session.remark([toned('busy', 'The past:'), ` as of ${describeMoment(moment)}`]);
  return Date.parse(moment.time);
}

/** Later pages ask by position, since a time such as `2h ago` moves on meanwhile. */
export async function listAt<Page extends Paged<unknown> & Readonly<{ at?: MomentView }>>(
  given: string | undefined,
  read: (query: Readonly<{ at?: string; after?: number; limit: number }>) => Promise<Page>,
): Promise<Page> {
  const opening = await read({ at: given, limit: LARGEST_PAGE });
  const pinned = opening.at && String(opening.at.position);
  return allPages(opening, (after) => read({ at: pinned, after, limit: LARGEST_PAGE }));
}
