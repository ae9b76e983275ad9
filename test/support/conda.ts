import { join } from 'node:path';
import { cacheFolder, isExecutable } from '#libs/runtime';

/** One that scripts/fetch-test-programs.mjs fetches, if it could. */
export const condaProgram = (name: string): string | undefined =>
  [join(cacheFolder(), 'conda/bin', name)].find(isExecutable);
