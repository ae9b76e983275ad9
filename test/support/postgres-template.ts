// A copy of an empty database costs far less than initdb does. The template is kept beside the `tiny` image.
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readFile, rename, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import pino from 'pino';
import { cacheFolder, requireProgram, writeJsonFile } from '#libs/runtime';
import { startPostgres } from '../../apps/launcher/backing';
import { pathsOf } from '../../apps/launcher/backing/layout';
import { choosePort } from '../../apps/launcher/backing/ports';

const RECIPE = ['postgres', 'postgres-data'].map((name) => require.resolve(`../../apps/launcher/backing/${name}`));

async function ensureTemplate(): Promise<string> {
  const { size, mtimeMs } = await stat(requireProgram('postgres'));
  const hash = createHash('sha256').update(`${size} ${mtimeMs}`);
  for (const file of RECIPE) hash.update(await readFile(file));
  const template = join(cacheFolder(), `test-postgres-${hash.digest('hex').slice(0, 16)}`);
  if (existsSync(template)) return template;

  await mkdir(cacheFolder(), { recursive: true });
  const draft = await mkdtemp(`${template}.`);
  try {
    await (await startPostgres(draft, pino({ enabled: false }))).stop();
    await rename(draft, template);
  } catch (error) {
    // Of two workers that make it at once, the first stands.
    if (!existsSync(template)) throw error;
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
  return template;
}

/** Makes a cluster's folder, with the database that its first start would make. */
export async function copyEmptyPostgres(dir: string): Promise<void> {
  const [from, to] = [pathsOf(await ensureTemplate(), 'postgres'), pathsOf(dir, 'postgres')];
  await mkdir(dir, { mode: 0o700 });
  await promisify(execFile)('cp', ['-a', '--sparse=always', from.folder, to.folder]);
  const access = JSON.parse(await readFile(from.accessFile, 'utf8'));
  await writeJsonFile(to.accessFile, { ...access, port: await choosePort() });
}
