import type { Session } from '#libs/disk-backup';
import type { Stored } from '#libs/domain';
import { logFailure } from '#libs/runtime';
import type { Task } from '../task';
import { noteMended } from './damage';

/** So that a snapshot which is written is also logged, however its job is ended meanwhile. */
const RECORD_MS = 60_000;

/**
 * Makes the task's backup, and logs it. A snapshot that an earlier worker wrote is not used: that worker may only be
 * frozen, and takes it back if it wakes without its lock.
 */
export function save(task: Task, write: (session: Session) => Promise<Stored>): Promise<void> {
  const { id } = task.backup;
  return task.read(async (session) => {
    const stored = await write(session);
    await noteMended(task, session).catch(logFailure(task.logger, 'cannot see whether damaged backups are mended'));
    await task.record({ type: 'RecordBackup', backup: id, stored }, AbortSignal.timeout(RECORD_MS));
  });
}
