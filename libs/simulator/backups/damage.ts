import { isStored, type StoredBackup } from '#libs/domain';
import { blocksOf, type Snapshot } from '../world/store';
import { failureOf, type Task, type Work, WorkFailed } from './task';

type Packs = Partial<Readonly<Record<'damagedPacks' | 'repairedPacks', readonly string[]>>>;

const heldIn = ({ cluster, storeName }: Task, ...states: ('done' | 'damaged')[]): StoredBackup[] =>
  states.flatMap((state) => cluster.backups.inStore(storeName, state)).filter(isStored);

/** It goes by the index and by the damage that is known, and reads no data. */
function survey(task: Task, backups: readonly StoredBackup[], packs: Packs): Work {
  const distrusted = [...task.knownDamageIn(), ...(packs.damagedPacks ?? [])];
  const isWhole = ({ stored }: StoredBackup): boolean => {
    const snapshot = task.store.snapshots.get(stored.snapshot);
    return !!snapshot && task.store.isWhole(snapshot, distrusted);
  };
  const broken = backups.filter((each) => !isWhole(each)).map(({ id }) => id);
  const sound = backups.filter((each) => each.state === 'damaged' && isWhole(each)).map(({ id }) => id);
  return task.record({ type: 'RecordDamage', ...packs, broken, sound });
}

function* failForDamage(task: Task, damagedPacks: readonly string[]): Work<never> {
  yield* survey(task, heldIn(task, 'done', 'damaged'), { damagedPacks });
  throw new WorkFailed('the store has damaged data');
}

export function* noteMended(task: Task): Work {
  const damaged = heldIn(task, 'damaged');
  if (damaged.length > 0) yield* failureOf(survey(task, damaged, {}));
}

/** Reads all of the task's backup. Damage that it runs into is logged. */
export function* readSnapshot(task: Task): Work<Snapshot> {
  const { store, snapshot } = task;
  if (store.isWhole(snapshot)) return snapshot;
  const packs = blocksOf(snapshot).flatMap((block) => store.packs.get(block) ?? []);
  return yield* failForDamage(
    task,
    packs.filter((pack) => store.damagedPacks.has(pack)),
  );
}

export const verify = (task: Task): Work =>
  task.locking(false, function* () {
    yield* readSnapshot(task);
    const sound = task.backups.filter(({ state }) => state === 'damaged').map(({ id }) => id);
    if (sound.length > 0) yield* task.record({ type: 'RecordDamage', sound });
  });

export const check = (task: Task): Work =>
  task.locking(true, function* () {
    const { damagedPacks } = task.store;
    if (task.job.work.readData && damagedPacks.size > 0) yield* failForDamage(task, [...damagedPacks]);
    yield* noteMended(task);
  });

export const repair = (task: Task): Work =>
  task.locking(true, function* () {
    const repairedPacks = task.knownDamageIn();
    task.store.removePacks((pack) => repairedPacks.includes(pack));
    yield* survey(task, heldIn(task, 'done', 'damaged'), { repairedPacks });
  });
