import { randomInt, randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { RunSpec, SlotTerms } from '#libs/control';
import { identifyFolder, Slot } from '#libs/slot';
import { diskOf, failed, runOf, type TestHost, TestHosts, until } from '../drivers/qemu/hosts.testing';
import { expectConfined, IS_ROOT } from '../../../libs/jail/jail.testing';
import { WatchdogFolder } from './watchdog-folder';

const LEASE_MS = 3000;
const hosts = new TestHosts();
afterAll(() => hosts.remove());

/** It boots nothing, and so costs little. */
const blankRun = (ha: boolean, forwards: RunSpec['forwards'] = []) =>
  runOf({ ha, forwards, disks: [diskOf(randomUUID(), { sizeMiB: 1 })] });

/** A host with a slot, and a stand-in for the monitor's grants. */
class LeasedHost {
  losses = 0;
  private granting: NodeJS.Timeout | undefined;

  constructor(
    readonly host: TestHost,
    readonly terms: SlotTerms,
    readonly slot: Slot,
  ) {}

  static async add(watchdogDevice?: string): Promise<LeasedHost> {
    const sharedDir = join(hosts.root, randomUUID());
    mkdirSync(sharedDir);
    const terms = { storage: await identifyFolder(sharedDir), host: randomUUID(), leaseMs: LEASE_MS };
    const slot = new Slot({ sharedDir, ...terms });
    await slot.open();
    const dir = join(hosts.root, `a, b "${'long'.repeat(40)}`, terms.host);
    const leased = new LeasedHost(await hosts.add({ dir, sharedDir, watchdogDevice }), terms, slot);
    await leased.openFencing();
    return leased;
  }

  get fencing() {
    return this.host.fencing!;
  }

  openFencing(): Promise<void> {
    return this.fencing.open({ faultChanged: () => undefined, leaseLost: () => (this.losses += 1) });
  }

  grant(): void {
    const once = () => {
      this.fencing.beat(this.fencing.now(), 200);
      this.fencing.renew({ slot: this.terms, grant: { epoch: 2, untilMs: this.fencing.now() + LEASE_MS } });
    };
    once();
    this.granting = setInterval(once, 200).unref();
  }

  stopGranting(): void {
    clearInterval(this.granting);
  }

  async boot(forwards?: RunSpec['forwards']) {
    const run = blankRun(true, forwards);
    this.grant();
    await this.host.boot(run);
    await until('a pulse', () => this.slot.readPulse());
    return run;
  }

  async restartWith(options: object): Promise<void> {
    this.stopGranting();
    await this.fencing.close();
    Object.assign(this.host.options, options);
    await this.host.restartAgent();
    await this.openFencing();
    this.grant();
  }

  loseStorage(): void {
    renameSync(this.host.options.sharedDir!, `${this.host.options.sharedDir}.away`);
  }

  find(role: 'watchdog' | 'keeper') {
    return new WatchdogFolder(this.host.options.dir).findAlive(role);
  }

  async signal(role: 'watchdog' | 'keeper', signal: NodeJS.Signals): Promise<number> {
    const { pid } = (await this.find(role))!;
    process.kill(pid, signal);
    return pid;
  }
}

const LOST = failed(/^its host lost its lease$/, true);

test.concurrent('either grants or the slot keep a guest alive, and with neither it dies alone', async () => {
  const leased = await LeasedHost.add();
  const { host, slot } = leased;
  const plain = blankRun(false);
  const [run] = await Promise.all([leased.boot(), host.boot(plain)]);
  expectConfined(host.pidOf(run));
  await until('the agent to show in the pulse', async () => (await slot.readPulse())?.agentAlive);

  leased.stopGranting();
  await leased.fencing.close();
  await host.stopAgent();
  await until('the pulse to miss the agent', async () => (await slot.readPulse())?.agentAlive === false);
  await sleep(1.5 * LEASE_MS);
  await host.startAgent();
  await leased.openFencing();
  expect(leased.fencing.fault).toBeNull();
  expect(host.lives(run)).toBe(true);

  leased.grant();
  leased.loseStorage();
  await sleep(1.5 * LEASE_MS);
  expect(await until('a fault', () => leased.fencing.fault)).toMatch(/its slot is not in/);
  expect(host.lives(run)).toBe(true);

  leased.stopGranting();
  expect(await host.endOf(run)).toEqual(LOST);
  expect(leased.losses).toBe(1);
  expect(host.lives(plain)).toBe(true);
  await until('the renewer to leave', async () => !(await leased.find('keeper')));
});

test.concurrent('a mark of an earlier epoch is passed over, and one of its own makes the host surrender', async () => {
  const leased = await LeasedHost.add();
  const { host, slot } = leased;
  await slot.mark(1);
  const run = await leased.boot();
  await sleep(LEASE_MS / 2);
  expect(host.lives(run)).toBe(true);

  await slot.mark(2);
  await until('the surrender', async () => (await slot.readPulse())?.surrendered === 2);
  expect(host.lives(run)).toBe(false);
  leased.stopGranting();
});

test.concurrent('a frozen watchdog dies with its lease, and a run that waited for it never starts', async () => {
  const leased = await LeasedHost.add();
  const { host } = leased;
  const run = await leased.boot();
  await leased.signal('watchdog', 'SIGSTOP');
  const late = blankRun(true);
  host.start(late);
  expect(await host.endOf(late)).toEqual(failed(/lease lapsed while the guest was starting/, false));
  expect(await host.endOf(run)).toEqual(LOST);

  leased.stopGranting();
  expect(host.lives(await leased.boot())).toBe(true);
  leased.stopGranting();
});

test.concurrent('a lease renewer that dies is replaced, and a device is fed, then disarmed', async () => {
  const device = join(hosts.root, 'device');
  writeFileSync(device, '');
  const leased = await LeasedHost.add(device);
  // Under root it keeps a capability, which must not cost it its parent-death signal.
  const run = await leased.boot(IS_ROOT ? [{ protocol: 'tcp', guestPort: 80, hostPort: randomInt(700, 1024) }] : []);
  expectConfined(leased.host.pidOf(run), { lowPorts: IS_ROOT });
  const old = await leased.signal('keeper', 'SIGKILL');
  await until('another renewer', async () => ((await leased.find('keeper'))?.pid ?? old) !== old);
  const { counter } = (await leased.slot.readPulse())!;
  await until('its pulse', async () => ((await leased.slot.readPulse())?.counter ?? 0) > counter);
  expect(new Set(readFileSync(device))).toEqual(new Set([0]));

  leased.stopGranting();
  await leased.signal('watchdog', 'SIGKILL');
  await until('the magic close', () => readFileSync(device, 'latin1').endsWith('V'));
  expect(leased.host.lives(run)).toBe(false);
});

test.concurrent('a host that goes down disarms its device, even if its lease renewer is frozen', async () => {
  const device = join(hosts.root, 'device of a host that goes down');
  writeFileSync(device, '');
  const leased = await LeasedHost.add(device);
  const run = await leased.boot();
  process.kill(leased.host.pidOf(run), 'SIGKILL');
  await leased.host.endOf(run);
  await leased.signal('keeper', 'SIGSTOP');
  const disarming = new WatchdogFolder(leased.host.options.dir).disarm();
  await until('the magic close', () => readFileSync(device, 'latin1').endsWith('V'));
  leased.stopGranting();
  await leased.signal('keeper', 'SIGKILL');
  await disarming;
});

test.concurrent('a new agent gives its device to the watchdog that it finds, and to a new renewer', async () => {
  const [before, after] = ['old device', 'new device'].map((name) => join(hosts.root, name));
  for (const device of [before, after]) writeFileSync(device, '');
  const leased = await LeasedHost.add(before);
  const run = await leased.boot();
  const renewer = (await leased.find('keeper'))!.pid;

  await leased.restartWith({ watchdogDevice: hosts.root });
  await until('the fault', () => leased.fencing.fault?.includes(`cannot open ${hosts.root}`));
  expect(readFileSync(before, 'latin1')).toMatch(/\0V$/);

  await leased.restartWith({ watchdogDevice: after });
  await until('the new device to be fed', () => readFileSync(after).length > 0);
  await until('another renewer', async () => ((await leased.find('keeper'))?.pid ?? renewer) !== renewer);
  const { counter } = (await leased.slot.readPulse())!;
  await until('its pulse', async () => ((await leased.slot.readPulse())?.counter ?? 0) > counter);
  expect([leased.fencing.fault, leased.host.lives(run)]).toEqual([null, true]);

  leased.stopGranting();
  await leased.signal('watchdog', 'SIGKILL');
  await until('the magic close', () => readFileSync(after, 'latin1').endsWith('V'));
});

test.concurrent('with no lease an ha run does not start', async () => {
  const { host } = await LeasedHost.add();
  const run = blankRun(true);
  host.start(run);
  expect(await host.endOf(run)).toEqual(failed(/holds no lease/, false));
});
