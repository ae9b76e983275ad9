import { routes } from '#libs/contract';
import { aside, progressOf } from '#libs/notation';
import { pause } from '#libs/runtime';
import type { Session } from '../core/session';

const POLL_MS = 2000;

/** Waits for the answer to work on an instance's disks, and meanwhile shows how far its host is. */
export async function followJob<T>(session: Session, ref: string, doing: string, answer: Promise<T>): Promise<T> {
  const answered = new AbortController();
  const { signal } = answered;
  const watch = async (): Promise<void> => {
    for (let progress = ''; !signal.aborted;) {
      session.terminal.progress(`${doing}${aside(progress)}`);
      await pause(POLL_MS, signal);
      if (answered.signal.aborted) return;
      // Whatever is wrong, the answer will tell.
      progress = await session.call(routes.getInstance, { ref, signal }).then(progressOf, () => '');
    }
  };
  void watch();
  return answer.finally(() => answered.abort());
}
