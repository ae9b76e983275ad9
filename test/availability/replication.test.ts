import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pino from 'pino';
import type { Command } from '#libs/domain';
import { Database, LogWriter, Primary, Replica } from '#libs/event-log';
import { Committer } from '../../apps/cluster-manager/committer';
import { PostgresPair } from '../bench/chaos/postgres-pair';
import { eventually } from '../support/eventually';

const quiet = pino({ enabled: false });
const dir = mkdtempSync(join(tmpdir(), 'drover-replication-'));
const WAITING = `FROM pg_stat_activity WHERE wait_event = 'SyncRep' AND application_name = 'drover-writer'`;
let pair: PostgresPair;
let database: Database;

beforeAll(async () => {
  pair = await PostgresPair.plan(dir);
  await pair.start();
  database = await Database.open(pair.urlOf(pair.standby, pair.primary), quiet);
});

afterAll(async () => {
  await database?.close();
  await Promise.all(pair.members.map((member) => member.kill()));
  rmSync(dir, { recursive: true });
});

test('a standby is refused, even when it is the only server named', async () => {
  const lone = await Primary.find(pair.urlOf(pair.standby), quiet);
  await expect(lone.connect({})).rejects.toThrow('the server is a standby');
  await expect(Primary.find(pair.urlOf(pair.standby, pair.standby), quiet)).rejects.toThrow('no server is the primary');
});

test("each server's certificate is checked", async () => {
  const url = pair.urlOf(pair.standby, pair.primary).replace(/&sslrootcert=.*/, '');
  await expect(Primary.find(url, quiet)).rejects.toThrow(/certificate.*;.*certificate/);
});

test('a commit that the standby lacks is acknowledged neither at a timeout nor at a cancel', async () => {
  await pair.sql('ALTER ROLE drover SET synchronous_commit = local');
  await pair.sql('ALTER ROLE drover SET client_min_messages = error');
  const writers: LogWriter[] = [];
  async function newTerm() {
    const [writer, replica] = [await LogWriter.connect(database.primary), await Replica.load(database, quiet)];
    replica.close();
    writers.push(writer);
    const unheard: any = { publish: () => undefined, committed: () => undefined };
    const committer = new Committer(replica.cluster, writer, unheard, quiet, unheard);
    const submit = async (command: Command, key?: string) =>
      (await committer.submit([{ command, actor: 'admin', retry: key ? { key, hash: 'h' } : undefined }]))[0];
    return { writer, committer, submit, opened: submit({ type: 'OpenLog', release: '0.1.0' }) };
  }
  const change: Command = { type: 'Configure', settings: { maxCores: 7 } };
  const old = await newTerm();
  await old.opened;
  await old.writer.query(`SET statement_timeout = '1s'`);

  await pair.standby.member.kill();
  const attempt = old.submit(change, 'k');
  const cancel = `SELECT pg_cancel_backend(pid) ${WAITING} AND query_start < now() - interval '1.5s'`;
  await eventually(async () => expect(await pair.sql(cancel)).toBe(1));
  expect(await attempt).toMatchObject({ outcome: 'unknown' });
  expect(await pair.sql(`SELECT FROM events WHERE command ->> 'key' = 'k'`)).toBe(1);

  // The next manager has that receipt, and its opening keeps the retry waiting until the standby has it too.
  const next = await newTerm();
  await eventually(async () => expect(await pair.sql(`SELECT ${WAITING}`)).toBe(1));
  const retry = next.submit(change, 'k');
  pair.standby.member.start();
  expect(await retry).toMatchObject({ outcome: 'done', repeated: true });
  next.committer.resign();
  for (const writer of writers) writer.close();
});

test('a promotion cuts the connections to the old primary, which nobody returns to although it lives', async () => {
  const url = pair.urlOf(pair.primary, pair.standby);
  const writer = await LogWriter.connect(database.primary);
  await pair.promote();
  await eventually(() => expect(database.primary.url).toBe(pair.urlOf(pair.primary)));
  await expect(writer.query('SELECT')).rejects.toThrow('Postgres');
  const port = `SELECT inet_server_port() AS port`;
  expect(await eventually(() => database.query(port))).toEqual([{ port: pair.primary.port }]);
  const late = await Primary.find(url, quiet);
  late.close();
  expect(late.url).toBe(pair.urlOf(pair.primary));
});
