import { Client } from 'pg';
import { z } from 'zod';
import { Failure, requireProgram, writeJsonFile } from '#libs/runtime';
import { keptOrNew, newPassword, passwordSchema, portSchema } from './access';
import { type Child, OWN_FOLDER, spawnChild } from './child';
import { type Home, makeHome } from './layout';
import { choosePort, isPortFree, LOOPBACK, requireFreePort } from './ports';
import { removeStaleFiles, createData, DATA, hasData, readPidFile, ROLE, settleOwner } from './postgres-data';
import type { Server } from './supervise';

const NAME = 'Postgres';
const DATABASE = 'drover';
const ANSWER_LIMIT_MS = 30_000;

const accessSchema = z.object({ port: portSchema, password: passwordSchema });
type Access = z.infer<typeof accessSchema>;

/** Given on the command line, so that no file in the data folder can weaken them. */
const SETTINGS = {
  listen_addresses: LOOPBACK,
  unix_socket_directories: '',
  fsync: 'on',
  synchronous_commit: 'on',
  full_page_writes: 'on',

  // The services keep their state in memory, so Postgres mostly appends, and the kernel caches the rest.
  shared_buffers: '32MB',
  wal_buffers: '4MB',
  maintenance_work_mem: '32MB',
  autovacuum_max_workers: 1,
  max_parallel_workers: 0,
  max_parallel_workers_per_gather: 0,
  max_parallel_maintenance_workers: 0,
  max_logical_replication_workers: 0,
  jit: 'off',
  // In the data folder and not in /dev/shm, which systemd empties when an ordinary user logs out.
  dynamic_shared_memory_type: 'mmap',

  // Crash recovery replays at most about this much. Equal bounds mean that segments are recycled, never made anew.
  max_wal_size: '128MB',
  min_wal_size: '128MB',
  checkpoint_warning: 0,

  // Even the first line of an ERROR may quote a value. Here `log` ranks above `error`, which only the client gets.
  log_min_messages: 'log',
  log_min_error_statement: 'panic',
  log_error_verbosity: 'terse',
  log_parameter_max_length: 0,
  log_checkpoints: 'off',
};

const newAccess = async (): Promise<Access> => ({ port: await choosePort(), password: newPassword() });

const urlOf = ({ port, password }: Access, database: string): string =>
  `postgres://${ROLE}:${password}@${LOOPBACK}:${port}/${database}`;

export async function postgresIn(dir: string): Promise<Readonly<{ server: Server; databaseUrl: string }>> {
  const home = await makeHome(dir, 'postgres');
  const access = await keptOrNew(home.accessFile, accessSchema, async () => {
    if (hasData(home)) throw new Failure(`${home.accessFile} is missing. Restore it: it has the database's password.`);
    return newAccess();
  });
  const server: Server = {
    name: NAME,
    mark: home.mark,
    logFile: home.logFile,
    install: () => install(home, access),
    launch: () => launch(home, access),
    isReady: (pid) => isReady(home, access, pid),
  };
  return { server, databaseUrl: urlOf(access, DATABASE) };
}

/** A server may outlive its data, and keep its port. No client that matters knows the port of an empty database. */
export async function leaveTakenPort(dir: string): Promise<void> {
  const home = await makeHome(dir, 'postgres');
  if (hasData(home)) return;
  const access = await keptOrNew(home.accessFile, accessSchema, newAccess);
  if (!(await isPortFree(access.port))) await writeJsonFile(home.accessFile, { ...access, port: await choosePort() });
}

async function install(home: Home, { password }: Access): Promise<void> {
  if (!hasData(home)) await createData(home, password, await settleOwner(home));
}

async function launch(home: Home, { port }: Access): Promise<Child> {
  const { folder, logFile, accessFile, mark } = home;
  await requireFreePort(port, NAME, accessFile);
  await removeStaleFiles(home);
  // Postgres shows `cluster_name` in the title of each of its processes.
  const settings = Object.entries({ cluster_name: mark, port, ...SETTINGS });
  const args = ['-D', `${OWN_FOLDER}/${DATA}`, ...settings.map(([name, value]) => `--${name}=${value}`)];
  return spawnChild({ program: requireProgram('postgres'), args, folder, logFile, account: await settleOwner(home) });
}

async function isReady(home: Home, access: Access, pid: number): Promise<boolean> {
  // Polling by connecting would fork a backend and log a refusal each time.
  const postmaster = await readPidFile(home);
  if (postmaster?.pid !== pid || !postmaster.ready) return false;
  await ensureDatabase(access);
  return true;
}

async function ensureDatabase(access: Access): Promise<void> {
  const client = new Client({
    connectionString: urlOf(access, 'postgres'),
    ssl: false,
    connectionTimeoutMillis: ANSWER_LIMIT_MS,
    query_timeout: ANSWER_LIMIT_MS,
  });
  // A lost connection also fails the query, which is where it is reported.
  client.on('error', () => undefined);
  try {
    await client.connect();
    const { rowCount } = await client.query('SELECT FROM pg_database WHERE datname = $1', [DATABASE]);
    if (rowCount === 0) await client.query(`CREATE DATABASE ${DATABASE}`);
  } finally {
    await client.end();
  }
}
