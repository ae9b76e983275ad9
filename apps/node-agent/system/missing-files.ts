import { codeOf } from '#libs/runtime';

/** Only ENOENT means that a file is absent. A shared folder that cannot be reached must not look empty. */
export const orIfAbsent = <T, F>(fallback: F, work: Promise<T>): Promise<T | F> =>
  work.catch((error: unknown) => {
    if (codeOf(error) === 'ENOENT') return fallback;
    throw error;
  });
