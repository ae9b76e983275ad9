import type { Session } from '#libs/disk-backup';
import type { Stored } from '#libs/domain';
import { logFailure } from '#libs/runtime';
import { backupIdOf, readBackup } from '../manifest';
import type { Task } from '../task';
import { noteMended } from './damage';

/** So that a snapshot which is written is also logged, however its job is ended meanwhile. */
const RECORD_MS = 60_000;

/** An earlier worker may have died between writing the snapshot and logging it. No prune can have run since. */
async function findEarlier(task: Task, session: Session): Promise<Stored | undefined> {
  if (task.job.claim?.attempt === 1) return undefined;
  const snapshot = (await session.snapshots()).find((each) => backupIdOf(each) === task.backup.id);
  return snapshot && (await readBackup(session, snapshot, task.cluster.root.id)).stored;
}

/** Makes the task's backup, and logs it. */
export function save(task: Task, write: (session: Session) => Promise<Stored>): Promise<void> {
  const { id } = task.backup;
  return task.read(async (session) => {
    const stored = (await findEarlier(task, session)) ?? (await write(session));
    await noteMended(task, session).catch(logFailure(task.logger, 'cannot see whether damaged backups are mended'));
    await task.record({ type: 'RecordBackup', backup: id, stored }, AbortSignal.timeout(RECORD_MS));
  });
}
