import { routes } from '#libs/contract';
import { aside, progressOf } from '#libs/notation';
import { meanwhile, type Session } from '../core';

const POLL_MS = 2000;

/** Waits for the answer to work on an instance's disks, and meanwhile shows how far its host is. */
export function followJob<T>(session: Session, ref: string, doing: string, answer: Promise<T>): Promise<T> {
  session.terminal.progress(doing);
  return meanwhile(answer, POLL_MS, async (signal) => {
    // Whatever is wrong, the answer will tell.
    const progress = await session.call(routes.getInstance, { ref, signal }).then(progressOf, () => '');
    if (!signal.aborted) session.terminal.progress(`${doing}${aside(progress)}`);
  });
}
