// `drover up` on a small file system, in a mount namespace of its own. The tests follow on from each other.
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, statSync, truncateSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { SERVERS } from '../../apps/launcher/backing/layout';
import { findMarked, markOf } from '../../apps/launcher/backing/leftovers';
import { stopLeftovers } from '../../apps/launcher/backing';
import { Api } from '../support/api';
import { eventually } from '../support/eventually';
import { DROVER, Program } from '../support/program';
import { streamed, withJetStream } from '../support/stream';

const scratch = mkdtempSync(join(tmpdir(), 'drover-full-'));
const mountPoint = join(scratch, 'disk');
/** An ordinary user may mount only in a user namespace. */
const isRoot = process.getuid!() === 0;
let holder: Program;
let up: Program;
let api: Api;

/** As the tests see it, from outside the namespace. */
const onDisk = (...path: string[]) => join(`/proc/${holder.child.pid}/root`, mountPoint, ...path);

const clusterFile = () => JSON.parse(readFileSync(onDisk('cluster', 'cluster.json'), 'utf8'));

function start() {
  const flags = ['--dir', join(mountPoint, 'cluster'), '--listen', '127.0.0.1:0', '--hosts', '0', '--sim-hosts', '1'];
  const enter = [
    'nsenter',
    '--target',
    String(holder.child.pid),
    '--mount',
    ...(isRoot ? [] : ['--user', '--preserve-credentials']),
  ];
  up = new Program([...enter, DROVER, 'up', ...flags], { env: { DROVER_LOG_LEVEL: 'debug' } });
}

async function ready() {
  await up.prints(/^drover is ready at /m);
  api = new Api(clusterFile().url, clusterFile().token);
}

function fill() {
  const write = () => execFileSync('dd', ['if=/dev/zero', `of=${onDisk('filler')}`, 'bs=1M'], { stdio: 'pipe' });
  expect(write).toThrow('No space left');
}

const makeRoom = () => rmSync(onDisk('filler'));

const serverProcesses = async () =>
  (await Promise.all(SERVERS.map(async (server) => findMarked(await markOf(onDisk('cluster', server)))))).flat();

beforeAll(async () => {
  mkdirSync(mountPoint);
  const script = 'mount -t tmpfs -o size=450m,mode=755 drover-test "$0" && echo mounted && exec sleep infinity';
  const asUser = isRoot ? [] : ['--map-current-user', '--keep-caps'];
  holder = new Program(['unshare', ...asUser, '--mount', '--propagation', 'private', 'sh', '-c', script, mountPoint]);
  await holder.prints(/mounted/);
});

afterAll(async () => {
  await up?.stop('SIGKILL');
  await stopLeftovers(onDisk('cluster'));
  await holder.stop('SIGKILL');
  rmSync(scratch, { recursive: true });
});

test('a start on a full disk says so, waits, and goes on when there is room', async () => {
  fill();
  start();
  await up.prints(/is full.*waits for room/);
  makeRoom();
  await ready();
  await api.running('before');
});

test('a disk that fills loses no change, and the cluster and its stream go on when there is room', async () => {
  const login = { ...clusterFile().nats, credsFile: onDisk('cluster', 'nats.creds') };
  await withJetStream(login, async (manager, nats) => {
    // Postgres may refuse changes before the stream of events needs a new block, so another stream meets the full disk.
    await manager.streams.add({ name: 'OTHER', subjects: ['other'] });
    fill();
    await expect(nats.jetstream().publish('other', randomBytes(1 << 16))).rejects.toThrow();
  });
  await up.prints(/is full.*Changes may fail/);
  const made = ['before'];
  await eventually(async () => {
    const name = `during-${made.length}`;
    const request = { name, driver: 'sim', userData: randomBytes(16_000).toString('hex') };
    const { status } = await api.send('POST', '/v1/instances', request);
    if (status === 201) made.push(name);
    expect(status).toBe(503);
  });

  makeRoom();
  await up.prints(/Changes may fail[^]*has room again/);
  await eventually(() => api.post('/v1/instances/before/stop'));
  await api.running('after');
  expect((await api.get('/v1/instances')).items.map(({ name }: any) => name)).toEqual(expect.arrayContaining(made));
  await eventually(async () => expect(await streamed(login)).toEqual(await api.events()));
});

test('the logs of drover, Postgres and NATS are rotated while they run, and are still written', async () => {
  const logs = ['drover', ...SERVERS].map((name) => onDisk('cluster', 'logs', `${name}.log`));
  for (const log of logs) truncateSync(log, 17 << 20);
  await eventually(() => {
    for (const log of logs) expect([statSync(log).size >> 20, statSync(`${log}.1`).size >> 20]).toEqual([0, 17]);
  });
  await up.stop();
  for (const log of logs.slice(1)) expect(readFileSync(log, 'utf8')).toMatch(/^[^\0]*(shut down|Exiting)/);
});

test('a stop on a full disk leaves no Postgres or NATS behind', async () => {
  start();
  await ready();
  fill();
  expect(await serverProcesses()).not.toEqual([]);
  expect(await up.stop()).toMatchObject({ status: 0, stderr: '' });
  expect(await serverProcesses()).toEqual([]);
});
