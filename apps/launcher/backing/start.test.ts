import { execFileSync } from 'node:child_process';
import { readFileSync, statSync } from 'node:fs';
import { readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { Failure } from '#libs/runtime';
import { afterTest, allPidsOf, connectAs, newDir, pidsOf, query, quiet, started } from './backing.testing';
import { startBacking, startNats, startPostgres } from './index';

const modeOf = (path: string): number => statSync(path).mode & 0o777;

test('both servers keep their data and addresses over a stop, in a folder with an awkward path', async () => {
  const dir = await newDir(join(`it's "a", $HOME \\ é`, ...Array(6).fill('long'.repeat(50))));
  const { stop, ...first } = await started(startBacking(dir, quiet));
  await query(first.databaseUrl, 'CREATE TABLE kept AS SELECT 7 AS n');
  await (await (await connectAs(first.nats)).jetstreamManager()).streams.add({ name: 'kept' });
  await stop();
  expect(await allPidsOf(dir)).toEqual([]);

  const second = await started(startBacking(dir, quiet));
  expect(second).toMatchObject(first);
  expect(await query(second.databaseUrl, 'TABLE kept')).toEqual([{ n: 7 }]);
  const streams = (await (await connectAs(second.nats)).jetstreamManager()).streams;
  expect(await streams.names().next()).toEqual(['kept']);
  const stored = await readdir(join(dir, 'nats/jetstream'), { recursive: true });
  expect(stored).toContainEqual(expect.stringMatching(/^\w+\/streams\/kept$/));
  expect(await readFile(join(dir, 'logs/postgres.log'), 'utf8')).not.toContain('automatic recovery');
});

test('the servers are our children, each in a process group of its own', async () => {
  const dir = await newDir();
  await started(startBacking(dir, quiet));
  const pids = [...(await pidsOf(dir, 'postgres', 'server')), ...(await pidsOf(dir, 'nats'))];
  const parentsAndGroups = pids.map((pid) => readFileSync(`/proc/${pid}/stat`, 'utf8').split(' ').slice(3, 5));
  expect(parentsAndGroups.map((ids) => ids.map(Number))).toEqual([
    [process.pid, pids[0]],
    [process.pid, pids[1]],
  ]);
});

test('passwords are required, and neither they nor rows show in logs or arguments', async () => {
  const dir = await newDir();
  const { databaseUrl, nats, natsKeys } = await started(startBacking(dir, quiet));
  const { password } = new URL(databaseUrl);
  await expect(query(databaseUrl.replace(password, 'wrong'), 'SELECT')).rejects.toThrow('authentication failed');
  await expect(connectAs({ url: nats.url })).rejects.toThrow('Authorization Violation');
  await query(databaseUrl, `CREATE TABLE t (v text PRIMARY KEY); INSERT INTO t VALUES ('hush')`);
  await expect(query(databaseUrl, 'INSERT INTO t VALUES ($1)', ['hush'])).rejects.toThrow('duplicate key');
  await expect(query(databaseUrl, 'SELECT $1::int', ['hush'])).rejects.toThrow('hush');

  const commandLines = (await allPidsOf(dir)).map((pid) => `/proc/${pid}/cmdline`);
  const files = [join(dir, 'logs/postgres.log'), join(dir, 'logs/nats.log'), ...commandLines];
  const visible = (await Promise.all(files.map((file) => readFile(file, 'utf8').catch(() => '')))).join();
  expect(visible).toMatch(/authentication failed.*Server is ready.*--config/s);
  for (const secret of [password, natsKeys.operator.seed, natsKeys.services.seed, 'hush'])
    expect(visible).not.toContain(secret);
  for (const file of ['postgres.json', 'nats.json', 'nats-keys.json', 'nats/nats.conf'])
    expect(modeOf(join(dir, file))).toBe(0o600);
  expect(modeOf(dirname(dir))).toBe(0o700);
});

test('a busy port is named with the file to edit, and the other server is not left running', async () => {
  const dir = await newDir();
  const { nats, stop } = await startNats(dir, quiet);
  await stop();
  const port = Number(new URL(nats.url).port);
  const squatter = createServer().listen(port, '127.0.0.1');
  afterTest(() => squatter.close());

  await expect(startBacking(dir, quiet)).rejects.toEqual(
    new Failure(
      `nats-server cannot listen on port ${port}: it is in use. Free it, or edit "port" in ${dir}/nats.json. ` +
        'A restored or copied folder has the ports of its original, and needs others to run beside it.',
    ),
  );
  expect(await allPidsOf(dir)).toEqual([]);
});

test('a damaged folder gets one line that names the cause', async () => {
  const dir = await newDir();
  await (await startBacking(dir, quiet)).stop();

  await writeFile(join(dir, 'postgres/data/global/pg_control'), Buffer.alloc(8192));
  await expect(startPostgres(dir, quiet)).rejects.toThrow(/^Postgres did not start: database files are incompat.*\)$/);
  await rm(join(dir, 'postgres.json'));
  await expect(startPostgres(dir, quiet)).rejects.toThrow(`${dir}/postgres.json is missing`);

  await rm(join(dir, 'nats/jetstream'), { recursive: true });
  await writeFile(join(dir, 'nats/jetstream'), '');
  await expect(startNats(dir, quiet)).rejects.toThrow(/^nats-server did not start: Can't start JetStream.*\)$/);
  await writeFile(join(dir, 'nats.json'), '{"port": 70000}');
  await expect(startNats(dir, quiet)).rejects.toThrow(/^Cannot read .*nats.json: port: .*65535$/);
});

test('a copy of a folder starts, though its files now belong to whoever copied it', async () => {
  const [original, copy] = [await newDir(), await newDir()];
  await (await startPostgres(original, quiet)).stop();
  execFileSync('cp', ['-r', original, copy]);
  const { databaseUrl } = await started(startPostgres(copy, quiet));
  expect(await query(databaseUrl, 'SHOW server_encoding')).toEqual([{ server_encoding: 'UTF8' }]);
});
