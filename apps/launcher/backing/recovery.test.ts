import { spawn } from 'node:child_process';
import { readdir, readFile, rename, stat, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import {
  afterTest,
  allPidsOf,
  connectAs,
  eventually,
  newDir,
  pidsOf,
  query,
  quiet,
  recordingLogger,
  signal,
  started,
} from './backing.testing';
import { startBacking, startNats, startPostgres, stopLeftovers } from './index';
import { findMarked, markOf } from './leftovers';
import { natsIn, ON_LOOPBACK } from './nats';
import { postgresIn } from './postgres';
import { backOffMs } from './supervise';

/** Both servers with nobody watching them, as a killed `up` leaves them, and one committed row. */
async function abandonedIn(dir: string): Promise<string> {
  const postgres = await postgresIn(dir);
  for (const { server } of [postgres, await natsIn(dir, ON_LOOPBACK)]) {
    await server.install();
    const { pid } = await server.launch();
    await eventually(async () => expect(await server.isReady(pid)).toBe(true));
  }
  await query(postgres.databaseUrl, 'CREATE TABLE kept AS SELECT 7 AS n');
  return postgres.databaseUrl;
}

const aftermaths: Record<string, (dir: string, databaseUrl: string) => Promise<void>> = {
  'servers that still run': async () => undefined,
  'frozen servers': async (dir) => signal(await allPidsOf(dir), 'SIGSTOP'),
  'the death of every process': async (dir) => signal(await allPidsOf(dir), 'SIGKILL'),
  'a busy backend that outlives its postmaster': async (dir, databaseUrl) => {
    const spin = 'DO $$ BEGIN LOOP END LOOP; END $$';
    query(databaseUrl, spin).catch(() => undefined);
    const spinning = () => query(databaseUrl, 'SELECT FROM pg_stat_activity WHERE query = $1', [spin]);
    await eventually(async () => expect(await spinning()).toHaveLength(1));
    signal(await pidsOf(dir, 'postgres', 'server'), 'SIGKILL');
  },
};

test.each(Object.entries(aftermaths))('a start recovers from %s', async (_, cause) => {
  const dir = await newDir();
  const databaseUrl = await abandonedIn(dir);
  await cause(dir, databaseUrl);
  const leftovers = await allPidsOf(dir);

  const { nats } = await started(startBacking(dir, quiet));
  expect(await query(databaseUrl, 'TABLE kept')).toEqual([{ n: 7 }]);
  await connectAs(nats);
  expect((await allPidsOf(dir)).filter((pid) => leftovers.includes(pid))).toEqual([]);
});

test('a stale pid file that names a live process neither stops a start nor harms that process', async () => {
  const dir = await newDir();
  await (await startPostgres(dir, quiet)).stop();
  // Of the same user as Postgres, which ignores a pid that it may not signal.
  const { uid, gid } = await stat(join(dir, 'postgres'));
  const bystander = spawn('sleep', ['600'], { uid, gid, cwd: '/' });
  afterTest(() => bystander.kill());
  await writeFile(join(dir, 'postgres/data/postmaster.pid'), `${bystander.pid}\n`);

  await started(startPostgres(dir, quiet));
  expect(bystander.signalCode).toBeNull();
});

test('a start recovers from a kill in the middle of initdb', async () => {
  const dir = await newDir();
  const { server } = await postgresIn(dir);
  const failed = expect(server.install()).rejects.toThrow('initdb failed: it was killed by SIGKILL');
  await eventually(async () => expect(await readFile(server.logFile, 'utf8')).toContain('running bootstrap script'));
  signal(await pidsOf(dir, 'postgres'), 'SIGKILL');
  await failed;

  const { databaseUrl } = await started(startPostgres(dir, quiet));
  expect(await query(databaseUrl, 'SELECT 1 AS n')).toEqual([{ n: 1 }]);
  expect(await readdir(join(dir, 'postgres'))).toEqual(['data']);
});

test("leftovers are found under any name of their folder, and another folder's servers are spared", async () => {
  const [dir, other] = [await newDir(), await newDir()];
  await abandonedIn(dir);
  await started(startNats(other, quiet));
  const spared = await pidsOf(other, 'nats');
  await symlink(dir, `${dir}-link`);

  await stopLeftovers(`${dir}-link`);
  expect(await allPidsOf(dir)).toEqual([]);
  expect(await pidsOf(other, 'nats')).toEqual([spared[0]]);
});

test('servers that die come back at the same addresses, and the log says so', async () => {
  const dir = await newDir();
  const { logger, messages } = recordingLogger();
  const { databaseUrl, nats } = await started(startBacking(dir, logger));
  await query(databaseUrl, 'CREATE TABLE kept AS SELECT 7 AS n');
  signal([...(await pidsOf(dir, 'postgres', 'server')), ...(await pidsOf(dir, 'nats'))], 'SIGKILL');

  expect(await eventually(() => query(databaseUrl, 'TABLE kept'))).toEqual([{ n: 7 }]);
  await eventually(() => connectAs(nats));
  expect(messages).toContain('Postgres is down and will be restarted: it was killed by SIGKILL');
  expect(messages).toContain('nats-server is down and will be restarted: it was killed by SIGKILL');
});

test('a restart that fails is tried again until it works', async () => {
  const dir = await newDir();
  const { logger, messages } = recordingLogger();
  const { nats } = await started(startNats(dir, logger));
  await rename(join(dir, 'nats'), join(dir, 'away'));
  signal(
    findMarked(await markOf(join(dir, 'away'))).map(({ pid }) => pid),
    'SIGKILL',
  );
  await eventually(() => expect(messages).toContainEqual(expect.stringContaining('restarted: ENOENT')));

  await rename(join(dir, 'away'), join(dir, 'nats'));
  await eventually(() => connectAs(nats));
});

test('the back-off doubles up to a bound', () => {
  expect([0, 1, 2, 5, 5000].map(backOffMs)).toEqual([100, 200, 400, 2000, 2000]);
});

test('a stop ends servers that are frozen again and again', async () => {
  const dir = await newDir();
  const { stop } = await started(startBacking(dir, quiet));
  const pids = await allPidsOf(dir);
  signal(pids, 'SIGSTOP');
  const freezer = setInterval(() => signal(pids, 'SIGSTOP'), 1);
  await stop().finally(() => clearInterval(freezer));
  expect(await allPidsOf(dir)).toEqual([]);
});
