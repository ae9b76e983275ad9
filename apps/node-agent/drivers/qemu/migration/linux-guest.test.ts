// One boot of the real image, taken from host to host. Each test starts where the last one ended.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { ensureTinyImage } from '#apps/launcher/setup';
import type { DiskSpec } from '#libs/control';
import type { Check } from '#libs/domain';
import { Forwards, parseForwards } from '../../../network/user/forwards';
import { Storage } from '../../../storage';
import { diskOf, imageAt, runOf, streamTo, TestHosts, until } from '../hosts.testing';
import { Move, type Placed, suspend } from './moves.testing';
import type { Stream } from './stream';

const BOOT_ID = 'cat /proc/sys/kernel/random/boot_id';
/** Reads from the disk, and not from the memory that travelled with the guest. */
const COLD = 'sync; echo 3 >/proc/sys/vm/drop_caches;';

const hosts = new TestHosts();

let guest: Placed;
let disksOn: (storage: DiskSpec['storage']) => DiskSpec[];
let bootId: string;

const sh = (script: string): Promise<string> => guest.host.sh(guest.run, script);
const qmp = (execute: string, args = {}): Promise<unknown> => guest.host.driver.monitor(guest.run.run, execute, args);

async function page(): Promise<string> {
  const { forwards } = await guest.host.reaches(guest.run, 'running');
  return (await fetch(`http://127.0.0.1:${forwards[0]!.hostPort}`)).text();
}

beforeAll(async () => {
  const image = imageAt(await ensureTinyImage(() => undefined));
  disksOn = (storage) => [diskOf('root', { image, storage }), diskOf('data', { name: 'data', sizeMiB: 16, storage })];
  const origin = await hosts.add();
  const run = runOf({
    image,
    disks: disksOn('shared'),
    forwards: [{ protocol: 'tcp', guestPort: 80, hostPort: null }],
  });
  guest = { host: origin, run };
  await origin.boot(run);
  bootId = await sh(BOOT_ID);
});

afterAll(() => hosts.remove());

test('it goes on by itself when its target falls silent in the final pause', async () => {
  const move = await Move.prepare(guest, await hosts.add());
  move.send({ maxMiBPerSecond: 0.1 });
  await until('its memory to flow', async () => ((await qmp('query-migrate')) as Stream).status === 'active');
  const target = move.target.host.pidOf(move.target.run);
  process.kill(target, 'SIGSTOP');
  try {
    // With this much time to spend QEMU pauses the guest now, and has far more left than the sockets can hold.
    await qmp('migrate-set-parameters', { 'downtime-limit': 2_000_000, 'max-bandwidth': 1 << 18 });
    expect(await move.outcome()).toMatchObject({ state: 'failed', reason: expect.stringContaining('of its pause') });
    expect(await sh(BOOT_ID)).toBe(bootId);
  } finally {
    process.kill(target, 'SIGCONT');
    await move.abort();
  }
});

test('a migration from shared to local disks brings its boot, its page, and what it wrote to its disks before and meanwhile', async () => {
  await sh('date -s 2001-01-01');
  const before = await sh('head -c 1000000 /dev/urandom | tee /dev/vdb | md5sum');
  await sh(
    '(i=0; until [ -e /run/stop ]; do i=$((i+1)); echo $i >>/count; sync; done; echo $i >/run/n) >/dev/null 2>&1 &',
  );
  guest = await Move.whole(guest, await hosts.add(), disksOn('local'));

  const count = Number(await sh('touch /run/stop; until [ -s /run/n ]; do sleep 0.1; done; cat /run/n'));
  expect(count).toBeGreaterThan(1);
  expect(await sh(`${COLD} cat /count`)).toBe(Array.from({ length: count }, (_, index) => `${index + 1}\n`).join(''));
  expect(await sh(`${COLD} head -c 1000000 /dev/vdb | md5sum`)).toBe(before);
  expect(await sh(BOOT_ID)).toBe(bootId);
  expect(await page()).toContain('Hello from web-1');
});

test('its clock is set after a migration, and after a pause', async () => {
  const { host, run } = guest;
  expect(Number(await sh('date +%Y'))).toBeGreaterThan(2001);
  await sh('date -s 2001-01-01');
  for (const want of ['paused', 'running'] as const) {
    host.steer(run, { want });
    await host.reaches(run, want);
  }
  expect(Number(await sh('date +%Y'))).toBeGreaterThan(2001);
});

test('its ports are checked after the migration, by a new agent, and the checks leave no forward', async () => {
  const check = (what: Check) => guest.host.driver.check(guest.run.run, what, 30_000);
  const usernet = async () => String(await qmp('human-monitor-command', { 'command-line': 'info usernet' }));
  await sh('httpd -p 81 -h /www; nc -ll -p 82 -e true >/dev/null 2>&1 &');
  await sh('until netstat -ltn | grep -q :82; do sleep 0.1; done');
  // As an agent leaves it that dies in a check.
  await qmp('human-monitor-command', { 'command-line': 'hostfwd_add net0 tcp:127.213.0.1:0-:81' });
  const open = new Forwards({ human: usernet }, guest.run.spec, '127.0.0.1');
  expect(await open.open()).toEqual([expect.objectContaining({ guestPort: 80 })]);
  await guest.host.stopAgent();
  await guest.host.startAgent();

  await Promise.all([
    ...[80, 81, 82].map((port) => check({ kind: 'tcp', port })),
    check({ kind: 'http', port: 81, path: '/' }),
    expect(check({ kind: 'tcp', port: 83 })).rejects.toThrow('port 83 refused the connection'),
    expect(check({ kind: 'http', port: 83, path: '/' })).rejects.toThrow('port 83 refused the connection'),
    expect(check({ kind: 'http', port: 82, path: '/' })).rejects.toThrow('port 82 closed the connection'),
    expect(check({ kind: 'http', port: 80, path: '/none' })).rejects.toThrow('port 80 answered with status 404'),
  ]);
  expect(parseForwards(await usernet())).toEqual(await open.open());
});

test('it resumes with the same boot, and its clock is set', async () => {
  await sh('date -s 2001-01-01');
  guest = { host: guest.host, run: await suspend(guest) };
  await guest.host.boot(guest.run);
  expect(await sh(BOOT_ID)).toBe(bootId);
  await until('the clock', async () => Number(await sh('date +%Y')) > 2001);
  expect(await page()).toContain('Hello from web-1');
});

const openConsole = () => streamTo(guest.host.driver, { purpose: 'console', run: guest.run.run, cursor: null });

test('what is typed at its console runs, however much that prints', async () => {
  let shown = '';
  const viewer = (await openConsole()).on('data', (output) => (shown += String(output)));
  viewer.write('\nseq 2000; ');
  viewer.write('echo typed-$((6*7))\n');
  await until('the echo', () => shown.includes('typed-42'));
  viewer.destroy();
});

test('its console prints on, and each byte once, while the agent is frozen', async () => {
  const log = join(guest.host.options.dir, 'disks', 'root.console');
  await text((await openConsole()).end('sleep 1; seq 10001 12000\n'));

  // This process is the agent, and does nothing else until the loop ends.
  const deadline = performance.now() + 60_000;
  while (!readFileSync(log).includes('11999\r\n12000\r\n') && performance.now() < deadline) {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
  }
  expect(readFileSync(log, 'latin1')).toContain(Array.from({ length: 2000 }, (_, at) => `${10_001 + at}\r\n`).join(''));
});

test('a poll gives what its agent says', async () => {
  const answer = await guest.host.driver.poll(guest.run.run, 60_000);
  expect(answer).toEqual({ status: 'running', addresses: expect.arrayContaining(['10.0.2.15']), agentStarted: true });
});

test('a full disk pauses it with that reason, and it goes on by itself once there is space', async () => {
  // A filter below the data disk answers one write as a full file system would.
  const nodes = (await qmp('query-named-block-nodes', { flat: true })) as Record<string, string>[];
  const file = nodes.find((node) => node.drv === 'file' && node['node-name']!.startsWith('disk1-'))!['node-name'];
  const fault = { event: 'write_aio', errno: 28, once: true };
  await qmp('blockdev-add', { driver: 'blkdebug', 'node-name': 'full', image: file, 'inject-error': [fault] });
  await qmp('blockdev-reopen', { options: [{ driver: 'qcow2', 'node-name': 'disk1', file: 'full' }] });
  const hasSpace = jest.spyOn(Storage.prototype, 'hasSpaceFor').mockResolvedValue(false);

  await sh('(sleep 3; echo kept >/dev/vdb; sync) >/dev/null 2>&1 &');
  expect(await guest.host.reaches(guest.run, 'paused')).toMatchObject({ reason: expect.stringContaining('is full') });
  await until('a second look at the disk', () => hasSpace.mock.calls.length > 1);
  expect(await guest.host.qemuState(guest.run)).toBe('io-error');

  hasSpace.mockRestore();
  expect(await guest.host.reaches(guest.run, 'running')).not.toHaveProperty('reason');
  expect(await sh(`${COLD} head -c 4 /dev/vdb`)).toBe('kept');
});
