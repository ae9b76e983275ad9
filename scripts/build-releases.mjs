// Builds each released version from this repository's history, as its own set-up does, for the upgrade test.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { cacheFolder, Failure } from '#libs/runtime';

const releases = JSON.parse(readFileSync('test/support/releases.json', 'utf8'));

function archiveOf(version, commit) {
  try {
    return execFileSync('git', ['archive', commit], { maxBuffer: 2 ** 30, stdio: 'pipe' });
  } catch {
    throw new Failure(
      `The upgrade test builds ${version} from commit ${commit}. Run it in a clone that has its whole history.`,
    );
  }
}

export function buildReleases(say) {
  for (const [version, commit] of Object.entries(releases)) {
    const cwd = path.join(cacheFolder(), 'releases', commit);
    if (!existsSync(path.join(cwd, '.unpacked'))) {
      say(`Building drover ${version}, to upgrade from`);
      const input = archiveOf(version, commit);
      rmSync(cwd, { recursive: true, force: true });
      mkdirSync(cwd, { recursive: true });
      execFileSync('tar', ['-x'], { cwd, input });
      writeFileSync(path.join(cwd, '.unpacked'), '');
    }
    execFileSync(process.execPath, ['scripts/setup.mjs'], { cwd, stdio: ['ignore', 2, 2] });
  }
}
