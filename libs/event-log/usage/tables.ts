// The usage tables. Like the projections they follow from the log, so the sink makes them, and no migration does.
// Times are milliseconds since 1970. Sums are numeric: a large cluster's MiB-milliseconds outgrow a bigint in a year.
import { type Account, addressOf, EMPTY_HEAD, type Head, isIdle, type Reading, USAGE_VERSION } from '#libs/domain';
import { type Database, LOCKS, type Sql } from '../database';
import { tablesExist } from '../derived-tables';

/** Whoever locks several takes them in this order. */
export const USAGE_TABLES = ['usage_checkpoint', 'usage_prices', 'usage_accounts', 'usage_readings'];

const READING = `at bigint NOT NULL, cores bigint NOT NULL, memory_mib bigint NOT NULL, orphans integer NOT NULL,
  core_ms numeric NOT NULL, memory_mib_ms numeric NOT NULL, orphaned_ms numeric NOT NULL`;

export const READING_COLUMNS = 'at, cores, memory_mib, orphans, core_ms, memory_mib_ms, orphaned_ms';

/** `usage_accounts_in_use` holds all that a query filters by, so the accounts of other periods are passed over in it. */
const CREATE = `
  CREATE TABLE usage_checkpoint (
    version integer PRIMARY KEY, head jsonb NOT NULL, accounts bigint NOT NULL, readings bigint NOT NULL);
  CREATE TABLE usage_prices (at bigint PRIMARY KEY, prices jsonb NOT NULL);
  CREATE TABLE usage_accounts (
    address text COLLATE "C" PRIMARY KEY, serial bigint NOT NULL, kind text COLLATE "C" NOT NULL,
    project_id text COLLATE "C" NOT NULL, project text NOT NULL, id text NOT NULL, name text NOT NULL, posting jsonb,
    opened_at bigint NOT NULL, used_until bigint NOT NULL, ${READING});
  CREATE INDEX usage_accounts_in_use ON usage_accounts (kind, serial, used_until, opened_at, project_id);
  CREATE TABLE usage_readings (account bigint, ${READING}, PRIMARY KEY (account, at))`;

const DROP = `DROP TABLE IF EXISTS ${USAGE_TABLES.join(', ')} CASCADE`;

export type UsageCheckpoint = Readonly<{ head: Head; accounts: number; readings: number }>;

export type ReadingRow = Readonly<{
  at: number;
  cores: number;
  memory_mib: number;
  orphans: number;
  core_ms: string;
  memory_mib_ms: string;
  orphaned_ms: string;
}>;

export type AccountRow = ReadingRow &
  Pick<Account, 'serial' | 'kind' | 'id' | 'name' | 'posting'> &
  Readonly<{ address: string; project_id: string; project: string; opened_at: number; used_until: number }>;

export const toReadingRow = (reading: Reading): ReadingRow => ({
  at: reading.at,
  cores: reading.cores,
  memory_mib: reading.memoryMiB,
  orphans: reading.orphans,
  core_ms: String(reading.coreMs),
  memory_mib_ms: String(reading.memoryMiBMs),
  orphaned_ms: String(reading.orphanedMs),
});

export const fromReadingRow = (row: ReadingRow): Reading => ({
  at: row.at,
  cores: row.cores,
  memoryMiB: row.memory_mib,
  orphans: row.orphans,
  coreMs: BigInt(row.core_ms),
  memoryMiBMs: BigInt(row.memory_mib_ms),
  orphanedMs: BigInt(row.orphaned_ms),
});

export function toAccountRow(account: Account): AccountRow {
  const { serial, kind, project, id, name, posting, openedAt, reading } = account;
  const times = { opened_at: openedAt, used_until: isIdle(reading) ? reading.at : Number.MAX_SAFE_INTEGER };
  return Object.assign(toReadingRow(reading), times, {
    address: addressOf(account),
    serial,
    kind,
    project_id: project.id,
    project: project.name,
    id,
    name,
    posting,
  });
}

export function fromAccountRow(row: AccountRow): Account {
  const { kind, id, name, serial, posting } = row;
  const project = { id: row.project_id, name: row.project };
  return { kind, project, id, name, serial, openedAt: row.opened_at, reading: fromReadingRow(row), posting };
}

/** The checkpoint, if no table is missing or emptied, and this release's fold made them from this log. */
export async function validUsageCheckpoint(sql: Sql): Promise<UsageCheckpoint | undefined> {
  if (!(await tablesExist(sql, USAGE_TABLES))) return undefined;
  const [checkpoint] = await sql.query<UsageCheckpoint>(
    `SELECT head, accounts, readings
     FROM usage_checkpoint, jsonb_to_record(head) AS head (position bigint, stream text, version integer, at bigint)
     WHERE usage_checkpoint.version = $1 AND (head.position = 0 OR (
       EXISTS (SELECT FROM usage_prices)
       AND (accounts = 0 OR EXISTS (SELECT FROM usage_accounts))
       AND (readings = 0 OR EXISTS (SELECT FROM usage_readings))
       AND (SELECT (stream, version, extract(epoch FROM at) * 1000) = (head.stream, head.version, head.at)
            FROM events WHERE position = head.position)))`,
    [USAGE_VERSION],
  );
  return checkpoint;
}

export async function recreateUsageTables(sql: Sql): Promise<UsageCheckpoint> {
  await sql.query(`${DROP}; ${CREATE}`);
  await sql.query('INSERT INTO usage_checkpoint VALUES ($1, $2, 0, 0)', [USAGE_VERSION, EMPTY_HEAD]);
  return { head: EMPTY_HEAD, accounts: 0, readings: 0 };
}

/** One writer at a time. A commit that a crash undoes takes its checkpoint with it, so none waits for the disk. */
export const writingUsage = <T>(database: Database, work: (sql: Sql) => Promise<T>): Promise<T> =>
  database.transaction('READ COMMITTED', async (sql) => {
    await sql.query(`SELECT set_config('synchronous_commit', 'off', true), pg_advisory_xact_lock($1)`, [LOCKS.usage]);
    return work(sql);
  });

/** The sink then builds them again. */
export async function discardUsage(database: Database): Promise<void> {
  await writingUsage(database, (sql) => sql.query(DROP));
}
