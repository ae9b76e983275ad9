// The manager's writing, against a real Postgres: two batches that a lock holds up, and the projections of many.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pino from 'pino';
import { Database, LogWriter, Projector, Replica } from '#libs/event-log';
import { uptimeMs } from '#libs/runtime';
import { MAX_BATCH_WEIGHT } from '../../apps/cluster-manager/backlog';
import { Committer } from '../../apps/cluster-manager/committer';
import { type RunningPostgres, startPostgres } from '../../apps/launcher/backing';
import { eventually } from '../support/eventually';
import { copyEmptyPostgres } from '../support/postgres-template';

const quiet = pino({ enabled: false });
const root = mkdtempSync(join(tmpdir(), 'drover-committer-'));
let postgres: RunningPostgres;
let database: Database;
let writer: LogWriter;
let committer: Committer;
let published: number[];

beforeAll(async () => {
  await copyEmptyPostgres(join(root, 'cluster'));
  postgres = await startPostgres(join(root, 'cluster'), quiet);
  database = await Database.open(postgres.databaseUrl, quiet);
});

beforeEach(async () => {
  const replica = await Replica.load(database, quiet);
  replica.close();
  writer = await LogWriter.connect(database.primary);
  const channel: any = { publish: (events: any[]) => published.push(...events.map(({ position }) => position)) };
  published = [];
  committer = new Committer(replica.cluster, writer, channel, quiet, { committed: () => undefined } as any);
  await committer.submit([{ command: { type: 'OpenLog', release: '0.1.0' }, actor: 'admin' }]);
});

afterEach(async () => {
  committer.resign();
  await committer.ended;
  writer.close();
});

afterAll(async () => {
  await database?.close();
  await postgres?.stop();
  rmSync(root, { recursive: true });
});

async function createBatch(name: string, key?: string) {
  const request = { name, driver: 'sim', count: MAX_BATCH_WEIGHT } as const;
  const retry = key === undefined ? undefined : { key, hash: 'h' };
  const [reply] = await committer.submit([
    { command: { type: 'CreateInstances', project: 'default', request }, actor: 'admin', retry },
  ]);
  return reply;
}

/** Lets Postgres go on only once the committer has taken two batches, and left the rest. */
async function overlapped<T>(submit: () => Promise<T>[]): Promise<T[]> {
  const replies = await database.transaction('READ COMMITTED', async (sql) => {
    await sql.query('LOCK events IN EXCLUSIVE MODE');
    const submitted = submit();
    await eventually(() => expect(committer.waiting).toBe(submitted.length - 2));
    return submitted;
  });
  return Promise.all(replies);
}

const countNamed = async (name: string) =>
  (await database.query(`SELECT FROM events WHERE data ->> 'name' LIKE $1`, [`${name}-%`])).length;

test('whole batches overlap two at a time, and are published in order', async () => {
  const replies = await overlapped(() => ['a', 'b', 'c'].map((name) => createBatch(name)));
  expect(replies.map((reply) => reply?.outcome)).toEqual(['done', 'done', 'done']);
  expect(published.length).toBeGreaterThan(3 * MAX_BATCH_WEIGHT);
  expect(published).toEqual(published.map((_, index) => index + 1));
});

test('a key in the batch that is still being written makes its repeat a retry', async () => {
  const [once, again] = await overlapped(() => [createBatch('keyed', 'k'), createBatch('keyed', 'k')]);
  expect(again).toEqual({ ...once, outcome: 'done', repeated: true });
  expect(await countNamed('keyed')).toBe(MAX_BATCH_WEIGHT);
});

test('a batch does not commit when the one before it fails', async () => {
  await database.query(`ALTER TABLE events ADD CHECK (data ->> 'name' <> 'bad-1')`);
  const replies = await overlapped(() => [createBatch('bad'), createBatch('good')]);
  expect(replies.map((reply) => reply?.outcome)).toEqual(['unknown', 'unknown']);
  await committer.ended;
  expect([await countNamed('bad'), await countNamed('good')]).toEqual([0, 0]);
});

test('a command is neither decided nor committed once its sender has given up', async () => {
  const create = async (name: string, patienceMs: number) => {
    const command = { type: 'CreateInstances', project: 'default', request: { name, driver: 'sim' } } as const;
    return (await committer.submit([{ command, actor: 'admin' }], uptimeMs() + patienceMs))[0];
  };
  const [late, timely] = await Promise.all([create('late-1', -20), create('timely-1', 60_000)]);
  expect([late, timely]).toMatchObject([{ outcome: 'unknown', late: true }, { outcome: 'done' }]);

  // Postgres comes to the commit only after this.
  const stall = writer.query('SELECT pg_sleep(2.5)');
  expect(await create('stalled-1', 1000)).toMatchObject({ outcome: 'unknown' });
  await stall;
  expect(await Promise.all(['late', 'timely', 'stalled'].map(countNamed))).toEqual([0, 1, 0]);
});

test('the projector reads again the instances that it has let go of', async () => {
  const send = (command: any) => committer.submit([{ command: { project: 'default', ...command }, actor: 'admin' }]);
  const replica = await Replica.load(database, quiet);
  replica.close();
  const projector = await Projector.open(database, replica.feed);
  async function project() {
    await replica.catchUp();
    await projector.catchUp(new AbortController().signal);
  }
  for (const name of ['x', 'y', 'z'])
    await send({ type: 'CreateInstances', request: { name, driver: 'sim', count: 7000 } });
  await project();
  await send({ type: 'ChangeInstance', instance: 'x-1', changes: { labels: { a: 'b' } } });
  const queries = jest.spyOn(database, 'query');
  await project();
  expect(queries).toHaveBeenCalledWith(expect.stringContaining('FROM instances'), expect.anything());
  const rows = await database.query("SELECT entity #> '{spec,labels}' AS labels FROM instances WHERE name = 'x-1'");
  expect(rows).toEqual([{ labels: { a: 'b' } }]);
});
