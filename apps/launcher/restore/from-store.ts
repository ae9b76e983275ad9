// Reads the control plane's backup from a store, with no cluster to ask.
import { Readable } from 'node:stream';
import { adviceOnOlder, BadBackup, chooseSnapshot, CONTROL_PLANE_FILE } from '#libs/backup';
import { DamagedData, Engine, type Session, type StoreAccess } from '#libs/disk-backup';
import type { Cluster, Command } from '#libs/domain';
import { Failure } from '#libs/runtime';
import { openLog, STDERR } from '../lifetime';
import { BackupFile, type Opener, type Sequel } from './backup-file';

/** `snapshot` is the start of an id. */
export type InStore = Pick<StoreAccess, 'url' | 'password' | 's3'> & Readonly<{ snapshot: string | undefined }>;

type Work<T> = (file: BackupFile, snapshot: string) => Promise<T>;

/** The log has the store as it was before the backup, and lacks what was put in it since. */
function findStoreAgain({ stores }: Cluster, { url, s3 }: InStore, repository: string): Sequel {
  const known = [...stores.values()].find((each) => each.repository === repository);
  if (!known) return { commands: [], remarks: [`The log has no store for ${url}. \`drover store create\` adds it.`] };
  const store = known.id;
  const login = s3 && { accessKeyId: s3.accessKeyId, secretAccessKey: s3.secretAccessKey };
  const changes = { url, endpoint: s3?.endpoint ?? null, region: s3?.region ?? null, login };
  const commands: Command[] = [
    { type: 'ChangeStore', store, changes },
    ...(known.isKeyKnown ? [] : [{ type: 'FetchStoreKey', store } as const]),
    { type: 'WorkOnStore', store, work: { kind: 'scan' } },
  ];
  return { commands, remarks: [`The store ${known.name} is at ${url}. The cluster scans it when it starts.`] };
}

/** Each is likely to be overdue, and would back up disks that are lost or blank, in the way of their restores. */
function pausePlans({ backupPlans }: Cluster): Sequel {
  const plans = [...backupPlans.values()].filter(({ paused }) => !paused);
  return {
    commands: plans.map(({ id, project }) => ({
      type: 'ChangeBackupPlan',
      project,
      plan: id,
      changes: { paused: true },
    })),
    remarks: plans.map(
      ({ name, project }) =>
        `The backup plan ${name} is paused. Once the guests are back, run \`drover backup-plan set ${name} --no-paused --project ${project}\`.`,
    ),
  };
}

async function inSession<T>(
  session: Session,
  from: InStore,
  repository: string,
  open: Opener,
  work: Work<T>,
): Promise<T> {
  const snapshots = await session.snapshots();
  const chosen = chooseSnapshot(snapshots, from.snapshot);
  const name = `The snapshot ${chosen.id.slice(0, 8)}`;
  const read = async (doing: string): Promise<AsyncIterable<Buffer>> => {
    const sizeBytes = (await session.files(chosen.id)).find((file) => file.name === CONTROL_PLANE_FILE)?.bytes;
    return open({ stream: Readable.from(session.readFile(chosen.id, CONTROL_PLANE_FILE)), sizeBytes }, doing);
  };
  const sequelOf = (cluster: Cluster): Sequel => {
    const parts = [findStoreAgain(cluster, from, repository), pausePlans(cluster)];
    return { commands: parts.flatMap((part) => part.commands), remarks: parts.flatMap((part) => part.remarks) };
  };
  return work(new BackupFile({ name, read, sequelOf }), chosen.id).catch((error: unknown) => {
    if (!(error instanceof BadBackup || error instanceof DamagedData)) throw error;
    throw new Failure(`${error.message.replace(/\.+$/, '')}. ${adviceOnOlder(snapshots, chosen)}`);
  });
}

/** The store is locked meanwhile, so that no prune takes the backup away between its two readings. */
export async function withStoredBackup<T>(from: InStore, open: Opener, work: Work<T>): Promise<T> {
  const engine = new Engine({ holder: 'restore', logger: await openLog(STDERR) });
  const { signal } = new AbortController();
  try {
    const store = engine.store({ url: from.url, password: from.password, s3: from.s3, maxMiBPerSecond: null });
    const repository = await store.open({ create: false, signal });
    // The lost cluster may have died in a prune.
    await store.clearLocks(() => false);
    return await store.withLock({ signal, damagedPacks: [] }, (session) =>
      inSession(session, from, repository, open, work),
    );
  } finally {
    await engine.close();
  }
}
