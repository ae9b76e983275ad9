// Finding damage, saying which backups it affects, and repairing it.
import { DamagedData, type Session } from '#libs/disk-backup';
import { isStored, listNames, type StoredBackup } from '#libs/domain';
import { Failure, logFailure } from '#libs/runtime';
import type { Task } from '../task';

const heldIn = ({ cluster, store }: Task, ...states: ('done' | 'damaged')[]): StoredBackup[] =>
  states.flatMap((state) => cluster.backups.inStore(store, state)).filter(isStored);

type Packs = Partial<Readonly<Record<'damagedPacks' | 'repairedPacks', readonly string[]>>>;

/** Logs which of these backups lack data, and gives those. */
async function survey(
  task: Task,
  session: Session,
  backups: readonly StoredBackup[],
  packs: Packs,
): Promise<StoredBackup[]> {
  task.step('finding the backups that are affected');
  const snapshots = backups.map(({ stored }) => stored.snapshot);
  const lacking = new Set(await session.findBroken(snapshots, packs.damagedPacks ?? []));
  const broken = backups.filter(({ stored }) => lacking.has(stored.snapshot));
  const sound = backups.filter((backup) => backup.state === 'damaged' && !lacking.has(backup.stored.snapshot));
  const idsOf = (some: readonly StoredBackup[]): string[] => some.map(({ id }) => id);
  await task.record({ type: 'RecordDamage', ...packs, broken: idsOf(broken), sound: idsOf(sound) });
  return broken;
}

/** Gives the words that name them. A member is told of one project's backups alone. */
async function noteDamage(task: Task, session: Session, damagedPacks: readonly string[]): Promise<string> {
  const broken = await survey(task, session, heldIn(task, 'done', 'damaged'), { damagedPacks });
  const shown = broken.filter(({ project }) => (task.job.project ?? project) === project);
  const names = shown.map(({ id, subject }) => `${id} (${subject.name})`);
  const affected = names.length === 0 ? 'No backup needs that data' : `It affects the backups ${listNames(names, 20)}`;
  return `The store ${task.store} has damaged or missing data. ${affected}`;
}

/** A backup stores again what it cannot find in the store, which may be just what a damaged one lacks. */
export async function noteMended(task: Task, session: Session): Promise<void> {
  const damaged = heldIn(task, 'damaged');
  if (damaged.length > 0) await survey(task, session, damaged, {});
}

/** As `task.read`. Damage that the work runs into is logged, and is repaired later. */
export const readNotingDamage = <T>(task: Task, work: (session: Session) => Promise<T>): Promise<T> =>
  task.read((session) =>
    work(session).catch(async (error: unknown) => {
      if (!(error instanceof DamagedData)) throw error;
      const words = await noteDamage(task, session, error.packs).catch(logFailure(task.logger, 'cannot note damage'));
      throw words ? new Failure(words) : error;
    }),
  );

export function verify(task: Task): Promise<void> {
  const backup = task.storedBackup;
  const { snapshot } = backup.stored;
  return readNotingDamage(task, async (session) => {
    const packs = await session.findDamagedPacks([snapshot], task.step('reading the backup'));
    if (packs.length > 0 || (await session.findBroken([snapshot], [])).length > 0)
      throw new Failure(await noteDamage(task, session, packs));
    if (backup.state === 'damaged') await task.record({ type: 'RecordDamage', sound: [backup.id] });
  });
}

/** restic says that something is wrong, and drover then finds out what. It knows nothing of snapshots that have gone. */
export async function check(task: Task): Promise<void> {
  const repository = await task.stores.openAlone(task.store, task.signal);
  const complaint = await repository.check({
    readData: task.job.work.readData ?? false,
    ...task.step('checking the store'),
  });
  await task.read(async (session) => {
    const present = new Set((await session.snapshots().catch(() => [])).map(({ id }) => id));
    const isWhole = heldIn(task, 'done', 'damaged').every(({ stored }) => present.has(stored.snapshot));
    if (complaint === null && isWhole) return noteMended(task, session);
    const packs = complaint === null ? [] : await session.findDamagedPacks(null, task.step('looking for the damage'));
    throw new Failure(
      `${await noteDamage(task, session, packs)}.${complaint === null ? '' : ` restic says: ${complaint}`}`,
    );
  });
}

export async function repair(task: Task): Promise<void> {
  const { damagedPacks } = task.stores.named(task.store);
  const repository = await task.stores.openAlone(task.store, task.signal);
  await repository.repair(damagedPacks, task.step('repairing the store'));
  await repository.withLock({ signal: task.signal, damagedPacks: [] }, (session) =>
    survey(task, session, heldIn(task, 'done', 'damaged'), { repairedPacks: damagedPacks }),
  );
}
