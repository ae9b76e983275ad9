// The second pass. The log and the start of its new generation commit together, after all else is in place. So whatever
// interrupts a restore leaves an empty log, and nobody ever sees the old one without the mark that it has lost its end.
import { randomBytes } from 'node:crypto';
import { mkdir } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Examined } from '#libs/backup';
import { ADMIN_USER, type Cluster, type ClusterEvent, type Command, decide, endOf, record } from '#libs/domain';
import { Database, DatabaseError, encodeEvent, LogWriter } from '#libs/event-log';
import { codeOf, Failure, type Logger, messageOf, syncPath } from '#libs/runtime';
import type { Lifetime } from '../lifetime';
import type { BackupFile } from './backup-file';
import { storeBlob } from './blobs';

export type Destination = Readonly<{
  databaseUrl: string;
  blobsDir: string;
  /** What to say if its log has events. */
  taken: string;
  /** Writes any other files. */
  furnish?: () => Promise<void>;
}>;

/** Postgres takes a moment to end the session of a restore that was killed. */
const LOCK_TIMEOUT_MS = 5000;

/** Gives the new generation, and what the operator should know. */
export async function loadBackup(
  file: BackupFile,
  { sha256 }: Examined,
  { databaseUrl, blobsDir, taken, furnish }: Destination,
  lifetime: Lifetime,
  logger: Logger,
): Promise<Readonly<{ generation: number; remarks: readonly string[] }>> {
  const database = await lifetime.unlessSignalled(Database.open(databaseUrl, logger));
  let writer: LogWriter | undefined;
  try {
    const log = (writer = await LogWriter.connect(database.primary));
    await takeEmptyLog(log, taken);
    await mkdir(blobsDir, { recursive: true, mode: 0o700 });
    // Blobs are copied while the transaction is open, and may take any time.
    await log.query('SET idle_session_timeout = 0; SET idle_in_transaction_session_timeout = 0; BEGIN');
    const again = await lifetime.unlessSignalled(
      file.examine('restoring', {
        events: (head, events) => log.append(head, events.map(encodeEvent)),
        blob: (hex, chunks) => storeBlob(blobsDir, hex, chunks),
      }),
    );
    if (again.sha256 !== sha256) throw new Failure(`${file.name} changed while it was being restored.`);
    await syncPath(blobsDir);
    await furnish?.();
    const { cluster } = again;
    const { head } = cluster;
    const { commands, remarks } = file.sequelOf(cluster);
    // Any backup may lack the last events of its cluster, so its log counts as one that has branched.
    const opening: Command[] = [{ type: 'BeginGeneration', seen: endOf(cluster), branched: true }, ...commands];
    await log.append(head, opening.flatMap((command) => carryOut(cluster, command)).map(encodeEvent));
    await log.query('COMMIT');
    return { generation: cluster.root.generation, remarks };
  } catch (error) {
    if (!(error instanceof DatabaseError) && codeOf(error) === undefined) throw error;
    throw new Failure(`The restore did not finish, and can be run again. ${messageOf(error)}`);
  } finally {
    writer?.close();
    await database.close();
  }
}

/** It looks after each try for the lock, so that the look which counts is made by the lock's holder. */
async function takeEmptyLog(writer: LogWriter, taken: string): Promise<void> {
  const deadline = performance.now() + LOCK_TIMEOUT_MS;
  for (;;) {
    const won = await writer.tryLock();
    if ((await writer.query('SELECT FROM events LIMIT 1')).length > 0) throw new Failure(taken);
    if (won) return;
    if (performance.now() > deadline)
      throw new Failure('Another restore or a cluster-manager is writing to the database. Wait for it, or stop it.');
    await sleep(100);
  }
}

function carryOut(cluster: Cluster, command: Command): ClusterEvent[] {
  const origin = { command: command.type, actor: ADMIN_USER, now: Date.now() };
  const newId = (): string => randomBytes(10).toString('hex');
  const decision = decide(cluster, command, { ...origin, newId, pastRuns: new Map() });
  if (!decision.ok) throw new Failure(`The restored log refuses ${command.type}: ${decision.refusal.detail}`);
  return record(cluster, decision.facts, origin);
}
