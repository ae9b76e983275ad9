import { type FoundBackup, hasKnownDamage, isStored, listNames, type StoredBackup } from '#libs/domain';
import { Failure, logFailure } from '#libs/runtime';
import { backupIdOf, readBackup } from '../manifest';
import type { Task } from '../task';

/** Keeps a command well inside one message. */
const SCAN_BATCH = 200;

const backupsOf = ({ cluster, job }: Task): StoredBackup[] =>
  (job.work.backups ?? []).flatMap((id) => cluster.backups.get(id) ?? []).filter(isStored);

/** The snapshots that workers wrote and never logged, of backups that another worker has made since. */
async function findSuperseded(task: Task): Promise<string[]> {
  const snapshots = await task.read((session) => session.snapshots());
  const listed = task.cluster.backups.inStore(task.store).filter(isStored);
  const known = new Set(listed.map(({ stored }) => stored.snapshot));
  const present = new Set(snapshots.map(({ id }) => id));
  const made = new Set(listed.filter(({ stored }) => present.has(stored.snapshot)).map(({ id }) => id));
  return snapshots.filter((each) => !known.has(each.id) && made.has(backupIdOf(each) ?? '')).map(({ id }) => id);
}

export async function prune(task: Task): Promise<void> {
  const repository = await task.stores.openAlone(task.store, task.signal);
  const superseded = await findSuperseded(task).catch(logFailure(task.logger, 'cannot look for stray snapshots'));
  const snapshots = [...backupsOf(task).map(({ stored }) => stored.snapshot), ...(superseded ?? [])];
  if (snapshots.length > 0) {
    await repository.forget(snapshots, task.step('deleting backups'));
    await task.record({ type: 'RecordForgotten' });
  }
  if (!hasKnownDamage(task.cluster, task.stores.named(task.store))) await repository.prune(task.step('freeing space'));
}

export async function copy(task: Task): Promise<void> {
  const backups = backupsOf(task);
  if (backups.length === 0) return;
  const { stores, store, signal, job } = task;
  const name = job.work.stores?.[1] ?? '';
  const [source, target] = [await stores.open(store, signal), await stores.open(name, signal)];
  // restic would take the damaged data that is there for a copy of the good.
  if (stores.named(name).damagedPacks.length > 0) throw new Failure(`The store ${name} has yet to be repaired.`);
  const snapshots = backups.map(({ stored }) => stored.snapshot);
  const made = await source.copyTo(target, snapshots, task.step(`copying to ${name}`.slice(0, 64)));
  const copies = backups.flatMap(({ id, stored }) => {
    const snapshot = made.get(stored.snapshot);
    return snapshot === undefined ? [] : [[id, snapshot] as const];
  });
  await task.record({ type: 'RecordCopies', copies: Object.fromEntries(copies) });
  const missed = backups.filter(({ stored }) => !made.has(stored.snapshot)).map(({ id }) => id);
  if (missed.length > 0) throw new Failure(`restic did not copy the backups ${listNames(missed)}.`);
}

/** Snapshots that are not drover's are left alone. One that cannot be read does not keep the others from being listed. */
export function scan(task: Task): Promise<void> {
  return task.read(async (session) => {
    const { backups } = task.cluster;
    const known = backups.inStore(task.store).filter(isStored);
    const snapshots = await session.snapshots();
    const [had, present] = [
      new Set(known.map(({ stored }) => stored.snapshot)),
      new Set(snapshots.map(({ id }) => id)),
    ];
    const fresh = snapshots
      .filter((each) => each.tags.includes('drover') && !had.has(each.id))
      .filter((each) => backups.get(backupIdOf(each) ?? '')?.state !== 'running')
      .sort((a, b) => a.timeMs - b.timeMs);
    const { onProgress } = task.step('reading the backups');
    const faults: string[] = [];
    let found: FoundBackup[] = [];
    for (const [index, snapshot] of fresh.entries()) {
      try {
        found.push(await readBackup(session, snapshot, task.cluster.root.id));
      } catch (error) {
        if (!(error instanceof Failure) || task.signal.aborted) throw error;
        faults.push(`${snapshot.id.slice(0, 8)}: ${error.message}`);
      }
      onProgress(index + 1, null);
      if (found.length < SCAN_BATCH) continue;
      await task.record({ type: 'RecordScan', found, gone: [] });
      found = [];
    }
    const gone = known.filter(({ stored }) => !present.has(stored.snapshot)).map(({ id }) => id);
    await task.record({ type: 'RecordScan', found, gone });
    if (faults.length > 0)
      throw new Failure(`The others are listed, but ${faults.length} snapshots cannot be read. ${faults[0] ?? ''}`);
  });
}
