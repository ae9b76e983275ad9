import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { orIfAbsent } from '#libs/runtime';
import { judgeMount, type MountVerdict } from '#libs/slot';
import { declareShared, files } from './files';

const RECOVER_LOST_LOCKS = '/sys/module/nfs/parameters/recover_lost_locks';

/** Judges the mount under a shared folder. It waits for as long as that hangs, but holds up nothing else. */
export async function surveyMount(sharedDir: string): Promise<MountVerdict> {
  declareShared(sharedDir);
  // No cache answers this, and it sets off an automount.
  await files.freeBytes(sharedDir);
  const folder = await files.realPath(sharedDir);
  // The disks may have a mount of their own. One who may not look there is told so by other checks.
  const disks = await files.realPath(join(sharedDir, 'disks')).catch(() => folder);
  const settings = {
    mountinfo: await readFile('/proc/self/mountinfo', 'utf8'),
    recoverLostLocks: await orIfAbsent('', readFile(RECOVER_LOST_LOCKS, 'utf8')),
  };
  const verdict = judgeMount(folder, settings);
  return verdict.hazards.length > 0 ? verdict : judgeMount(disks, settings);
}
