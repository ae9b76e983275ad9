import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import type { JobOrder } from '#libs/control';
import { rerun, type TestHost, TestHosts, until } from '../hosts.testing';
import { bootSectorImage, type Placed } from '../migration/moves.testing';
import { after, bootWith, dieAfter, jobOf, kill, newDisk, perform, qmp, read, steerTo, write } from './disks.testing';

const hosts = new TestHosts();
let here: TestHost;

beforeAll(async () => {
  here = await hosts.add();
});
afterAll(() => hosts.remove());
afterEach(() => jest.restoreAllMocks());

const COUNTER = [
  [0xfa, 0x31, 0xc0, 0x8e, 0xd8], // cli; xor ax, ax; mov ds, ax
  [0x66, 0xc7, 0x06, 0x00, 0x90, 0x00, 0x00, 0x00, 0x00], // mov dword [0x9000], 0
  [0x66, 0xff, 0x06, 0x00, 0x90, 0xeb, 0xf9], // inc dword [0x9000], for ever
];

async function countOf(guest: Placed): Promise<number> {
  const answer = await qmp(guest, 'human-monitor-command', { 'command-line': 'xp /1wx 0x9000' });
  return Number(String(answer).split(':')[1]);
}

const snapshotOf = (guest: Placed): JobOrder =>
  jobOf(guest, 'snapshot', guest.run.spec.disks, { tag: 's1', memory: { id: randomUUID(), storage: 'local' } });

const filesOf = ({ memory }: JobOrder): string[] =>
  readdirSync(join(here.options.dir, 'disks')).filter((name) => name.startsWith(memory!.id));

async function expectUndone(guest: Placed, job: JobOrder): Promise<void> {
  expect(await here.qemuState(guest.run)).toBe('running');
  await write(guest, 'root', 1, 1);
  await kill(guest);
  expect(filesOf(job)).toEqual([]);
  await expect(perform(guest, { ...job, kind: 'revert' })).rejects.toThrow('does not have that snapshot');
}

test('a revert and a resume carry on from the instant of the snapshot', async () => {
  const image = await bootSectorImage(hosts.root, COUNTER);
  const guest = await bootWith(here, [newDisk('root', { image }), newDisk('data-a')]);
  await until('it to count', async () => (await countOf(guest)) > 1000);
  await write(guest, 'data-a', 0, 1);
  let [count, doing] = [0, ''];
  after('migrate', async () => {
    count = await countOf(guest);
    after('query-status', () => (doing = here.driver.progress()[0]?.doing ?? ''));
  });
  const job = snapshotOf(guest);
  const seen = here.history.length;
  await perform(guest, job);
  expect(doing).toBe('saving its memory');
  expect(here.history.slice(seen).filter(({ state }) => state !== 'running')).toEqual([]);
  await until('it to count on', async () => (await countOf(guest)) !== count);
  await write(guest, 'data-a', 0, 2);
  await perform(guest, job);
  await kill(guest);

  await perform(guest, jobOf(guest, 'revert', job.disks, { tag: 's1' }));
  const next = { host: here, run: rerun(guest.run, { resume: job.memory }) };
  here.driver.start(next.run);
  await until('its memory', async () => (await here.qemuState(next.run).catch(() => '')) === 'paused');
  expect(await countOf(next)).toBe(count);
  await steerTo(next, 'running');
  await until('it to count on', async () => (await countOf(next)) !== count);
  expect(await read(next, 'data-a', 1)).toEqual([1]);
  await kill(next);
});

test('a paused guest stays paused, and keeps its disks', async () => {
  const guest = await bootWith(here, [newDisk('root')]);
  await steerTo(guest, 'paused');
  const job = snapshotOf(guest);
  await perform(guest, job);
  expect([await here.qemuState(guest.run), filesOf(job)]).toEqual(['paused', [`${job.memory!.id}.memory`]]);
  await write(guest, 'root', 0, 1);
  await kill(guest);
});

test('one that is cancelled is undone, and the guest goes on', async () => {
  const guest = await bootWith(here, [newDisk('root')]);
  const [job, abort] = [snapshotOf(guest), new AbortController()];
  after('migrate', () => abort.abort());
  await expect(perform(guest, job, abort.signal)).rejects.toThrow('cancelled');
  await expectUndone(guest, job);
});

test('one whose memory cannot be written is undone, and the guest goes on', async () => {
  const guest = await bootWith(here, [newDisk('root')]);
  const job = snapshotOf(guest);
  const draft = join(here.options.dir, 'disks', `${job.memory!.id}.memory.${guest.run.run}.draft`);
  symlinkSync('/dev/full', draft);
  await expect(perform(guest, job)).rejects.toThrow('the disk is full');
  await until('its draft to go', () => !existsSync(draft));
  await expectUndone(guest, job);
});

test.each([
  ['stop', false],
  ['transaction', true],
  ['migrate', false],
  ['migrate_cancel', true],
])('after %s a new agent lets the guest go on unasked, and ends the job (cancelled: %s)', async (command, cancel) => {
  const guest = await bootWith(here, [newDisk('root')]);
  const job = snapshotOf(guest);
  await dieAfter(command, guest, job);
  await until('it to go on', async () => (await here.qemuState(guest.run)) === 'running');
  if (cancel) {
    await expect(perform(guest, { ...job, cancel })).rejects.toThrow('cancelled');
    return expectUndone(guest, job);
  }
  await perform(guest, job);
  expect([await here.qemuState(guest.run), filesOf(job)]).toEqual(['running', [`${job.memory!.id}.memory`]]);
  await kill(guest);
});

test('one whose guest dies is undone', async () => {
  const guest = await bootWith(here, [newDisk('root')]);
  const job = snapshotOf(guest);
  after('transaction', () => process.kill(here.pidOf(guest.run), 'SIGKILL'));
  await expect(perform(guest, job)).rejects.toThrow('The guest is not running');
  await expect(perform(guest, { ...job, kind: 'revert' })).rejects.toThrow('does not have that snapshot');
});
