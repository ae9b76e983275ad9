// Real QEMU with a blank disk: it starts in an instant, and ignores the power button.
import { once } from 'node:events';
import { appendFileSync, copyFileSync, existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import type { Run, RunSpec } from '#libs/control';
import { Jail, probe } from '#libs/jail';
import { identify, isAlive, runProgram, writeJsonFile } from '#libs/runtime';
import { expectConfined, IS_ROOT } from '../../../../libs/jail/jail.testing';
import { assembleHost, powerOffGuests } from '../../wiring';
import { diskOf, failed, imageAt, logger, rerun, runOf, type TestHost, TestHosts, until } from './hosts.testing';
import { Monitor } from './monitor';

let hosts: TestHosts;
let host: TestHost;
let image: RunSpec['image'];

beforeEach(async () => {
  hosts = new TestHosts();
  host = await hosts.add();
  const blank = join(hosts.root, 'blank.qcow2');
  await runProgram('qemu-img', ['create', '-f', 'qcow2', blank, '1M']);
  image = imageAt(blank);
});

afterEach(() => hosts.remove());

const blankRun = (spec: Partial<RunSpec> = {}): Run => runOf({ image, memoryMiB: 32, ...spec });

async function booted(spec: Partial<RunSpec> = {}): Promise<Run> {
  const run = blankRun(spec);
  await host.boot(run);
  return run;
}

function editRecord(run: Run, change: object): void {
  writeFileSync(join(host.folderOf(run), 'run.json'), JSON.stringify({ ...host.recordOf(run), ...change }));
}

describe('starting', () => {
  test('a guest has a session of its own, and its user data shows only in a private record', async () => {
    const run = await booted({ name: 'a,process=b', userData: 'hunter2' });
    const pid = host.pidOf(run);
    expect(readFileSync(`/proc/${pid}/stat`, 'utf8').split(' ')[5]).toBe(String(pid));
    expect(readFileSync(`/proc/${pid}/cmdline`, 'utf8')).not.toContain('hunter2');
    expect(statSync(join(host.folderOf(run), 'run.json')).mode & 0o777).toBe(0o600);
  });

  test('a poll does not say that a guest runs if it never booted, though it has an address', async () => {
    const { run } = await booted();
    expect(await host.driver.poll(run, 200)).toEqual({
      status: 'unknown',
      addresses: ['10.0.2.15'],
      agentStarted: false,
    });
  });

  test("QEMU has no privilege, and can open neither its host's credentials nor another guest's disk", async () => {
    const credentials = join(host.options.dir, 'host.json');
    await writeJsonFile(credentials, { token: 'secret' });
    const run = await booted();
    expectConfined(host.pidOf(run));

    const open = (filename: string) =>
      host.driver.monitor(run.run, 'blockdev-add', {
        driver: 'file',
        'node-name': 'tried',
        filename,
        'read-only': true,
      });
    const otherDisk = join(host.options.dir, 'disks', 'other.qcow2');
    copyFileSync(join(hosts.root, 'blank.qcow2'), otherDisk);
    // Without Landlock, only another user keeps it out.
    const isKeptOut = IS_ROOT || (await Jail.open(undefined, logger)).landlock > 0;
    for (const path of isKeptOut ? [credentials, '../../host.json', otherDisk] : []) {
      await expect(open(path)).rejects.toThrow('Permission denied');
    }
    await expect(open('seed/meta-data')).resolves.toEqual({});
  });

  test("QEMU can open its own console's pipe, and not another guest's", async () => {
    const [run, other] = [await booted(), await booted()];
    const open = (folder: string) =>
      host.driver.monitor(run.run, 'chardev-add', {
        id: 'tried',
        backend: { type: 'pipe', data: { device: `${folder}/console.in` } },
      });
    const byPath = [host.folderOf(other), `../${other.run}`];
    const hasLandlock = (await Jail.open(undefined, logger)).landlock > 0;
    const barred = hasLandlock ? [...byPath, `/proc/${host.pidOf(other)}/cwd`] : IS_ROOT ? byPath : [];
    for (const folder of barred) await expect(open(folder)).rejects.toThrow('Permission denied');
    await expect(open('.')).resolves.toEqual({});
  });

  test.each([
    ['root', /is root|Only an agent that runs as root/],
    ['no-such-user', /no such user|Only an agent that runs as root/],
  ])('QEMU is not run as %s', async (qemuUser, reason) => {
    await expect(assembleHost({ ...host.options, qemuUser })).rejects.toThrow(reason);
  });

  test('a busy port fails the run, unbooted, and is named', async () => {
    const server = createServer().listen(0, '127.0.0.1');
    await once(server, 'listening');
    const hostPort = (server.address() as AddressInfo).port;
    const run = blankRun({ forwards: [{ protocol: 'tcp', guestPort: 80, hostPort }] });
    host.start(run);
    const end = await host.endOf(run).finally(() => server.close());
    expect(end).toEqual(failed(new RegExp(`^Cannot forward tcp port ${hostPort} .*in use`), false));
  });

  test('a disk that should exist is not made anew', async () => {
    const run = rerun(blankRun());
    host.start(run);
    expect(await host.endOf(run)).toEqual(failed(/disk is missing/, false));
  });

  test('a disk that is running elsewhere can be neither booted nor purged', async () => {
    const first = await booted({ disks: [diskOf('d1', { image, storage: 'shared' })] });
    const other = await hosts.add();
    const second = rerun(first);
    other.start(second);
    await other.waitsForLock(second);
    expect(other.recordOf(second).process).toBeUndefined();
    other.steer(second, { want: 'gone' });
    await other.endOf(second);
    expect(other.history.map(({ state }) => state)).not.toContain('running');
    await expect(other.driver.purge('d1')).rejects.toThrow('in use by another process');
    expect(host.lives(first)).toBe(true);
  });

  test.each(['gone', 'shutdown'] as const)('%s abandons a start that is fetching its image', async (want) => {
    const download = new PassThrough();
    host = await hosts.add({ fetchImage: async () => download });
    const run = blankRun();
    host.start(run);
    await until('the download', () => download.listenerCount('readable'));
    host.steer(run, { want });
    expect(await host.endOf(run)).toEqual({ state: 'exited' });
    expect(download.destroyed).toBe(true);
    expect(host.recordOf(run).process).toBeUndefined();
  });

  test('a start that its agent did not finish is found failed', async () => {
    host = await hosts.add({ fetchImage: async () => new PassThrough() });
    const run = blankRun();
    host.start(run);
    await host.stopAgent();
    await host.startAgent();
    expect(host.statuses.get(run.run)).toEqual(failed(/agent stopped/, false));
  });

  test('the probe sees a guest execute', async () => {
    await expect(probe('emulated', hosts.root, await Jail.open(undefined, logger))).resolves.toBeUndefined();
  });
});

describe('ending', () => {
  test('a killed run is exited once its process is gone, even if that was frozen', async () => {
    const run = await booted();
    process.kill(host.pidOf(run), 'SIGSTOP');
    host.steer(run, { want: 'gone' });
    expect(await host.endOf(run)).toEqual({ state: 'exited' });
    expect(host.lives(run)).toBe(false);
  });

  test.each([
    ['SIGKILL', /killed by SIGKILL/],
    ['SIGTERM', /terminating on signal 15/],
  ])('a %s from outside is a failure, and is remembered', async (signal, reason) => {
    const run = await booted();
    process.kill(host.pidOf(run), signal);
    expect(await host.endOf(run)).toEqual(failed(reason, true));
    await host.stopAgent();
    await host.startAgent();
    expect(host.statuses.get(run.run)).toEqual(failed(reason, true));
  });

  test('only purge deletes a disk and its console log, and not while a run uses it', async () => {
    const run = await booted();
    const disks = join(host.options.dir, 'disks');
    await expect(host.driver.purge(run.instance)).rejects.toThrow('in use');
    await expect(host.driver.forget(run.run)).rejects.toThrow('has not ended');

    host.steer(run, { want: 'gone' });
    await host.endOf(run);
    await host.driver.forget(run.run);
    expect(existsSync(host.folderOf(run))).toBe(false);
    expect(readdirSync(disks)).toEqual([`${run.instance}.console`, `${run.instance}.qcow2`]);

    await host.driver.purge(run.instance);
    expect(readdirSync(disks)).toEqual([]);
  });

  test('powering a host off kills a guest that ignores the button', async () => {
    const run = await booted();
    await host.stopAgent();
    expect(await powerOffGuests(host.options.dir, 100, logger)).toBe(1);
    expect(host.lives(run)).toBe(false);
    expect(await powerOffGuests(host.options.dir, 100, logger)).toBe(0);
    await host.startAgent();
    expect(host.statuses.get(run.run)).toEqual(failed(/its host was shut down/, true));
  });

  test('a long console log is cut down, and keeps its end', async () => {
    const run = await booted();
    const log = join(host.options.dir, 'disks', `${run.instance}.console`);
    appendFileSync(log, `${'x'.repeat(2 << 20)}older,`);
    await until('the trim', () => existsSync(`${log}.old`));
    appendFileSync(log, 'newer');
    const text = (await host.driver.consoleLog(run.instance)).toString();
    expect([statSync(log).size, text.length, text.slice(-12)]).toEqual([5, 256 << 10, 'xolder,newer']);
  });
});

describe('steering', () => {
  test('a guest is paused and unpaused, and a new agent leaves it paused until it is steered', async () => {
    const run = await booted();
    host.steer(run, { want: 'paused' });
    expect(await host.reaches(run, 'paused')).toEqual({ state: 'paused', forwards: [] });

    await host.restartAgent();
    expect([host.statuses.get(run.run)?.state, await host.qemuState(run)]).toEqual(['paused', 'paused']);
    host.steer(run, { want: 'running' });
    await host.reaches(run, 'running');
    expect(await host.qemuState(run)).toBe('running');
  });

  test('a paused guest whose monitor is silent is still found paused', async () => {
    const run = await booted();
    host.steer(run, { want: 'paused' });
    await host.reaches(run, 'paused');
    await host.stopAgent();
    process.kill(host.pidOf(run), 'SIGSTOP');
    await host.startAgent();
    process.kill(host.pidOf(run), 'SIGCONT');
    expect(host.statuses.get(run.run)?.state).toBe('paused');
  });

  test("the monitor gives QEMU's answer, or its refusal", async () => {
    const { run } = await booted();
    expect(await host.driver.monitor(run, 'query-name', {})).toEqual({ name: 'web-1' });
    await expect(host.driver.monitor(run, 'query-name', { x: 1 })).rejects.toMatchObject({
      name: 'Failure',
      message: "QEMU refused: Parameter 'x' is unexpected",
    });
    await expect(host.driver.monitor('other', 'query-name', {})).rejects.toThrow('not on this host');
  });

  test('a host offers shared storage only if it has the folder', async () => {
    const alone = await hosts.add({ sharedDir: undefined });
    const always = ['migration', 'jobs'];
    expect((await host.driver.survey()).features).toEqual(expect.arrayContaining([...always, 'shared-storage']));
    expect((await alone.driver.survey()).features).not.toContain('shared-storage');
  });

  test('a host refuses a migration address that no other could reach it at', async () => {
    const options = { ...host.options, migrationAddress: '0.0.0.0' };
    await expect(assembleHost(options)).rejects.toThrow('not 0.0.0.0');
  });
});

describe('a new agent', () => {
  test('finds a frozen guest running, with its ports, and can end it after the thaw', async () => {
    const forwards = [
      { protocol: 'udp', guestPort: 53, hostPort: null },
      { protocol: 'tcp', guestPort: 80, hostPort: null },
      { protocol: 'tcp', guestPort: 22, hostPort: null },
    ] as const;
    const run = blankRun({ forwards: [...forwards] });
    const status = await host.boot(run);
    const open = { hostAddress: '127.0.0.1', hostPort: expect.any(Number) };
    expect(status.forwards).toEqual(forwards.map((forward) => ({ ...forward, ...open })));

    await host.stopAgent();
    process.kill(host.pidOf(run), 'SIGSTOP');
    await host.startAgent();
    expect(host.statuses.get(run.run)).toEqual(status);

    process.kill(host.pidOf(run), 'SIGCONT');
    host.steer(run, { want: 'gone' });
    expect(await host.endOf(run)).toEqual({ state: 'exited' });
  });

  test.each([
    ['a later process', { startTicks: '1' }, /without a word/],
    ['a later boot', { hostBoot: 'earlier' }, /its host restarted/],
  ])('does not mistake the same pid in %s for its guest', async (_, difference, reason) => {
    const run = await booted();
    const stranger = host.recordOf(run).process!;
    await host.stopAgent();
    editRecord(run, { process: { ...stranger, ...difference } });
    try {
      await host.startAgent();
      expect(host.statuses.get(run.run)).toEqual(failed(reason, true));
      expect(isAlive(stranger)).toBe(true);
    } finally {
      process.kill(stranger.pid, 'SIGKILL');
    }
  });
});

describe('a record that is damaged while no agent runs', () => {
  async function damaged(...names: string[]): Promise<{ run: Run; pid: number }> {
    const run = await booted();
    const pid = host.pidOf(run);
    host.driver.keep(run.run, { protected: true });
    await host.stopAgent();
    for (const name of names) writeFileSync(join(host.folderOf(run), name), '{"run');
    await host.startAgent();
    expect(host.statuses.get(run.run)).toMatchObject({ state: 'running' });
    return { run, pid };
  }

  test('is mended from its spare', async () => {
    const { run, pid } = await damaged('run.json');
    await until('the record', () => readFileSync(join(host.folderOf(run), 'run.json')).length > 5);
    expect(host.recordOf(run)).toMatchObject({
      spec: { disks: run.spec.disks },
      process: { pid },
      preferences: { protected: true },
    });
  });

  test('with its spare still leaves a guest that is found, and can be paused and ended, but not saved', async () => {
    const { run, pid } = await damaged('run.json', 'spare.json');
    const id = identify(pid);
    host.steer(run, { want: 'paused' });
    expect(await host.reaches(run, 'paused')).not.toHaveProperty('reason');
    const save = { attempt: 'one', to: { id: 'memory', storage: 'local' as const } };
    host.steer(run, { want: 'suspended', save });
    expect((await host.transferOf(run, 'one')).reason).toContain('its record on its host was damaged');
    host.steer(run, { want: 'gone' });
    expect([await host.endOf(run), isAlive(id)]).toEqual([{ state: 'exited' }, false]);
  });
});

test("QEMU's own output is kept short, like a console's", async () => {
  const log = join(host.folderOf(await booted()), 'qemu.log');
  writeFileSync(log, `${'noise\n'.repeat(500_000)}last\n`, { flag: 'a' });
  await until('the trim', () => statSync(log).size === 0 && existsSync(`${log}.old`));
  expect(statSync(`${log}.old`).size).toBeLessThan(300_000);
  expect(readFileSync(`${log}.old`, 'utf8')).toMatch(/last\n$/);
});

test('while no agent runs, logs are kept short and a power-off is put on record, until the next agent comes', async () => {
  const run = await booted();
  const log = join(host.options.dir, 'disks', `${run.spec.disks[0]!.id}.console`);
  await host.stopAgent();
  const standIn = JSON.parse(readFileSync(join(host.options.dir, 'stand-in.json'), 'utf8'));
  appendFileSync(log, 'noise\n'.repeat(500_000));
  // As the guest would: it writes the sleep state for "off" to the chipset, once its firmware has set that up.
  const monitor = new Monitor(host.folderOf(run), () => undefined);
  await until('the power-off', async () => {
    await monitor.human('o /h 0x604 0x2000');
    return (await monitor.state()) === 'shutdown';
  }).finally(() => monitor.close());

  await until('the trim', () => statSync(log).size === 0);
  expect(await until('the record', () => host.recordOf(run).end)).toEqual({ state: 'exited' });
  process.kill(host.pidOf(run), 'SIGKILL');
  await host.startAgent();
  expect(await host.endOf(run)).toEqual({ state: 'exited' });
  await until('the end of the watcher', () => !isAlive(standIn));
});

test('a start tells how much of its image has come, and a capture how much it has uploaded', async () => {
  const [download, content] = [new PassThrough(), readFileSync(image!.url)];
  host = await hosts.add({
    fetchImage: async () => download,
    uploadBlob: (bytes) => new Promise(() => bytes.resume()),
  });
  const progress = (doing: string) =>
    until(doing, () => host.driver.progress().find((each) => each.doing === doing && each.doneBytes > 0));
  const run = blankRun();
  host.start(run);
  download.write(content.subarray(0, 1000));
  expect(await progress('fetching an image')).toMatchObject({ id: run.run, doneBytes: 1000 });
  download.end(content.subarray(1000));
  await host.reaches(run, 'running');
  expect(host.driver.progress()).toEqual([]);
  host.steer(run, { want: 'gone' });
  await host.endOf(run);

  const abort = new AbortController();
  const order = { job: 'j1', instance: run.instance, kind: 'capture' as const, tag: null, cancel: false };
  const job = host.driver.runJob({ ...order, disks: run.spec.disks }, abort.signal);
  expect(await progress('uploading a disk')).toMatchObject({ id: 'j1', totalBytes: expect.any(Number) });
  abort.abort();
  await expect(job).rejects.toThrow('cancelled');
});
