// Saves and resumes on real QEMU, with guests that are no more than a boot sector.
import { readdirSync, statSync, symlinkSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { diskOf, failed, rerun, runOf, type TestHost, TestHosts, until } from '../hosts.testing';
import { Monitor } from '../monitor';
import { bootSectorImage, orderSave, type Placed, suspend } from './moves.testing';

let hosts: TestHosts;
let host: TestHost;
let guest: Placed;

beforeEach(async () => {
  hosts = new TestHosts();
  host = await hosts.add();
  const image = await bootSectorImage(hosts.root);
  guest = { host, run: runOf({ image, memoryMiB: 16, disks: [diskOf('root', { image, storage: 'shared' })] }) };
  await host.boot(guest.run);
});

afterEach(() => {
  jest.restoreAllMocks();
  return hosts.remove();
});

const sharedFile = (name = ''): string => join(host.options.sharedDir!, 'disks', name);
const memoryFiles = (): string[] => readdirSync(sharedFile()).filter((name) => name.startsWith('memory-'));
const memoryFile = (): string => `memory-${guest.run.run}.memory`;

/** Orders a save that QEMU sends at a trickle, and resolves once its draft is there. */
async function saveSlowly(): Promise<ReturnType<typeof orderSave>> {
  const { call } = Monitor.prototype;
  const throttle = jest.spyOn(Monitor.prototype, 'call').mockImplementation(function (this: Monitor, command, args) {
    return call.call(this, command, command === 'migrate-set-parameters' ? { ...args, 'max-bandwidth': 1000 } : args);
  });
  const save = orderSave(guest);
  await until('the draft', () => memoryFiles().length);
  throttle.mockRestore();
  expect(await host.qemuState(guest.run)).toBe('paused');
  return save;
}

async function expectUndone(attempt: string, reason: string, state = 'running'): Promise<void> {
  expect(await host.transferOf(guest.run, attempt)).toEqual({ attempt, state: 'failed', reason });
  expect([host.statuses.get(guest.run.run)?.state, await host.qemuState(guest.run)]).toEqual([state, state]);
  expect(memoryFiles()).toEqual([]);
}

test('a guest is suspended once its private file is whole and its process gone, and resumes elsewhere', async () => {
  const next = await suspend(guest);
  expect([host.lives(guest.run), memoryFiles()]).toEqual([false, [memoryFile()]]);
  expect(statSync(sharedFile(memoryFile())).mode & 0o777).toBe(0o600);
  await host.restartAgent();
  expect(host.statuses.get(guest.run.run)).toEqual({ state: 'suspended' });

  const other = await hosts.add();
  await other.boot(next);
  await other.driver.purge(next.spec.resume!.id);
  expect([await other.qemuState(next), memoryFiles()]).toEqual(['running', []]);
});

test.each(['running', 'paused'] as const)('a full disk fails the save, and leaves the guest %s', async (state) => {
  host.steer(guest.run, { want: state });
  await host.reaches(guest.run, state);
  symlinkSync('/dev/full', sharedFile(`${memoryFile()}.${guest.run.run}.draft`));
  await expectUndone(orderSave(guest).attempt, 'the disk is full', state);
  await suspend(guest);
});

test('a save that is called off leaves the guest running', async () => {
  const { attempt } = await saveSlowly();
  await until('a report of the save', () => host.statuses.get(guest.run.run)?.transfer?.attempt === attempt);
  expect(host.statuses.get(guest.run.run)).toMatchObject({ state: 'running', transfer: { state: 'sending' } });
  await until('its progress', () =>
    host.driver.progress().find(({ doing, doneBytes }) => doing === 'saving its memory' && doneBytes > 0),
  );
  host.steer(guest.run, { want: 'running' });
  await expectUndone(attempt, 'it was cancelled');
});

test('a save that its agent did not finish fails, and the next one works', async () => {
  const save = await saveSlowly();
  await host.restartAgent();
  host.steer(guest.run, { want: 'suspended', save });
  await expectUndone(save.attempt, 'the agent of its host restarted');
  await suspend(guest);
});

test('an exit during a save is no good save', async () => {
  await saveSlowly();
  process.kill(host.pidOf(guest.run), 'SIGTERM');
  expect(await host.endOf(guest.run)).toEqual(failed(/signal 15/, true));
  expect(memoryFiles()).toEqual([]);
});

test('a resume that fails is unbooted, and keeps the memory for another try', async () => {
  const { spec } = await suspend(guest);
  const misfit = runOf({ ...spec, memoryMiB: 32 });
  host.start(misfit);
  expect(await host.endOf(misfit)).toEqual(failed(/load of migration failed/, false));
  await host.boot(rerun(guest.run, { resume: spec.resume }));
});

test('memory that is cut short or missing fails the resume', async () => {
  const cut = await suspend(guest);
  truncateSync(sharedFile(memoryFile()), statSync(sharedFile(memoryFile())).size >> 1);
  host.start(cut);
  expect(await host.endOf(cut)).toEqual(failed(/load of migration failed/, false));

  await host.driver.purge(cut.spec.resume!.id);
  const missing = runOf(cut.spec);
  host.start(missing);
  expect(await host.endOf(missing)).toEqual(failed(/Cannot read its saved memory/, false));
});
