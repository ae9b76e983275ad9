import { createHash, randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readFile, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { cacheFolder, PACKAGE_ROOT, runProgram, syncPath } from '#libs/runtime';

/** Gives the path of a program of `native/`, which it compiles unless this source has been compiled here. */
async function ensureBuilt(name: string, ...flags: string[]): Promise<string> {
  const source = join(PACKAGE_ROOT, 'native', `${name}.c`);
  const hash = createHash('sha256').update(await readFile(source));
  const program = join(cacheFolder(), `${name}-${process.arch}-${hash.digest('hex').slice(0, 16)}`);
  if (existsSync(program)) return program;

  const draft = `${program}.${randomUUID()}`;
  await mkdir(cacheFolder(), { recursive: true });
  try {
    await runProgram('gcc', ['-O2', '-Wall', '-Wextra', ...flags, '-o', draft, source, '-lrt', '-ldl']);
    await syncPath(draft);
    await rename(draft, program);
  } finally {
    await rm(draft, { force: true });
  }
  return program;
}

export const ensureWatchdog = (): Promise<string> => ensureBuilt('watchdog');

export const ensureJail = (): Promise<string> => ensureBuilt('jail');

export const ensureHostFilter = (): Promise<string> => ensureBuilt('host-filter', '-shared', '-fPIC');

export const ensureRuleHolder = (): Promise<string> => ensureBuilt('rule-holder');
