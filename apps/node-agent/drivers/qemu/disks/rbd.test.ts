// Guests whose disks are in a real Ceph.
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { DesiredState, DiskSpec, JobOrder } from '#libs/control';
import { Ceph } from '../../../../../test/support/ceph';
import { RbdDisk } from '../../../storage/pools/rbd/rbd-disk';
import { rerun, type TestHost, TestHosts, until } from '../hosts.testing';
import { bootSectorImage, Move, type Placed } from '../migration/moves.testing';
import { HALT, seal, unsealAll } from '../tpm/tpm.testing';
import {
  after,
  attachJob,
  bootWith,
  copyIn,
  current,
  detachWillingly,
  devicesOf,
  dieAfter,
  diskNamesOf,
  jobOf,
  kill,
  moveJob,
  newDisk,
  perform,
  read,
  runWith,
  write,
} from './disks.testing';

const hosts = new TestHosts();
let ceph: Ceph;
let here: TestHost;
let there: TestHost;

const provide = (host: TestHost) => host.driver.provide({ pools: [ceph.order('fast')] });

beforeAll(async () => {
  [ceph, here, there] = [await Ceph.start(), await hosts.add(), await hosts.add()];
  await Promise.all([here, there].map(provide));
});
afterAll(() => hosts.remove().finally(() => ceph.stop()));
afterEach(() => jest.restoreAllMocks());

const inCeph = (name: string, disk: Partial<DiskSpec> = {}): DiskSpec => newDisk(name, { storage: 'fast', ...disk });

const reports = ({ host, run }: Placed, count: number): Promise<readonly string[]> =>
  host.sees(
    run,
    `${count} clients`,
    (status) => 'clients' in status && status.clients?.length === count && status.clients,
  );

/** Plays the log's part. */
async function logClients(
  guest: Placed,
  count: number,
  desired: Partial<DesiredState> = {},
): Promise<readonly string[]> {
  const clients = await reports(guest, count);
  guest.host.steer(guest.run, { want: 'running', ...desired, clients });
  return clients;
}

async function boot(guest: Placed, count = 1): Promise<Placed> {
  guest.host.start(guest.run);
  await logClients(guest, count);
  await guest.host.reaches(guest.run, 'running');
  return guest;
}

/** Long enough for several steps of the loop that steers a guest. */
const aWhile = () => sleep(300);

test('a guest does not execute, or get a disk, until the log has the client; and a detach drops that', async () => {
  const guest = runWith(here, [inCeph('root')]);
  here.start(guest.run);
  const [first] = await reports(guest, 1);
  await here.restartAgent();
  await provide(here);
  here.steer(guest.run, { want: 'running', clients: ['10.0.0.1:0/1'] });
  await aWhile();
  expect(await here.qemuState(guest.run)).toBe('prelaunch');
  expect(await logClients(guest, 1)).toEqual([first]);
  await here.reaches(guest.run, 'running');

  const disk = inCeph('data-a');
  const [job, abort] = [attachJob(guest, disk), new AbortController()];
  const cancelled = perform(guest, job, abort.signal);
  await reports(guest, 2);
  await aWhile();
  expect(await diskNamesOf(guest)).toEqual(['root']);
  abort.abort();
  await expect(cancelled).rejects.toThrow('cancelled');
  expect(await here.driver.describeDisks([disk])).toMatchObject([{ inUse: false }]);
  await reports(guest, 1);

  await Promise.all([perform(guest, job), logClients(guest, 2)]);
  await write(guest, 'data-a', 0, 1);
  await perform(guest, jobOf(guest, 'grow', [{ ...disk, sizeMiB: 12 }]));
  expect((await devicesOf(guest)).get('data-a')?.bytes).toBe(12 << 20);
  await detachWillingly(guest, disk);
  expect(await here.driver.describeDisks([disk])).toMatchObject([{ inUse: false, sizeMiB: 12 }]);
  expect(await reports(guest, 1)).toEqual([first]);
  await kill(guest);
});

test('a disk that another QEMU has open is not attached until that one has ended', async () => {
  const disk = inCeph('data-a');
  const holder = await boot(runWith(there, [newDisk('root'), disk]));
  const guest = await bootWith(here, [newDisk('root')]);
  const opened = jest.fn();
  after('blockdev-add', opened);
  const { clients } = RbdDisk.prototype;
  let looks = 0;
  jest.spyOn(RbdDisk.prototype, 'clients').mockImplementation(function (this: RbdDisk) {
    looks++;
    return clients.call(this);
  });
  const attaching = perform(guest, attachJob(guest, { ...disk, exists: true }));
  await until('a second look at its clients', () => looks > 1);
  expect(opened).not.toHaveBeenCalled();
  await kill(holder);
  await Promise.all([attaching, logClients(guest, 1)]);
  await write(guest, 'data-a', 0, 1);
  await kill(guest);
});

test('a root disk moves into Ceph and out again, also under an agent that dies once it is published', async () => {
  const image = await bootSectorImage(hosts.root, [[0xf4, 0xeb, 0xfd]]);
  const guest = runWith(here, [newDisk('root', { image })]);
  await here.boot(guest.run);
  await write(guest, 'root', 1, 1);
  const inward = moveJob(guest, 'root', 'fast');
  const dying = dieAfter('job-dismiss', guest, inward);
  await reports(guest, 1);
  await aWhile();
  expect(here.recordOf(guest.run)).toMatchObject({ spec: { disks: [{ storage: 'local' }] } });
  await logClients(guest, 1);
  await dying;
  await provide(here);
  await perform(guest, { ...inward, cancel: true });
  await here.driver.purge(inward.disks[0]!.id);
  await write(guest, 'root', 2, 2);

  const outward = moveJob(guest, 'root', 'local');
  await perform(guest, outward);
  await reports(guest, 0);
  await here.driver.purge(`fast/project/${outward.disks[0]!.id}`);
  expect(await ceph.admin('rbd', 'ls', 'vms/project')).not.toContain(outward.disks[0]!.id);
  expect(await read(guest, 'root', 4)).toEqual([0xf4, 1, 2, 0]);
  await kill(guest);
});

async function migrate(source: Placed, host: TestHost, disks: DiskSpec[] | undefined, count: number): Promise<Placed> {
  const move = await Move.prepare(source, host, disks);
  const { target } = move;
  const theirs = source.host.recordOf(source.run).clients ?? {};
  expect(await reports(target, count)).toEqual(expect.not.arrayContaining(Object.values(theirs).flat().slice(0, 1)));
  move.send();
  await move.arrives();
  host.steer(target.run, { want: 'running' });
  await aWhile();
  expect(await host.qemuState(target.run)).toBe('paused');
  await logClients(target, count);
  await host.reaches(target.run, 'running');
  return target;
}

test('a migration shares a disk in Ceph, and copies others into it and out of it', async () => {
  const image = await bootSectorImage(hosts.root, [[0xf4, 0xeb, 0xfd]]);
  const [root, a, b] = [inCeph('root', { image }), inCeph('data-a'), newDisk('data-b', { image })] as const;
  const guest = await boot(runWith(here, [root, a, b]), 2);
  for (const [index, { name }] of [root, a, b].entries()) await write(guest, name, 1, index + 1);
  const moved = await migrate(guest, there, [copyIn('local', root), { ...a, exists: true }, copyIn('fast', b)], 2);
  // The source has the lock, and gives it up when it is asked.
  await write(moved, 'data-a', 2, 4);
  await kill(guest);
  expect(await read(moved, 'root', 3)).toEqual([0xf4, 1, 0]);
  expect(await read(moved, 'data-a', 3)).toEqual([0, 2, 4]);
  expect(await read(moved, 'data-b', 3)).toEqual([0xf4, 3, 0]);
  await kill(moved);
});

test('a secret in the TPM goes with its root disk into Ceph, through a migration, and to the next boot', async () => {
  const image = await bootSectorImage(hosts.root, HALT);
  const guest = await bootWith(here, [newDisk('root', { image })], { tpm: true });
  await seal(guest, 0, 'first');
  await Promise.all([perform(guest, moveJob(guest, 'root', 'fast')), logClients(guest, 1)]);
  const moved = await migrate(current(guest), there, undefined, 1);
  await seal(moved, 1, 'second');
  await Promise.all([guest, moved].map(kill));
  const last = await boot({ host: here, run: rerun(moved.run, { tpmState: { image: null, exists: true } }) });
  expect(await unsealAll(last)).toEqual(['first', 'second']);
  await kill(last);
});

test('a snapshot with memory is reverted to, and the resume waits for the log too', async () => {
  const guest = await boot(runWith(here, [inCeph('root')]));
  await write(guest, 'root', 0, 1);
  const memory = { id: randomUUID(), storage: 'fast' };
  const job: JobOrder = jobOf(guest, 'snapshot', current(guest).run.spec.disks, { tag: 's1', memory });
  await perform(guest, job);
  await write(guest, 'root', 0, 2);
  await kill(guest);
  await perform(guest, jobOf(guest, 'revert', job.disks, { tag: 's1' }));

  const next = { host: here, run: rerun(guest.run, { resume: memory }) };
  here.start(next.run);
  await reports(next, 1);
  await until('its memory', async () => (await here.qemuState(next.run)) !== 'inmigrate');
  await aWhile();
  expect(await here.qemuState(next.run)).toBe('paused');
  await logClients(next, 1);
  await here.reaches(next.run, 'running');
  expect(await read(next, 'root', 1)).toEqual([1]);
  await kill(next);
});

const WRITER = [
  [0x31, 0xc0, 0x8e, 0xc0, 0xbb, 0x00, 0x7c], // es:bx = this sector
  [0xb8, 0x01, 0x03, 0xb9, 0x03, 0x00, 0xba, 0x80, 0x00], // write one sector, as the third of the first disk
  [0xcd, 0x13, 0xeb, 0xec], // int 0x13, and begin again
];

test('once a frozen guest is barred and another has its disk, it wakes to find that no write lands', async () => {
  const image = await bootSectorImage(hosts.root, WRITER);
  const root = inCeph('root', { image });
  const old = await boot(runWith(here, [root]));
  const thirdSector = async (): Promise<number | undefined> => {
    const copy = join(hosts.root, randomUUID());
    await ceph.admin('rbd', 'export', `vms/project/${root.id}`, copy);
    return readFileSync(copy)[1024];
  };
  await until('it to write', async () => (await thirdSector()) === WRITER[0]![0]);
  const barred = await reports(old, 1);
  process.kill(here.pidOf(old.run), 'SIGSTOP');

  const next = { host: there, run: rerun(old.run, { disks: [{ ...root, exists: true, barred }] }) };
  try {
    // It never executes, so the one write is the test's.
    there.start(next.run);
    expect(await reports(next, 1)).not.toEqual(barred);
    await write(next, 'root', 0, 7);
  } finally {
    process.kill(here.pidOf(old.run), 'SIGCONT');
  }
  await here.sees(old.run, 'its write to fail', (status) => status.state === 'paused' && status.reason);
  await kill(next);
  await aWhile();
  await kill(old);
  expect(await thirdSector()).toBe(7);
});
