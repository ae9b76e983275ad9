// When a call is tried again. It uses nothing that a browser lacks.
import { ApiError, UnreachableError } from './errors';

const RETRY_PAUSES_MS = [200, 1000];
/** A 503 can take 10 s to come, so this allows one retry of a slow failure, and all of a quick one. */
const RETRY_WINDOW_MS = 15_000;
const LEAST_BUSY_PAUSE_MS = 200;

export const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

/** A 503 leaves the outcome unknown, so it is tried again only if the call is `keyed`. */
export async function retrying<T>(attempt: () => Promise<T>, keyed: boolean): Promise<T> {
  const lastStart = performance.now() + RETRY_WINDOW_MS;
  for (let retries = 0, doubt: Error | undefined; ;) {
    try {
      return await attempt();
    } catch (error) {
      // A refused retry must not hide that the attempt before it may have worked.
      if (error instanceof UnreachableError && !error.sent) throw doubt ?? error;
      const askedMs = error instanceof ApiError ? error.retryAfterMs : 0;
      if (error instanceof ApiError && error.status === 429) {
        // Those that were turned away together must not all come back together.
        const pauseMs = Math.max(askedMs, LEAST_BUSY_PAUSE_MS) * (1 + Math.random() / 2);
        if (performance.now() + pauseMs > lastStart) throw doubt ?? error;
        await sleep(pauseMs);
        continue;
      }
      const mayPass = error instanceof UnreachableError || (keyed && error instanceof ApiError && error.status === 503);
      const pauseMs = RETRY_PAUSES_MS[retries++];
      if (!mayPass || pauseMs === undefined || performance.now() + askedMs > lastStart) throw error;
      doubt = error;
      await sleep(Math.max(pauseMs, askedMs));
    }
  }
}
