import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../support/program';
import { api, control, host1, host2, isReady, useCluster } from './support/cluster';
import { Guest } from './support/guest';
import { type Machine, outside, patiently } from './support/machine';

useCluster();

const [shared, local] = [new Guest('shared'), new Guest('local')];
const guests = [shared, local];

const bootsOfGuests = () => Promise.all(guests.map((guest) => guest.answers()));
const processOf = (machine: Machine, unit: string) => machine.sh(`systemctl show --property MainPID --value ${unit}`);

/** The unit gets a new process, and each guest goes on with the boot that it had. */
async function expectRestart(machine: Machine, unit: string, script: string): Promise<void> {
  const [boots, before] = [await bootsOfGuests(), await processOf(machine, unit)];
  await machine.sh(script);
  expect(await processOf(machine, unit)).not.toBe(before);
  for (const guest of guests) await guest.expectJournal(await guest.writesOn());
  expect(await bootsOfGuests()).toEqual(boots);
}

beforeAll(async () => {
  await api.post('/v1/hosts/host2/cordon');
  await shared.create({ ha: true });
  await local.create();
  await api.post('/v1/hosts/host2/uncordon');
  for (const guest of guests) await guest.startJournal();
});

test("a restart of the agent's unit leaves its guests running", () =>
  expectRestart(host1, 'drover-agent', 'systemctl restart drover-agent'));

test("so does a restart of every unit by a pattern, which the guests' unit refuses", () =>
  expectRestart(host1, 'drover-agent', "(systemctl restart 'drover*' 2>&1 || true) | grep 'drover-guests.*refused'"));

test('so does an upgrade of the package, on the control machine and on the host', async () => {
  const deb = (await outside(process.execPath, join(ROOT, 'scripts/deb/main.mjs'), '--revision', '2')).trim();
  await Promise.all([control, host1].map((machine) => machine.copy(deb, 'upgrade.deb'))).finally(() => rmSync(deb));
  await expectRestart(control, 'drover-up', 'apt-get install -y ./upgrade.deb');
  await expectRestart(host1, 'drover-agent', 'apt-get install -y ./upgrade.deb');
});

test('a reboot moves the guest on shared storage, and stops the other cleanly, which then returns', async () => {
  const [[sharedBoot, localBoot], hostBoot] = [await bootsOfGuests(), await host1.bootId()];
  // Until a clean shutdown, this stays in the guest's cache.
  await local.sh('sysctl -qw vm.dirty_writeback_centisecs=0; echo kept >/note');
  await host1.sh('systemd-run --on-active=1 systemctl reboot');
  await shared.shows({ state: 'running', host: host2.name });
  await patiently(async () => expect(await host1.bootId()).not.toBe(hostBoot));
  await isReady(host1);

  expect(await shared.answers()).toBe(sharedBoot);
  await shared.expectJournal(await shared.writesOn());
  expect(await local.answers()).not.toBe(localBoot);
  expect(await local.sh('cat /note')).toBe('kept');
  for (const { name } of guests) expect(await api.history(name)).not.toContain('failed');
});

test('logs reach the journal', async () => {
  expect(await control.sh('journalctl --unit drover-up')).toContain('https://10.0.0.1:7470');
  expect(await host1.sh('journalctl --boot --unit drover-agent')).toMatch(/is ready/);
  expect(await host1.sh('journalctl --boot -1 --unit drover-guests')).toMatch(/1 guest was shut down/);
});
