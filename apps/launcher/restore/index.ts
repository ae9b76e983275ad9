// A restore reads its backup twice. The first pass touches nothing, so that a bad backup costs nothing.
import { mkdir } from 'node:fs/promises';
import { type BackupSummary, summaryOf } from '#libs/backup';
import { claimFolder, Failure, holderOf } from '#libs/runtime';
import { startPostgresAfresh } from '../backing';
import { readBlobsDir, readDatabaseUrl } from '../environment';
import { layoutOf } from '../layout';
import { Lifetime, openLog, STDERR } from '../lifetime';
import { BackupFile, type Opener } from './backup-file';
import { requireOwnBlobs } from './blobs';
import { fillFolder } from './folder';
import type { InStore } from './from-store';
import { loadBackup } from './load';

/** The folder of a `drover up`, or the database and the blobs that the environment gives to `drover serve`. */
export type RestoreTarget = Readonly<{ dir: string }> | 'database';

/** The path of a file, or a store. */
export type RestoreSource = string | InStore;

/** `snapshot` is set for one from a store. */
export type Checked = BackupSummary & Readonly<{ snapshot?: string }>;

export type Restored = Readonly<{ backup: Checked; generation: number; remarks: readonly string[] }>;

async function withBackup<T>(
  source: RestoreSource,
  open: Opener,
  work: (file: BackupFile, snapshot?: string) => Promise<T>,
): Promise<T> {
  if (typeof source === 'string') return work(await BackupFile.at(source, open));
  return (await import('./from-store.js')).withStoredBackup(source, open, work);
}

export const checkBackup = (source: RestoreSource, open: Opener): Promise<Checked> =>
  withBackup(source, open, async (file, snapshot) => ({ ...summaryOf(await file.examine('checking')), snapshot }));

/** Gives nothing if a signal ended it. */
export const restore = (source: RestoreSource, target: RestoreTarget, open: Opener): Promise<Restored | undefined> =>
  withBackup(source, open, async (file, snapshot) => {
    const restored = await (target === 'database' ? intoDatabase(file) : intoFolder(file, target.dir));
    return restored && { ...restored, backup: { ...restored.backup, snapshot } };
  });

async function intoDatabase(file: BackupFile): Promise<Restored | undefined> {
  const [databaseUrl, blobsDir] = [readDatabaseUrl(process.env), readBlobsDir(process.env)];
  const logger = await openLog(STDERR);
  const examined = await file.examineForRestore();
  await requireOwnBlobs(blobsDir, examined);
  const backup = summaryOf(examined);
  const remarks = backup.keys.map(
    (name) => `The key ${name} stays in the backup, since \`drover serve\` takes its keys from the environment.`,
  );
  const taken =
    'The database has a cluster already, and a restore never overwrites one. Make an empty database for it.';
  return Lifetime.during(async (lifetime) => {
    const loaded = await loadBackup(file, examined, { databaseUrl, blobsDir, taken }, lifetime, logger);
    return { backup, ...loaded, remarks: [...remarks, ...loaded.remarks] };
  });
}

async function intoFolder(file: BackupFile, dir: string): Promise<Restored | undefined> {
  const layout = layoutOf(dir);
  await requireIdle(dir);
  const examined = await file.examineForRestore();
  await requireOwnBlobs(layout.blobs, examined);
  const taken =
    `${dir} has a cluster already, and a restore never overwrites one. Restore into another folder with --dir. ` +
    `Or, to give up that cluster's log, move ${dir}/postgres away.`;
  return Lifetime.during(async (lifetime) => {
    const claim = await claimFolder(dir);
    lifetime.keep({ stop: () => claim.release() });
    await mkdir(layout.logs, { recursive: true, mode: 0o700 });
    const logger = await openLog(layout.log);
    const { databaseUrl } = lifetime.keep(await startPostgresAfresh(dir, logger));
    const remarks: string[] = [];
    const furnish = async (): Promise<void> => void remarks.push(...(await fillFolder(dir, examined)));
    const target = { databaseUrl, blobsDir: layout.blobs, taken, furnish };
    const loaded = await loadBackup(file, examined, target, lifetime, logger);
    return { backup: summaryOf(examined), ...loaded, remarks: [...remarks, ...loaded.remarks] };
  });
}

async function requireIdle(dir: string): Promise<void> {
  const holder = await holderOf(dir);
  if (holder === undefined) return;
  throw new Failure(
    `The folder ${dir} is in use by process ${holder}, and a restore never overwrites a cluster. ` +
      'Restore into another folder with --dir. Or, if this one has lost its log, end that process: its guests run on.',
  );
}
