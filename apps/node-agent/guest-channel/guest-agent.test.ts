// Real QEMU, started without the driver so that a test can hold the agent's socket itself.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ensureTinyImage } from '#apps/launcher/setup';
import { bareMachine, QEMU } from '../drivers/qemu/hardware/command-line';
import { until } from '../drivers/qemu/hosts.testing';
import { RUN_FILES } from '../runs/run-folder';
import { ExecBlocked } from './exec';
import { GuestAgent } from './guest-agent';

const LONG_MS = 120_000;

let folder: string;
let agent: GuestAgent;

function withGuest(devices: () => Promise<string[]>): void {
  let stop: () => Promise<unknown>;
  beforeAll(async () => {
    folder = mkdtempSync(join(tmpdir(), 'drover-agent-'));
    const args = [
      bareMachine('emulated'),
      ['-m', '128M', '-chardev', `socket,id=agent,path=${RUN_FILES.guestAgent},server=on,wait=off`],
      ['-device', 'virtio-serial-pci', '-device', 'virtserialport,chardev=agent,name=org.qemu.guest_agent.0'],
      await devices(),
    ];
    const qemu = spawn(QEMU, args.flat(), { cwd: folder, stdio: 'ignore', env: { ...process.env, TMPDIR: folder } });
    const ended = once(qemu, 'exit');
    stop = () => (qemu.kill('SIGKILL'), ended);
    agent = new GuestAgent(folder);
  });
  afterAll(async () => {
    agent.close('The test is over.');
    await stop();
    rmSync(folder, { recursive: true });
  });
}

async function sh(script: string): Promise<string> {
  const { exitCode, stdout } = await agent.exec(['sh', '-c', script], LONG_MS);
  expect(exitCode).toBe(0);
  return stdout.toString().trim();
}

const freezeStatus = () => agent['call']('guest-fsfreeze-status', LONG_MS);

describe('a guest with no agent', () => {
  withGuest(async () => []);

  test('exec says so, and how to add one', async () => {
    await expect(agent.exec(['true'], 300)).rejects.toThrow(/no guest agent.*"packages: \[qemu-guest-agent\]"/);
  });

  test('a poll fails, though an exec is still waiting', async () => {
    const waiting = agent.exec(['true'], LONG_MS);
    waiting.catch(() => undefined);
    await expect(agent.addresses(300)).rejects.toThrow('did not answer within 0.3 s');
  });

  test('work is done unfrozen, and the clock is left alone', async () => {
    expect(await agent.frozen(async (whyUnfrozen) => whyUnfrozen)).toBe('its guest agent does not answer');
    agent.close('The guest has stopped.');
    await expect(agent.setTime()).resolves.toBeUndefined();
  });
});

describe('a guest with an agent', () => {
  withGuest(async () => [
    ...['-drive', `if=virtio,snapshot=on,format=qcow2,file=${await ensureTinyImage(() => undefined)}`],
    ...['-serial', 'null', '-netdev', 'user,id=net0,restrict=on', '-device', 'virtio-net-pci,netdev=net0,romfile='],
  ]);

  test('it gives its address', async () => {
    await sh('until ip addr | grep -q 10.0.2.15; do sleep 0.1; done');
    expect(await agent.addresses(LONG_MS)).toEqual(['10.0.2.15']);
  });

  test('polls, even ones that time out, and resyncs leave a running exec alone', async () => {
    await sh('mkfifo /run/meet');
    const running = sh('cat /run/meet; yes | head -c 100000');
    for (let round = 0; round < 5; round++) {
      await agent.addresses(1).catch(() => undefined);
      agent.resync();
      expect(await agent.addresses(LONG_MS)).toEqual(['10.0.2.15']);
    }
    await sh('echo met >/run/meet');
    expect(await running).toBe(`met${'\ny'.repeat(50_000)}`);
  });

  test('a freeze lasts as long as its work, even work that fails, and execs and polls sit it out', async () => {
    const running = sh('cat /run/meet');
    await sh('true');
    let polled: Promise<string[]> | undefined;
    const work = agent.frozen(async () => {
      polled = agent.addresses(LONG_MS);
      await expect(agent.exec(['touch', '/late'], 1000)).rejects.toThrow(/frozen for a snapshot|did not answer/);
      throw new Error(`failed while ${await freezeStatus()}`);
    });
    await expect(work).rejects.toThrow('failed while frozen');
    expect(await freezeStatus()).toBe('thawed');
    await sh('test ! -e /late && echo met >/run/meet');
    expect([await running, await polled]).toEqual(['met', ['10.0.2.15']]);
  });

  test('the next poll thaws a guest whose host agent died during a freeze', async () => {
    expect(await agent.frozen(() => freezeStatus().finally(() => agent.close('It died.')))).toBe('frozen');
    agent = new GuestAgent(folder);
    expect(await freezeStatus()).toBe('frozen');
    expect(await agent.addresses(LONG_MS)).toEqual(['10.0.2.15']);
    expect(await sh('echo thawed >/note; cat /note')).toBe('thawed');
  });

  test("its clock is set to the host's", async () => {
    await sh('date -s 2001-01-01');
    const before = Math.floor(Date.now() / 1000);
    await agent.setTime();
    const seen = Number(await sh('date +%s'));
    expect(seen).toBeGreaterThanOrEqual(before);
    expect(seen).toBeLessThan(before + 3600);
  });

  test('a command that runs out of time is killed with all that it started, and what others left lives on', async () => {
    await sh('sleep 7001 >/dev/null 2>&1 &');
    const script = 'touch /run/began; (sleep 7002 &); set -m; sleep 7003 & sleep 7004; touch /run/went-on';
    await expect(agent.exec(['bash', '-c', script], 8000)).rejects.toThrow(/within 8 s, and .*was killed/);
    await until('the kill', async () => (await sh('ps | grep -o "sleep 700[0-9]"')) === 'sleep 7001');
    expect(await sh('ls /run | grep -e began -e went-on')).toBe('began');
    // Of all the commands so far, only this one has a timer.
    expect(await sh('ps | grep -cE " sleep 1[0-9]{2}(\\.[0-9]+)?$"')).toMatch(/^[01]$/);
  });

  test('a freeze that works gives no reason, and an agent that blocks commands is named as the cause', async () => {
    expect(await agent.frozen(async (whyUnfrozen) => whyUnfrozen)).toBeNull();
    await sh(`sed -i 's/^exec qemu-ga/& -b guest-exec,guest-fsfreeze-freeze/' /etc/init.d/guest-agent`);
    // The old agent runs this and dies, and the new one refuses it. So no other command meets the restart.
    const isBlocked = () =>
      agent.exec(['killall', '-KILL', 'qemu-ga'], 5000).then(
        () => false,
        (error) => error instanceof ExecBlocked,
      );
    await until('the new guest agent', isBlocked);
    await expect(agent.exec(['true'], LONG_MS)).rejects.toThrow(/blocks guest-exec.*\/etc\/sysconfig\/qemu-ga/);
    expect(await agent.frozen(async (whyUnfrozen) => whyUnfrozen)).toMatch(/^the freeze failed: .*disabled/);
  });
});
