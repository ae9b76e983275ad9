// Fetches what the tests of backups need and Debian lacks: a recent restic, and an S3 server that starts in a moment.
// They come from conda-forge, so only where micromamba is installed. test/support/conda.ts finds them.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { cacheFolder, findProgram, lastWords } from '#libs/runtime';

const PACKAGES = { restic: 'restic>=0.18', minio: 'minio-server' };
const TIMEOUT_MS = 10 * 60_000;

export function fetchTestPrograms(say) {
  const prefix = join(cacheFolder(), 'conda');
  if (Object.keys(PACKAGES).every((program) => existsSync(join(prefix, 'bin', program)))) return;
  const skipping = 'The tests of S3 and of a recent restic will be skipped';
  const micromamba = findProgram('micromamba');
  if (!micromamba) return say(`${skipping}: micromamba, which fetches their programs, is not on the PATH.`);
  say('Fetching restic and MinIO from conda-forge');
  const place = ['--prefix', prefix, '--override-channels', '--channel', 'conda-forge'];
  const args = ['create', '--yes', '--quiet', ...place, ...Object.values(PACKAGES)];
  const { status, stderr, error } = spawnSync(micromamba, args, { encoding: 'utf8', timeout: TIMEOUT_MS });
  if (status !== 0) say(`${skipping}: micromamba failed: ${error?.message ?? lastWords(stderr)}`);
}
