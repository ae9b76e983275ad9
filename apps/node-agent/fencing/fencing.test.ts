import { randomInt, randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { RunSpec, SlotTerms } from '#libs/control';
import { identifyFolder, Slot } from '#libs/slot';
import { diskOf, failed, runOf, type TestHost, TestHosts, until } from '../drivers/qemu/hosts.testing';
import { expectConfined, IS_ROOT } from '../system/jail.testing';
import { GuardFolder } from './watchdog-folder';

const LEASE_MS = 3000;
const hosts = new TestHosts();
afterAll(() => hosts.remove());

/** It boots nothing, and so costs little. */
const blankRun = (ha: boolean, forwards: RunSpec['forwards'] = []) =>
  runOf({ ha, forwards, disks: [diskOf(randomUUID(), { sizeMiB: 1 })] });

/** A host with a slot, and a stand-in for the monitor's grants. */
class GuardedHost {
  losses = 0;
  private granting: NodeJS.Timeout | undefined;

  constructor(
    readonly host: TestHost,
    readonly terms: SlotTerms,
    readonly slot: Slot,
  ) {}

  static async add(watchdogDevice?: string): Promise<GuardedHost> {
    const sharedDir = join(hosts.root, randomUUID());
    mkdirSync(sharedDir);
    const terms = { storage: await identifyFolder(sharedDir), host: randomUUID(), leaseMs: LEASE_MS };
    const slot = new Slot({ sharedDir, ...terms });
    await slot.open();
    const dir = join(hosts.root, `a, b "${'long'.repeat(40)}`, terms.host);
    const guarded = new GuardedHost(await hosts.add({ dir, sharedDir, watchdogDevice }), terms, slot);
    await guarded.openGuard();
    return guarded;
  }

  get guard() {
    return this.host.driver.guard!;
  }

  openGuard(): Promise<void> {
    return this.guard.open({ faultChanged: () => undefined, leaseLost: () => (this.losses += 1) });
  }

  grant(): void {
    const once = () => {
      this.guard.beat(this.guard.now(), 200);
      this.guard.renew({ slot: this.terms, grant: { epoch: 2, untilMs: this.guard.now() + LEASE_MS } });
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

  loseStorage(): void {
    renameSync(this.host.options.sharedDir!, `${this.host.options.sharedDir}.away`);
  }

  find(role: 'watchdog' | 'keeper') {
    return new GuardFolder(this.host.options.dir).findAlive(role);
  }

  async signal(role: 'watchdog' | 'keeper', signal: NodeJS.Signals): Promise<number> {
    const { pid } = (await this.find(role))!;
    process.kill(pid, signal);
    return pid;
  }
}

const LOST = failed(/^its host lost its lease$/, true);

test.concurrent('either grants or the slot keep a guest alive, and with neither it dies alone', async () => {
  const guarded = await GuardedHost.add();
  const { host, slot } = guarded;
  const plain = blankRun(false);
  const [run] = await Promise.all([guarded.boot(), host.boot(plain)]);
  expectConfined(host.pidOf(run));
  await until('the agent to show in the pulse', async () => (await slot.readPulse())?.agentAlive);

  guarded.stopGranting();
  await guarded.guard.close();
  await host.stopAgent();
  await until('the pulse to miss the agent', async () => (await slot.readPulse())?.agentAlive === false);
  await sleep(1.5 * LEASE_MS);
  await host.startAgent();
  await guarded.openGuard();
  expect(guarded.guard.fault).toBeNull();
  expect(host.lives(run)).toBe(true);

  guarded.grant();
  guarded.loseStorage();
  await sleep(1.5 * LEASE_MS);
  expect(await until('a fault', () => guarded.guard.fault)).toMatch(/its slot is not in/);
  expect(host.lives(run)).toBe(true);

  guarded.stopGranting();
  expect(await host.endOf(run)).toEqual(LOST);
  expect(guarded.losses).toBe(1);
  expect(host.lives(plain)).toBe(true);
  await until('the keeper to leave', async () => !(await guarded.find('keeper')));
});

test.concurrent('a mark of an earlier epoch is passed over, and one of its own makes the host surrender', async () => {
  const guarded = await GuardedHost.add();
  const { host, slot } = guarded;
  await slot.mark(1);
  const run = await guarded.boot();
  await sleep(LEASE_MS / 2);
  expect(host.lives(run)).toBe(true);

  await slot.mark(2);
  await until('the surrender', async () => (await slot.readPulse())?.surrendered === 2);
  expect(host.lives(run)).toBe(false);
  guarded.stopGranting();
});

test.concurrent('a frozen watchdog dies with its lease, and a run that waited for it never starts', async () => {
  const guarded = await GuardedHost.add();
  const { host } = guarded;
  const run = await guarded.boot();
  await guarded.signal('watchdog', 'SIGSTOP');
  const late = blankRun(true);
  host.start(late);
  expect(await host.endOf(late)).toEqual(failed(/lease lapsed while the guest was starting/, false));
  expect(await host.endOf(run)).toEqual(LOST);

  guarded.stopGranting();
  expect(host.lives(await guarded.boot())).toBe(true);
  guarded.stopGranting();
});

test.concurrent('a keeper that dies is replaced, and a device is fed, then disarmed', async () => {
  const device = join(hosts.root, 'device');
  writeFileSync(device, '');
  const guarded = await GuardedHost.add(device);
  // Under root it keeps a capability, which must not cost it its parent-death signal.
  const run = await guarded.boot(IS_ROOT ? [{ protocol: 'tcp', guestPort: 80, hostPort: randomInt(700, 1024) }] : []);
  expectConfined(guarded.host.pidOf(run), { lowPorts: IS_ROOT });
  const old = await guarded.signal('keeper', 'SIGKILL');
  await until('another keeper', async () => ((await guarded.find('keeper'))?.pid ?? old) !== old);
  const { counter } = (await guarded.slot.readPulse())!;
  await until('its pulse', async () => ((await guarded.slot.readPulse())?.counter ?? 0) > counter);
  expect(new Set(readFileSync(device))).toEqual(new Set([0]));

  guarded.stopGranting();
  await guarded.signal('watchdog', 'SIGKILL');
  await until('the magic close', () => readFileSync(device, 'latin1').endsWith('V'));
  expect(guarded.host.lives(run)).toBe(false);
});

test.concurrent('with no lease a guarded run does not start', async () => {
  const { host } = await GuardedHost.add();
  const run = blankRun(true);
  host.start(run);
  expect(await host.endOf(run)).toEqual(failed(/holds no lease/, false));
});
