// Puts into the cache folder what a backup-worker needs to read a file from a backup: QEMU's jail, and the guest. The
// Docker image is read-only, so it cannot get them when it runs.
import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { placeOfBuilt, READER_FILES, RECIPE } from '#libs/guest-files';
import { ensureHelper } from '#libs/jail';

await ensureHelper('jail');
// On another processor, apt has no kernel for the guest. The worker then says that it is missing.
if (process.arch === 'x64') {
  const work = mkdtempSync(join(tmpdir(), 'drover-reader-'));
  execFileSync('bash', [join(RECIPE, 'build.sh'), 'reader'], { cwd: work, stdio: 'inherit' });
  for (const file of READER_FILES) copyFileSync(join(work, file), await placeOfBuilt(file));
  rmSync(work, { recursive: true });
}
