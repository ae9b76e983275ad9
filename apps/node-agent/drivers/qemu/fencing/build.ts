import { createHash, randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readFile, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { cacheFolder, PACKAGE_ROOT, runProgram, syncPath } from '#libs/runtime';

const SOURCE = join(PACKAGE_ROOT, 'native', 'watchdog.c');

/** Gives the path of the watchdog's program, which it compiles unless this source has been compiled here. */
export async function ensureWatchdog(): Promise<string> {
  const hash = createHash('sha256').update(await readFile(SOURCE));
  const program = join(cacheFolder(), `watchdog-${process.arch}-${hash.digest('hex').slice(0, 16)}`);
  if (existsSync(program)) return program;

  const draft = `${program}.${randomUUID()}`;
  await mkdir(cacheFolder(), { recursive: true });
  try {
    await runProgram('gcc', ['-O2', '-Wall', '-Wextra', '-o', draft, SOURCE, '-lrt']);
    await syncPath(draft);
    await rename(draft, program);
  } finally {
    await rm(draft, { force: true });
  }
  return program;
}
