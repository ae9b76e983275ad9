import { randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cliOf } from '../support/cli';
import { sharedCluster } from '../support/cluster';
import { DROVER, drover, Program } from '../support/program';
import { SmallAgent } from '../support/small-agent';

const cluster = sharedCluster(['--sim-hosts', '2']);

const { cli, ok } = cliOf(cluster);

const json = async (line: string, ...more: string[]) => JSON.parse(await ok(`--json ${line}`, ...more));

test('help loads no service, validator or domain rule', async () => {
  const preload = join(cluster.scratch, 'list-modules.js');
  writeFileSync(preload, "process.on('exit', () => console.error(Object.keys(require.cache).join('\\n')))");
  const { status, stdout, stderr } = await drover(['--help'], { NODE_OPTIONS: `--require ${preload}` }).ended;
  expect(status).toBe(0);
  expect(stdout).toContain('Examples:');
  // In the bundle, each module is under a comment with its path.
  const files = stderr.trim().split('\n');
  const modules = files.flatMap((file) => readFileSync(file, 'utf8').match(/^\/\/ .*/gm) ?? []).join('\n');
  expect(modules).toContain('commander');
  expect(modules).not.toMatch(/@nestjs|class-validator|zod|yaml|libs\/domain|apps\/launcher/);
});

test.each([
  ['instnce list', 'Did you mean instance?'],
  ['list', 'drover instance list'],
  ['vm create a --memory lots', 'Expected a size'],
  ['vm exec a uname -a', 'Put -- before'],
  ['vm set a', 'Say what to change'],
  ['serve coffee', 'Expected one of cluster-manager'],
])('"%s" is wrong usage', async (line, advice) => {
  expect(await cli(line)).toEqual({ status: 2, stdout: '', stderr: expect.stringContaining(advice) });
});

test("each step of an instance's life waits for its result", async () => {
  expect(await ok('vm create web --driver sim --memory 1.5g')).toMatch(/^web is running on sim-\d \(simulated\)\n$/);
  expect(await ok('vm ls')).toMatch(/^NAME +STATE .*\nweb +running \(simulated\) +sim-\d +1 +1.5 GiB/);
  const before = await cluster.api.get('/v1/instances/web');
  const restarted = await json('vm restart web');
  expect(restarted).toMatchObject({ id: before.id, state: 'running' });
  expect(restarted.run).not.toBe(before.run);
  expect(await json('vm stop web --force')).toMatchObject({ state: 'stopped' });
  expect(await cli('vm wait web')).toMatchObject({ status: 1, stderr: expect.stringContaining('web is stopped') });
  expect(await json('vm set web --cores 2')).toMatchObject({ cores: 2, memoryMiB: 1536 });
  expect(await json('vm start web')).toMatchObject({ state: 'running' });
  expect(await ok('vm history web')).toMatch(/instance\.created.*instance\.stopped.*cores=2/s);
  expect(await json('vm rm web')).toMatchObject({ state: 'destroyed' });
});

test('flags fill the request, labels merge, and control characters are not printed', async () => {
  const flags = '--no-autostart --priority -5 --forward 8080:80 --hint densePack=true -l a=1 -l b=2 --no-wait';
  expect(await json(`vm create flags --driver sim ${flags}`)).toMatchObject({
    autostart: false,
    retryBroken: true,
    priority: -5,
    forwards: [{ guestPort: 80, hostPort: 8080, protocol: 'tcp' }],
    hints: { densePack: true },
  });
  expect(await ok('vm set flags --unlabel a --label', 'c=\x1b[2J')).toMatch(/Labels +b=2, c=\\u001b\[2J\n/);
});

test('a refusal names the flag, and is the problem itself for a script', async () => {
  const { status, stdout, stderr } = await cli('vm create big --driver sim --memory 2T --json');
  expect(status).toBe(1);
  expect(stderr).toMatch(/^error: --memory: .*\n.*drover settings set maxMemoryMiB=/);
  expect(JSON.parse(stdout)).toMatchObject({ code: 'invalid', field: 'memoryMiB' });
});

test('a wait gives up on an instance that fits nowhere, which stays queued', async () => {
  const { status, stderr } = await cli('vm create wide --driver sim --cores 65');
  expect(status).toBe(1);
  expect(stderr).toMatch(/error: wide is pending.*no host fits.*\nIt stays queued.*drover instance explain wide/);
  expect(await ok('vm explain wide')).toMatch(/sim-1 +no +too few cores/);
  expect(await cli('vm wait wide --timeout 0.2')).toMatchObject({ status: 1 });
});

test('many are made at once, and one refusal does not hold up the rest', async () => {
  expect(await ok('vm create load --driver sim --count 30')).toBe('30 instances (simulated): 30 running\n');
  const { status, stdout, stderr } = await cli('vm destroy load-1 nobody load-2 --json');
  expect(status).toBe(1);
  expect(stderr).toContain('there is no instance "nobody"');
  expect(JSON.parse(stdout).items).toMatchObject([{ state: 'destroyed' }, { state: 'destroyed' }]);
});

test("a start that keeps failing ends with the driver's words, and user data arrives plain", async () => {
  const agent = await SmallAgent.join(cluster, 'faulty');
  agent.onStart = { state: 'failed', reason: 'no such accelerator' };
  const file = join(cluster.scratch, 'setup.sh');
  writeFileSync(file, '\uFEFF#!/bin/sh\r\ntrue\r\n', 'utf16le');
  const { status, stderr } = await cli('vm create doomed --image tiny --host faulty --user-data', file);
  expect(status).toBe(1);
  expect(stderr).toMatch(/error: doomed is held: .*no such accelerator/);
  expect(agent.started[0].userData).toBe('#!/bin/sh\ntrue\n');
});

test('a host is registered, changed, cordoned and removed', async () => {
  expect(await ok('host add rack --roles *,~db -l disk=ssd')).toMatch(/^ {2}echo drover-join\.\S+ \| drover join$/m);
  expect(await json('host set rack -l row=1')).toMatchObject({
    roles: ['*', '~db'],
    labels: { disk: 'ssd', row: '1' },
  });
  expect(await ok('host cordon rack')).toBe('rack is new (cordoned)\n');
  expect(await ok('host ls')).toMatch(/sim-1 +up \(simulated\)/);
  expect(await ok('host rm rack')).toBe('rack is removed\n');
  expect(await ok('status')).toMatch(/Hosts .* up \(2 simulated\)/);
});

test('settings take typed values, and events come from the end of the log', async () => {
  const settings = await json('settings set maxCores=128 leaseMs=20s prices.coreHour=0.02');
  expect(settings).toMatchObject({ maxCores: 128, leaseMs: 20_000, prices: { coreHour: '0.02', currency: 'USD' } });
  const { items } = await json('events --limit 2 --type cluster.configured,cluster.created');
  expect(items).toMatchObject([{ type: 'drover.cluster.created' }, { type: 'drover.cluster.configured' }]);
  expect(await json('events --after 1 --limit 2')).toMatchObject({ items: [{ id: '2' }, { id: '3' }], next: 3 });
});

test('a large upload that is refused gets the reason', async () => {
  const file = join(cluster.scratch, 'noise');
  writeFileSync(file, randomBytes(16 << 20));
  expect(await cli('image upload noise --format qcow2', file)).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('qcow2'),
  });
});

test("a disabled user's tokens are marked in the list", async () => {
  for (const user of ['away', 'here']) {
    await cluster.api.post('/v1/users', { name: user });
    await cluster.api.post('/v1/tokens', { user, role: 'accountant' });
  }
  await cluster.api.patch('/v1/users/away', { disabled: true });
  expect(await ok('token list')).toMatch(/ away \(disabled\) +accountant\n.* here +accountant\n/);
});

test('a wrong token says where it came from', async () => {
  const { status, stderr } = await drover(['status'], { DROVER_URL: cluster.file.url, DROVER_TOKEN: 'wrong' }).ended;
  expect(status).toBe(1);
  expect(stderr).toContain('Check the token in DROVER_TOKEN.');
});

test('a closed pipe is not an error', async () => {
  const program = new Program([DROVER, 'events', '--json', '--dir', cluster.dir]);
  program.child.stdout!.destroy();
  expect(await program.ended).toMatchObject({ status: 0, stderr: '' });
});
