import { hasKnownDamage, isStored } from '#libs/domain';
import { blocksOf, type SimulatedStore, type Snapshot } from '../world/store';
import { type Task, type Work, WorkFailed } from './task';

export const openStore = (task: Task): Work =>
  task.send({ type: 'NoteStore', store: task.storeName, repository: `repository-of-${task.storeName}` });

export const prune = (task: Task): Work =>
  task.locking(true, function* () {
    const { store, cluster, world, backups } = task;
    for (const { stored } of backups) store.snapshots.delete(stored.snapshot);
    world.tell({ kind: 'pruned' });
    if (backups.length > 0) yield* task.record({ type: 'RecordForgotten' });
    yield* task.pause();
    if (!cluster.stores.named(task.storeName).some((each) => hasKnownDamage(cluster, each))) store.prune();
    world.tell({ kind: 'pruned' });
  });

/** As restic, it copies no snapshot twice, and takes what the target's index lists for sound. */
function copyOne({ world, store }: Task, snapshot: Snapshot, target: SimulatedStore): string {
  const { stored } = snapshot.found;
  const twin = [...target.snapshots.values()].find(({ found }) => found.stored.original === stored.original);
  if (twin) return twin.found.stored.snapshot;
  if (!store.isWhole(snapshot)) throw new WorkFailed('restic cannot read the source');
  for (const block of blocksOf(snapshot)) if (!target.has(block, [])) target.put(block);
  const id = world.random.id();
  target.snapshots.set(id, { ...snapshot, found: { ...snapshot.found, stored: { ...stored, snapshot: id } } });
  return id;
}

export function copy(task: Task): Work {
  const name = task.job.work.stores?.[1] ?? '';
  const target = task.world.storeOf(name);
  function* work(): Work {
    if (task.knownDamageIn(name).length > 0) throw new WorkFailed('its target has yet to be repaired');
    const copies = task.backups.flatMap(({ id, stored }) => {
      const snapshot = task.store.snapshots.get(stored.snapshot);
      return snapshot ? [[id, copyOne(task, snapshot, target)] as const] : [];
    });
    yield* task.pause();
    yield* task.record({ type: 'RecordCopies', copies: Object.fromEntries(copies) });
  }
  return task.locking(false, () => task.locking(false, work, target));
}

export const scan = (task: Task): Work =>
  task.locking(false, function* () {
    const { backups } = task.cluster;
    const known = backups.inStore(task.storeName).filter(isStored);
    const gone = known.filter(({ stored }) => !task.store.snapshots.has(stored.snapshot)).map(({ id }) => id);
    const found = [...task.store.snapshots]
      .filter(([id]) => !known.some(({ stored }) => stored.snapshot === id))
      .filter(([, { backup }]) => backups.get(backup)?.state !== 'running')
      .map(([, snapshot]) => snapshot.found);
    yield* task.pause();
    yield* task.record({ type: 'RecordScan', found, gone });
  });
