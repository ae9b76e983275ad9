/** Leaves a scrape well inside Prometheus's usual ten seconds. */
const TIMEOUT_MS = 3000;

/**
 * A read that gives nothing if it fails or is slow, since an outage is when its callers are needed most. They share one
 * attempt, so none pile up on a server that is frozen.
 */
export function bestEffort<T>(read: () => Promise<T>): () => Promise<T | undefined> {
  let attempt: Promise<T | undefined> | undefined;
  return () =>
    (attempt ??= new Promise((resolve) => {
      const timer = setTimeout(() => resolve(undefined), TIMEOUT_MS);
      void read()
        .then(resolve, () => resolve(undefined))
        .finally(() => {
          clearTimeout(timer);
          attempt = undefined;
        });
    }));
}
