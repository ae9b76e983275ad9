// Migrations between two drivers on real QEMU, with guests that are no more than a boot sector.
import { existsSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { RunSpec } from '#libs/control';
import { runProgram } from '#libs/runtime';
import { once } from '../../../../../test/support/limit';
import { powerOffGuests } from '../../../wiring';
import { diskOf, failed, logger, rerun, runOf, type TestHost, TestHosts, until } from '../hosts.testing';
import { Monitor } from '../monitor';
import { bootSectorImage, Move, newKey, type Placed, suspend } from './moves.testing';
import { queryStream } from './stream';

let hosts: TestHosts;
let here: TestHost;
let there: TestHost;

beforeEach(async () => {
  hosts = new TestHosts();
  [here, there] = [await hosts.add(), await hosts.add()];
});

afterEach(() => hosts.remove());

async function boot(storage: 'local' | 'shared', spec: Partial<RunSpec> = {}): Promise<Placed> {
  const image = await bootSectorImage(hosts.root);
  const disks = [diskOf('root', { image, storage }), diskOf('data', { name: 'data', sizeMiB: 48, storage })];
  const run = runOf({ image, disks, memoryMiB: 16, ...spec });
  await here.boot(run);
  return { host: here, run };
}

const stateOf = ({ host, run }: Placed): Promise<string> => host.qemuState(run);

async function expectUntouched(guest: Placed): Promise<void> {
  const { host, run } = guest;
  expect(await stateOf(guest)).toBe('running');
  expect(await host.driver.monitor(run.run, 'query-jobs', {})).toEqual([]);
  expect(JSON.stringify(await host.driver.monitor(run.run, 'query-named-block-nodes', {}))).not.toContain('mirror');
  expect(existsSync(join(host.folderOf(run), 'keys.psk'))).toBe(false);
}

describe.each(['shared', 'local'] as const)('with %s disks', (storage) => {
  test('neither end executes until the switch-over, and the guest can move on from there', async () => {
    const move = await Move.prepare(await boot(storage), there);
    expect(move.endpoint.diskPort !== null).toBe(storage === 'local');
    move.send();
    await move.arrives();
    expect([await stateOf(move.source), await stateOf(move.target)]).toEqual(['postmigrate', 'paused']);
    expect(here.history.map(({ state }) => state)).not.toContain('paused');

    const moved = await move.switchOver();
    await expectUntouched(moved);
    await expectUntouched(await Move.whole(moved, here));
  });

  test('a target that is killed fails the attempt, unbooted, and the next attempt works', async () => {
    const move = await Move.prepare(await boot(storage), there);
    await move.sendSlowly();
    process.kill(there.pidOf(move.target.run), 'SIGKILL');
    expect(await move.outcome()).toMatchObject({ state: 'failed', reason: expect.stringMatching(/\w/) });
    await expectUntouched(move.source);
    expect(await there.endOf(move.target.run)).toEqual(failed(/SIGKILL/, false));
    await Move.whole(move.source, there);
  });

  test('a cancel gets past a frozen target, and the guest can then be suspended', async () => {
    const move = await Move.prepare(await boot(storage), there);
    await move.sendSlowly();
    process.kill(there.pidOf(move.target.run), 'SIGSTOP');
    here.steer(move.source.run, { want: 'running' });
    expect(await move.outcome()).toMatchObject({ state: 'failed', reason: 'it was cancelled' });
    await expectUntouched(move.source);
    process.kill(there.pidOf(move.target.run), 'SIGKILL');
    await here.boot(await suspend(move.source));
  });

  test('an abort after all is sent resumes the source, and the next attempt works', async () => {
    const move = await Move.prepare(await boot(storage), there);
    move.send();
    await move.arrives();
    await move.abort();
    await expectUntouched(move.source);
    await Move.whole(move.source, there);
  });

  test('the wrong key gets nothing across', async () => {
    const move = await Move.prepare(await boot(storage), there);
    move.send({ key: newKey() });
    expect(await move.outcome()).toMatchObject({ state: 'failed', reason: expect.stringMatching(/TLS/) });
    await expectUntouched(move.source);
    expect(await stateOf(move.target)).toBe('inmigrate');
  });

  test('both agents can restart while memory is sent, and again before the switch-over', async () => {
    const move = await Move.prepare(await boot(storage), there);
    await move.sendSlowly();
    const { run } = move.source.run;
    await until('the stream', async () =>
      JSON.stringify(await here.driver.monitor(run, 'query-migrate', {})).includes('"active"'),
    );
    await Promise.all([here.restartAgent(), there.restartAgent()]);
    expect(there.statuses.get(move.target.run.run)).toEqual({ state: 'starting', listening: move.endpoint });
    move.repeatOrder();
    await move.hurry();
    await move.arrives();

    await Promise.all([here.restartAgent(), there.restartAgent()]);
    expect(here.statuses.get(run)).toMatchObject({ state: 'running', transfer: { state: 'sent' } });
    expect([await stateOf(move.source), await stateOf(move.target)]).toEqual(['postmigrate', 'paused']);
    await expectUntouched(await move.switchOver());
  });
});

test('a target that misses one try at copying the disks still gets the guest', async () => {
  const move = await Move.prepare(await boot('local'), there);
  const target = there.pidOf(move.target.run);
  process.kill(target, 'SIGSTOP');
  move.send();
  await sleep(4500);
  process.kill(target, 'SIGCONT');
  await move.arrives();
});

test('an agent that restarts while disks are copied fails the attempt cleanly', async () => {
  // More than a copy sends in one burst, before it heeds the speed limit.
  const data = join(here.options.dir, 'disks', 'data.qcow2');
  await runProgram('qemu-img', ['create', '-f', 'qcow2', '-o', 'preallocation=full', data, '48M']);
  const guest = await boot('local');
  const move = await Move.prepare(guest, there);
  await move.sendSlowly();
  await here.restartAgent();
  move.repeatOrder();
  expect(await move.outcome()).toMatchObject({ state: 'failed', reason: 'the agent of its host restarted' });
  await expectUntouched(guest);
});

test('an aborted source is not reported failed until it has the lock on its disk back, and executes', async () => {
  const move = await Move.prepare(await boot('shared'), there);
  move.send();
  await move.arrives();
  const intruder = rerun(move.source.run);
  await there.boot(intruder);

  const calls = jest.spyOn(Monitor.prototype, 'call');
  here.steer(move.source.run, { want: 'running' });
  await until('a retry', () => calls.mock.calls.filter(([command]) => command === 'cont').length > 1);
  calls.mockRestore();
  expect([(await move.outcome()).state, await stateOf(move.source)]).toEqual(['sent', 'postmigrate']);

  there.steer(intruder, { want: 'gone' });
  await move.abort();
  await expectUntouched(move.source);
});

test('a stream that moves on just after it was seen to wait for the disks still arrives', async () => {
  const move = await Move.prepare(await boot('local'), there);
  const { call } = Monitor.prototype;
  const calls = jest.spyOn(Monitor.prototype, 'call').mockImplementation(async function (this: Monitor, ...request) {
    if (request[0] === 'migrate-continue') {
      await call.apply(this, request);
      await until('the stream', async () => (await queryStream(this)).status !== 'pre-switchover');
    }
    return call.apply(this, request);
  });
  move.send();
  await expectUntouched(await move.switchOver().finally(() => calls.mockRestore()));
});

test('a host that is powered off before the log has decided executes neither end', async () => {
  const move = await Move.prepare(await boot('local'), there);
  move.send();
  await move.arrives();
  const calls = jest.spyOn(Monitor.prototype, 'call');
  for (const host of [here, there]) {
    await host.stopAgent();
    expect(await powerOffGuests(host.options.dir, 60_000, logger)).toBe(1);
  }
  const commands = calls.mock.calls.map(([command]) => command);
  calls.mockRestore();
  expect(commands).toContain('query-status');
  expect(commands).not.toContain('cont');
});

test('a target that is frozen just after the switch-over is found running by a new agent', async () => {
  const { run } = await Move.whole(await boot('shared'), there);
  await there.stopAgent();
  process.kill(there.pidOf(run), 'SIGSTOP');
  await there.startAgent();
  process.kill(there.pidOf(run), 'SIGCONT');
  expect(there.statuses.get(run.run)).toEqual({ state: 'running', forwards: [] });
  expect(await there.qemuState(run)).toBe('running');
});

test('a fixed port opens on the target once the source has let go of it', async () => {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const fixed = { protocol: 'tcp', guestPort: 22, hostPort: (server.address() as AddressInfo).port } as const;
  await once(server.close(), 'close');
  const move = await Move.prepare(
    await boot('shared', { forwards: [fixed, { ...fixed, guestPort: 80, hostPort: null }] }),
    there,
  );
  move.send();
  await move.arrives();

  const { run } = move.target;
  there.steer(run, { want: 'running' });
  expect((await there.reaches(run, 'running')).forwards).toMatchObject([{ guestPort: 80 }]);
  here.steer(move.source.run, { want: 'gone' });
  const open = await there.sees(
    run,
    'both ports',
    (status) => 'forwards' in status && status.forwards[1] && status.forwards,
  );
  expect(open).toMatchObject([fixed, { guestPort: 80 }]);
});

test("a target on another machine refuses the guest if some other program has the guest's port", async () => {
  const server = createServer().listen(0, '127.0.0.1').unref();
  await once(server, 'listening');
  const forwards = [{ protocol: 'tcp', guestPort: 22, hostPort: (server.address() as AddressInfo).port } as const];
  const incoming = { key: newKey(), copyDisks: false, portsAreFree: true };
  const run = rerun((await boot('shared')).run, { forwards, incoming });
  there.start(run, { want: 'running', hold: true });
  expect(await there.endOf(run)).toEqual(failed(/Cannot forward tcp port \d+ .*in use/, false));
  server.close();
});

test.each(['shared', 'local'] as const)('a UEFI guest with %s disks migrates and resumes', async (storage) => {
  const moved = await Move.whole(await boot(storage, { firmware: 'uefi', memoryMiB: 64 }), there);
  const run = await suspend(moved);
  await there.boot(run);
  expect(await there.qemuState(run)).toBe('running');
});
