// What real QEMU builds, with guests that are no more than a boot sector.
import { statSync } from 'node:fs';
import type { RunSpec } from '#libs/control';
import { diskOf, runOf, type TestHost, TestHosts, until } from '../hosts.testing';
import { bootSectorImage, Move, type Placed, suspend } from '../migration/moves.testing';

const hosts = new TestHosts();
let here: TestHost;

beforeAll(async () => {
  here = await hosts.add();
});
afterAll(() => hosts.remove());

async function boot(id: string, spec: Partial<RunSpec>, code?: number[][]): Promise<Placed> {
  const image = await bootSectorImage(hosts.root, code);
  const data = diskOf(`${id}-data`, { name: 'data', sizeMiB: 1, storage: 'shared' });
  const run = runOf({ image, memoryMiB: 16, disks: [diskOf(id, { image, storage: 'shared' }), data], ...spec });
  await here.boot(run);
  return { host: here, run };
}

const KINDS: Record<number, string> = { 0x100: 'disk', 0x200: 'nic', 0x300: 'display', 0x780: 'agent', 0xff: 'rng' };

type Bus = { devices: { slot: number; class_info: { class: number }; pci_bridge?: Bus }[] };

function devicesOn({ devices }: Bus): string {
  const own = devices.filter(({ slot }) => slot > 0 && slot < 31).sort((a, b) => a.slot - b.slot);
  return own
    .map(({ slot, class_info: info, pci_bridge: bus }) => `${slot}:${bus ? `(${devicesOn(bus)})` : KINDS[info.class]}`)
    .join(' ');
}

async function slotsOf({ host, run }: Placed): Promise<string> {
  const buses = await host.driver.monitor(run.run, 'query-pci', {});
  return devicesOn((buses as Bus[])[0]!);
}

test('version 1 has its NIC after its disks and the seed, and no display', async () => {
  expect(await slotsOf(await boot('old', {}))).toBe('1:agent 2:disk 3:disk 4:disk 5:nic 6:rng');
});

test('a boot, a migration and a resume all build the recorded hardware, with its UUID', async () => {
  const { cpus, machines } = here.driver.hardware;
  const devices = {
    agent: '00:01.0',
    'disk:root': '00:02.0',
    'nic:0': '00:04.0',
    'disk:data': '00:0c.0',
    seed: '00:19.0',
    rng: '00:1a.0',
    display: '00:1b.0',
  };
  const hardware = { version: 2, machine: machines[1]!, cpu: cpus[0], display: 'vga', devices } as const;
  const identity = { uuid: '01234567-89ab-4def-8123-456789abcdef', cloudInitId: 'first' };
  const moved = await Move.whole(await boot('new', { hardware, identity }), await hosts.add());
  const run = await suspend(moved);
  await here.boot(run);

  expect(await slotsOf({ host: here, run })).toBe('1:agent 2:disk 4:nic 26:rng 27:display 28:(12:disk 25:disk)');
  expect(await here.driver.monitor(run.run, 'query-uuid', {})).toEqual({ UUID: identity.uuid });
  const typeOf = (path: string) => here.driver.monitor(run.run, 'qom-get', { path, property: 'type' });
  expect(await typeOf('/machine')).toBe(`${hardware.machine}-machine`);
  expect(await typeOf('/machine/unattached/device[0]')).toBe(`${hardware.cpu}-x86_64-cpu`);
});

test('saved memory reaches QEMU through a pipe, since QEMU 11 takes no plain file', async () => {
  const run = await suspend(await boot('saved', {}));
  await here.boot(run);
  expect(statSync(`${here.folderOf(run)}/input.pipe`).isFIFO()).toBe(true);
});

const SLEEPER = [
  [0xb0, 0x70, 0xe6, 0x70, 0xe4, 0x71], // read a spare byte of the CMOS
  [0x84, 0xc0, 0x75, 0x0d], // if it is set, skip the next three lines
  [0xb0, 0x01, 0xe6, 0x71], // set it
  [0xba, 0x04, 0x06, 0xb8, 0x00, 0x24, 0xef], // ask ACPI for S3
  [0xeb, 0xfe], // jmp $
  [0xba, 0xf8, 0x03, 0xb0, 0x57, 0xee], // print W
  [0xf4, 0xeb, 0xfd], // hlt, for ever
];

test('a guest that goes to S3 sleep is reported as paused, with the reason, and is woken', async () => {
  const { run } = await boot('sleeper', {}, SLEEPER);
  await until('it to wake', async () => (await here.driver.consoleLog('sleeper')).includes('W'));
  await here.reaches(run, 'running');
  expect(here.history).toContainEqual(
    expect.objectContaining({ state: 'paused', reason: expect.stringMatching(/sleep/) }),
  );
});
