// Every fault at every step of a move, a clone and an attach. After each, the journal that the guest `db` has synced to
// the volume `data` must be whole on exactly one copy, and nothing may be left over.
import { rmSync } from 'node:fs';
import { IS_ROOT } from '../../libs/jail/jail.testing';
import { eventually } from '../support/eventually';
import { TINY } from '../support/guests';
import { countRecords, Journal } from '../support/journal';
import { FaultyCluster, type HostName, layersOf } from './disk-faults.testing';

const cluster = new FaultyCluster();
const journal = new Journal(cluster, 'db');

const otherThan = (host: HostName): HostName => (host === 'a' ? 'b' : 'a');
const volume = () => cluster.api.get('/v1/volumes/data');

/** `worker` is the host that does the job, and `target` the folder that it writes to. */
type Plan = { path: string; body: object; worker: HostName; target: string; check(isDone: boolean): Promise<void> };

type Operation = {
  name: string;
  isLive: boolean;
  /** Breakpoints in the middle of the host's work. JOB stands for the job's id. */
  steps: Record<string, string>;
  plan(): Promise<Plan>;
};

const OPERATIONS: Operation[] = [
  {
    name: 'a live move between pools',
    isLive: true,
    steps: {
      'the copy is about to begin': 'before "blockdev-mirror"',
      'the guest is stopped for the switch': 'before "block-job-cancel"',
      'the copy is published, and the guest does not have it': 'before "qom-set"',
    },
    async plan() {
      const from = (await volume()).pool;
      const pool = from === 'local' ? 'other' : 'local';
      const target = cluster.folders[pool === 'local' ? 'a' : 'other'];
      const check = async (isDone: boolean) => expect((await volume()).pool).toBe(isDone ? pool : from);
      return { path: '/v1/volumes/data/move', body: { pool }, worker: 'a', target, check };
    },
  },
  {
    name: 'an attach',
    isLive: true,
    steps: {
      'QEMU is opening the disk': 'after "blockdev-add"',
      'the disk is on record, and the guest has no device': 'before "device_add"',
    },
    async plan() {
      await journal.stop();
      const { pool } = await cluster.api.post('/v1/volumes/data/detach', {});
      const check = async (isDone: boolean) => {
        expect((await volume()).instance).toBe(isDone ? 'db' : null);
        if (!isDone) await cluster.api.post('/v1/volumes/data/attach', { instance: 'db' });
        if (cluster.guests.length > 0) await journal.start();
      };
      const target = cluster.folders[pool === 'local' ? 'a' : 'other'];
      return { path: '/v1/volumes/data/attach', body: { instance: 'db' }, worker: 'a', target, check };
    },
  },
  {
    name: 'a clone of a running guest',
    isLive: true,
    steps: {
      'the new layers are staged': 'before "transaction"',
      'one disk of two is cloned': 'after ^rename .*\\.incoming .*\\.layers',
    },
    async plan() {
      await inLocalPool();
      const [before, synced] = [cluster.disks(), await journal.synced()];
      const check = async (isDone: boolean) => {
        // With no space at all a clone cannot undo itself, and the next one clears up after it.
        if (!isDone) await eventually(() => cluster.api.post('/v1/instances/db/clone', { name: 'twin' }));
        const copy = await eventually(() => {
          const made = cluster.disks().filter((disk) => !before.includes(disk) && !isRoot(disk));
          expect(made).toHaveLength(1);
          return made[0];
        });
        expect(countRecords(cluster.read(copy))).toBeGreaterThanOrEqual(synced);
        await cluster.api.reaches((await cluster.api.delete('/v1/instances/twin?purge=true')).id, 'destroyed');
      };
      return { path: '/v1/instances/db/clone', body: { name: 'twin' }, worker: 'a', target: cluster.folders.a, check };
    },
  },
  {
    name: 'an offline move between hosts',
    isLive: false,
    steps: {
      'one disk of two is fetched': 'after ^rename .*JOB-root\\.console',
      'one disk of two is published': 'after ^rename .*\\.incoming .*\\.layers',
    },
    async plan() {
      await inLocalPool();
      if (cluster.guests.length > 0) await cluster.api.post('/v1/instances/db/stop', { force: true });
      await cluster.api.reaches('db', 'stopped');
      const from: HostName = (await volume()).host;
      const host = otherThan(from);
      const check = async (isDone: boolean) => expect((await volume()).host).toBe(isDone ? host : from);
      return { path: '/v1/instances/db/migrate', body: { host }, worker: host, target: cluster.folders[host], check };
    },
  },
];

const LOGGED = 'the job is logged, and not yet ordered';
const UNHEARD = 'the host is done, and the log has not heard';
const ENDED = 'the log has the end, and no host has cleaned up';

/** Gives the job, at `LOGGED`. A request is refused until the log has heard that a pool is no longer full. */
async function begin({ path, body }: Plan): Promise<string> {
  for (let tries = 1; ; tries++) {
    await cluster.freeze(cluster.monitor);
    let refusal: { code?: string } | undefined;
    // The answer may be lost with the gateway, so it is the job that says how it went.
    cluster.api.send('POST', path, body).then(
      (answer) => (refusal = answer.status >= 300 ? answer.body : undefined),
      () => undefined,
    );
    const job = await eventually(async () =>
      refusal ? undefined : (await cluster.api.get('/v1/jobs?state=running')).items[0].id,
    );
    if (job) return job;
    expect([refusal, tries < 3]).toMatchObject([{ code: 'no-room' }, true]);
    cluster.thaw();
    await cluster.hasRoom();
  }
}

/** Takes the job from `LOGGED` to this step, and leaves frozen whatever could take it further. */
async function reach(step: string, { steps }: Operation, { worker }: Plan, job: string): Promise<void> {
  const report = `"jobs":\\[[^\\]]*"${job}"`;
  if (step === LOGGED) return;
  await cluster.runTo(worker, steps[step]?.replace('JOB', job) ?? `before ${report}`, cluster.monitor);
  if (step === ENDED) {
    await cluster.freeze(cluster.hosts[otherThan(worker)].agent);
    await cluster.runTo(worker, `after ${report}`, cluster.hosts[worker].agent);
  }
  await cluster.api.shows(`/v1/jobs/${job}`, { state: step === ENDED ? 'done' : 'running' });
}

/** `strike` gives what mends it, which is called once all that was frozen goes on. */
type Fault = {
  name: string;
  mayFail?(operation: Operation): boolean;
  endsGuest?: boolean;
  applies?(operation: Operation, step: string): boolean;
  strike(plan: Plan, job: string): Promise<() => Promise<unknown>>;
};

async function killAgent(name: HostName) {
  await cluster.hosts[name].agent.stop('SIGKILL');
  return () => cluster.hosts[name].start();
}

const FAULTS: Fault[] = [
  { name: 'the agent is killed', strike: ({ worker }) => killAgent(worker) },
  {
    name: "the source's agent is killed",
    applies: ({ isLive }) => !isLive,
    strike: ({ worker }) => killAgent(otherThan(worker)),
  },
  {
    name: 'the gateway is killed',
    strike: () => cluster.gateway.stop('SIGKILL').then(() => () => cluster.restartGateway()),
  },
  {
    name: 'the manager is killed',
    strike: () => cluster.manager.stop('SIGKILL').then(() => () => cluster.startManager()),
  },
  {
    name: 'QEMU is killed',
    mayFail: ({ name }) => name.includes('move'),
    endsGuest: true,
    applies: ({ isLive }) => isLive,
    async strike() {
      process.kill(cluster.guests[0], 'SIGKILL');
      await eventually(() => expect(cluster.guests).toEqual([]));
      return () => cluster.api.reaches('db', 'stopped');
    },
  },
  {
    name: 'the target is filled',
    mayFail: () => true,
    applies: (_, step) => IS_ROOT && step !== UNHEARD && step !== ENDED,
    async strike({ target }, job) {
      const filler = cluster.fill(target);
      return async () => {
        await endOf(job).finally(() => rmSync(filler));
        await cluster.hasRoom();
      };
    },
  },
];

const isRoot = (disk: string) => disk.endsWith('-root');

const endOf = (job: string) => cluster.api.shows(`/v1/jobs/${job}`, { endedAt: expect.any(String) });

async function inLocalPool(): Promise<void> {
  if ((await volume()).pool === 'local') return;
  await endOf((await eventually(() => cluster.api.post('/v1/volumes/data/move', { pool: 'local' }))).job);
  await expectOneWholeCopy();
}

async function boot(): Promise<void> {
  await cluster.api.post('/v1/instances/db/start', {});
  await cluster.api.reaches('db', 'running');
  await journal.start();
}

async function expectOneWholeCopy(): Promise<void> {
  const { pool, host } = await volume();
  const folder = cluster.folders[pool === 'local' ? (host as HostName) : 'other'];
  await eventually(async () => {
    const disks = cluster.disks();
    expect(disks.map(isRoot).sort()).toEqual([false, true]);
    disks.forEach(layersOf);
    expect(cluster.deletedButOpen()).toEqual([]);
    expect((await cluster.api.get('/v1/volumes')).items).toHaveLength(2);
  }, 30_000);
  const data = cluster.disks().find((disk) => !isRoot(disk))!;
  expect(data).toContain(folder);
  // A copy that is read while the guest writes may have a later record without an earlier one.
  const synced = await journal.synced();
  expect(countRecords(cluster.read(data).subarray(0, synced * 512))).toBe(synced);
}

beforeAll(async () => {
  await cluster.open();
  // It is started by hand after a crash, since each restart would wait longer than the last.
  await cluster.api.running('db', { ...TINY, host: 'a', autostart: false });
  await cluster.api.patch('/v1/instances/db', { host: null });
  await cluster.api.post('/v1/volumes', { name: 'data', sizeMiB: 16 });
  await cluster.api.post('/v1/volumes/data/attach', { instance: 'db' });
  await journal.start();
});

afterEach(() => cluster.thaw());
afterAll(() => cluster.remove());

async function suffer(operation: Operation, step: string, fault: Fault): Promise<void> {
  const plan = await operation.plan();
  const guests = cluster.guests;
  const id = await begin(plan);
  await reach(step, operation, plan, id);

  const mend = await fault.strike(plan, id);
  cluster.thaw();
  await mend();
  const job = await endOf(id);
  if (!fault.mayFail?.(operation)) expect(job).toMatchObject({ state: 'done', reason: null });
  await plan.check(job.state === 'done');

  if (fault.endsGuest) await expectOneWholeCopy().then(boot);
  else expect(cluster.guests).toEqual(guests);
  if (operation.isLive) await journal.writesOn();
  await expectOneWholeCopy();
}

/** Each case starts where the last one ended, so after a failure the rest would only wait out their limits. */
let isSound = true;

describe.each(OPERATIONS)('$name', (operation) => {
  describe.each([LOGGED, ...Object.keys(operation.steps), UNHEARD, ENDED])('when %s', (step) => {
    test.each(FAULTS.filter(({ applies }) => applies?.(operation, step) ?? true))('$name', async (fault) => {
      if (!isSound) throw new Error('An earlier case has failed.');
      isSound = false;
      await suffer(operation, step, fault);
      isSound = true;
    });
  });
});

test('after all that, the guest boots and writes on, and the log is sound', async () => {
  expect(isSound).toBe(true);
  if (cluster.guests.length === 0) await boot();
  await expectOneWholeCopy();
  expect((await cluster.api.post('/v1/admin/verify')).findings).toEqual([]);
});
