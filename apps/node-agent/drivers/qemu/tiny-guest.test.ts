// One instance of the real image, taken through its life. Each test starts where the last one ended.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { ensureTinyImage } from '#apps/launcher/setup';
import type { Run } from '#libs/control';
import { JsonSocket } from '../../system/json-socket';
import { powerOffGuests } from '../../wiring';
import { diskOf, imageAt, logger, rerun, runOf, type TestHost, TestHosts, until } from './hosts.testing';
import { Monitor } from './monitor';

const userData = '\uFEFF#!/bin/bash\r\necho "ran on $(hostname)" >>/root/user-data.log\r\nsleep 100000\r\n';

const hosts = new TestHosts();
let host: TestHost;
let run: Run;
let page: Promise<string>;

const exec = (command: string[], timeoutMs = 120_000) => host.driver.exec(run.run, command, timeoutMs);
const consoleText = async (): Promise<string> => (await host.driver.consoleLog('root')).toString();

beforeAll(async () => {
  const image = imageAt(await ensureTinyImage(() => undefined));
  const forwards = [{ protocol: 'tcp' as const, guestPort: 80, hostPort: null }];
  run = runOf({ image, userData, forwards, disks: [diskOf('root', { image, storage: 'shared' })] });
  host = await hosts.add();
  const [forward] = (await host.boot(run)).forwards;
  page = fetch(`http://127.0.0.1:${forward!.hostPort}`).then((response) => response.text(), String);
});

afterAll(() => hosts.remove());

test('a command that times out while the guest boots is never run', async () => {
  await expect(exec(['touch', '/late'], 100)).rejects.toThrow('guest agent did not answer');
  expect((await exec(['test', '-e', '/late'])).exitCode).toBe(1);
});

test('a request made while the guest boots waits for its page', async () => {
  expect(await page).toContain('Hello from web-1');
});

test('user data saved on Windows runs, with the host name set, and need not end', async () => {
  expect(await host.sh(run, 'cat /root/user-data.log')).toBe('ran on web-1\n');
});

test('exec keeps arguments, streams and status apart', async () => {
  expect(await exec(['bash', '-c', 'printf "%s|" "$@"; printf "\\377" >&2; exit 127', '-', 'a b', '$x', ''])).toEqual({
    exitCode: 127,
    stdout: Buffer.from('a b|$x||'),
    stderr: Buffer.of(0xff),
    truncated: false,
  });
});

test('a signal gives 128 plus its number', async () => {
  expect(await exec(['sh', '-c', 'kill -KILL $$'])).toMatchObject({ exitCode: 137, stderr: Buffer.alloc(0) });
});

test('a missing program is named', async () => {
  await expect(exec(['no-such-thing'])).rejects.toThrow('The guest has no program "no-such-thing".');
});

test('execs run side by side', async () => {
  await host.sh(run, 'mkfifo /run/meet');
  const [read] = await Promise.all([host.sh(run, 'cat /run/meet'), host.sh(run, 'echo met >/run/meet')]);
  expect(read).toBe('met\n');
});

test('output larger than the guest is cut, and the command runs to its end', async () => {
  const flood = 'dd if=/dev/zero bs=1M count=100 2>/dev/null && echo done >&2';
  const { stdout, stderr, ...rest } = await exec(['sh', '-c', flood]);
  expect([stdout.length, stderr.toString(), rest]).toEqual([256 << 10, 'done\n', { exitCode: 0, truncated: true }]);
});

test('exec works after a timeout, and after an agent that died in the middle of a request', async () => {
  await expect(exec(['sleep', '1000'], 1500)).rejects.toThrow('within 1.5 s');
  await host.stopAgent();
  const channel = new JsonSocket(host.folderOf(run), 'agent.sock');
  await new Promise((resolve) => channel['socket'].end('{"execute":"guest-pi', () => resolve(null)));
  channel.close();
  await host.startAgent();
  expect(await host.sh(run, 'uname -n')).toBe('web-1\n');
});

test('the power button ends it cleanly, even if it was paused', async () => {
  await host.sh(run, 'echo one >/tmp/kept');
  host.steer(run, { want: 'paused' });
  await host.reaches(run, 'paused');
  host.steer(run, { want: 'shutdown' });
  expect(await host.endOf(run)).toEqual({ state: 'exited' });
  expect(await consoleText()).toContain('the disk is clean');
  await expect(exec(['true'])).rejects.toThrow('The guest has stopped.');
});

test('a host with another image cache boots the shared disk, and user data does not run again', async () => {
  await host.stopAgent();
  rmSync(join(host.options.dir, 'images'), { recursive: true });
  host = await hosts.add();
  await host.boot((run = rerun(run)));
  expect(await host.sh(run, 'cat /tmp/kept /root/user-data.log')).toBe('one\nran on web-1\n');
});

test('what was written a moment before a kill is kept', async () => {
  await host.sh(run, 'echo two >>/tmp/kept');
  await sleep(4000);
  process.kill(host.pidOf(run), 'SIGKILL');
  await host.endOf(run);
  await host.boot((run = rerun(run)));
  expect(await host.sh(run, 'cat /tmp/kept')).toBe('one\ntwo\n');
});

test('a guest that powers itself off while no agent is there is found exited', async () => {
  await host.sh(run, '(sleep 2; shutdown) >/dev/null 2>&1 &');
  await host.stopAgent();
  const monitor = new Monitor(host.folderOf(run), () => undefined);
  await until('the power-off', async () => (await monitor.state()) === 'shutdown').finally(() => monitor.close());
  await host.startAgent();
  expect(await host.endOf(run)).toEqual({ state: 'exited' });
});

test('powering off the host presses the button until a booting guest obeys', async () => {
  await host.boot((run = runOf({ ...run.spec, userData: '#cloud-config\n' })));
  const before = (await consoleText()).length;
  await host.stopAgent();
  expect(await powerOffGuests(host.options.dir, 120_000, logger)).toBe(1);
  await host.startAgent();
  expect(host.statuses.get(run.run)).toEqual({ state: 'failed', reason: 'its host was shut down', booted: true });
  expect((await consoleText()).slice(before)).toMatch(/user data ignored.*the disk is clean/s);
});
