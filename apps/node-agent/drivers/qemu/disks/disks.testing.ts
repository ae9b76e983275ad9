// Guests that are no more than a boot sector. The monitor reads and writes their disks, and lets go of one, in their stead.
import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import type { DiskSpec, JobOrder, RunSpec } from '#libs/control';
import { assignPorts } from '#libs/domain/values/disk-ports';
import type { DiskBus } from '#libs/instance-fields';
import type { JobResult } from '../../driver';
import { diskOf, runOf, type TestHost, until } from '../hosts.testing';
import type { Placed } from '../migration/moves.testing';
import { Monitor } from '../monitor';
import { type DiskDevice, diskDevices } from './block-graph';

const DEVICES = {
  ...{ agent: '00:01.0', 'disk:root': '00:02.0', 'nic:0': '00:04.0' },
  ...{ seed: '00:19.0', rng: '00:1a.0', display: '00:1b.0' },
};

/** Each disk's slot follows from the last letter of its name: `data-a` has the first. */
const slotOf = (name: string): number => 0x0c + name.charCodeAt(name.length - 1) - 'a'.charCodeAt(0);

const virtioDevicesFor = (disks: readonly DiskSpec[]): Record<string, string> => ({
  ...DEVICES,
  ...Object.fromEntries(
    disks.slice(1).map(({ name }) => [`disk:${name}`, `00:${slotOf(name).toString(16).padStart(2, '0')}.0`]),
  ),
});

export function devicesFor(disks: readonly DiskSpec[], bus: DiskBus = 'virtio', kept = {}): Record<string, string> {
  const names = disks.map(({ name }) => `disk:${name}`);
  return bus === 'virtio' ? virtioDevicesFor(disks) : { ...DEVICES, ...assignPorts(bus, names, kept) };
}

function devicesAfter(guest: Placed, change: (disks: DiskSpec[]) => DiskSpec[]): Record<string, string> {
  const { disks, diskBus, hardware } = current(guest).run.spec;
  return devicesFor(change(disks), diskBus, hardware?.devices);
}

export const newDisk = (name: string, disk: Partial<DiskSpec> = {}): DiskSpec =>
  diskOf(randomUUID(), { name, sizeMiB: 8, namespace: 'project', ...disk });

export function runWith(host: TestHost, disks: DiskSpec[], spec: Partial<RunSpec> = {}): Placed {
  const { cpus, machines } = host.driver.hardware;
  const cpu = cpus.find((name) => name === 'qemu64-v1') ?? cpus[0];
  const hardware = {
    version: 2,
    machine: machines[0],
    cpu,
    display: 'vga',
    devices: devicesFor(disks, spec.diskBus),
  } as const;
  return { host, run: runOf({ memoryMiB: 16, image: disks[0]!.image, disks, hardware, ...spec }) };
}

export async function bootWith(...args: Parameters<typeof runWith>): Promise<Placed> {
  const guest = runWith(...args);
  await guest.host.boot(guest.run);
  return guest;
}

export const jobOf = (
  { run }: Placed,
  kind: JobOrder['kind'],
  disks: DiskSpec[],
  more: Partial<JobOrder> = {},
): JobOrder => ({
  ...{ job: randomUUID(), instance: run.instance, kind, tag: null, disks, cancel: false },
  ...more,
});

export const perform = ({ host }: Placed, job: JobOrder, signal = new AbortController().signal): Promise<JobResult> =>
  host.driver.runJob(job, signal);

/** The guest as its host has it on record now. */
export const current = ({ host, run }: Placed): Placed => ({ host, run: { ...run, spec: host.recordOf(run).spec } });

export const attachJob = (guest: Placed, disk: DiskSpec): JobOrder =>
  jobOf(guest, 'attach', [disk], { devices: devicesAfter(guest, (disks) => [...disks, disk]) });

export const detachJob = (guest: Placed, disk: DiskSpec): JobOrder =>
  jobOf(guest, 'detach', [disk], {
    devices: devicesAfter(guest, (disks) => disks.filter(({ id }) => id !== disk.id)),
  });

export const qmp = ({ host, run }: Placed, execute: string, args: Record<string, unknown> = {}): Promise<unknown> =>
  host.driver.monitor(run.run, execute, args);

const human = async (guest: Placed, line: string): Promise<string> =>
  String(await qmp(guest, 'human-monitor-command', { 'command-line': line }));

export const devicesOf = (guest: Placed): Promise<Map<string, DiskDevice>> =>
  diskDevices({ qmp: (execute, args) => qmp(guest, execute, args) });

export const diskNamesOf = async (guest: Placed): Promise<string[]> => [...(await devicesOf(guest)).keys()].sort();

export const nodeCountOf = async (guest: Placed): Promise<number> =>
  ((await qmp(guest, 'query-named-block-nodes', { flat: true })) as unknown[]).length;

export async function io(guest: Placed, name: string, command: string): Promise<void> {
  const { path } = (await devicesOf(guest)).get(name)!;
  const holder = guest.run.spec.diskBus === 'virtio' ? `${path}/virtio-backend` : path;
  expect(await human(guest, `qemu-io -d ${holder} "${command}"`)).toBe('');
}

/** Fills one block of 64 KiB with a byte, and syncs it. */
export const write = (guest: Placed, name: string, block: number, byte: number): Promise<void> =>
  io(guest, name, `write -q -f -P ${byte} ${block * 64}k 64k`);

/** The first byte of each of the first blocks. qemu-io prints to QEMU's own output. */
export async function read(guest: Placed, name: string, blocks: number): Promise<number[]> {
  const log = `${guest.host.folderOf(guest.run)}/qemu.log`;
  const before = readFileSync(log, 'utf8').length;
  for (let block = 0; block < blocks; block++) await io(guest, name, `read -v ${block * 64}k 1`);
  return until('what was read', () => {
    const lines = [
      ...readFileSync(log, 'utf8')
        .slice(before)
        .matchAll(/^[\da-f]{8}: {2}([\da-f]{2})/gm),
    ];
    return lines.length === blocks ? lines.map(([, byte]) => parseInt(byte!, 16)) : undefined;
  });
}

/** Writes to the registers of ACPI's hot-plug controller, as a guest's system does: select the bridge, then eject. */
export async function letGo(guest: Placed, name: string): Promise<void> {
  await human(guest, 'o /w 0xcd0 0');
  await human(guest, `o /w 0xcc8 ${1 << slotOf(name)}`);
}

export const wasAskedFor = (guest: Placed, name: string): Promise<boolean> =>
  until('the request to let go', async () => {
    await human(guest, 'o /w 0xcd0 0');
    return (Number((await human(guest, 'i /w 0xcc4')).split('=')[1]) & (1 << slotOf(name))) !== 0;
  });

export async function detachWillingly(guest: Placed, disk: DiskSpec): Promise<void> {
  const detaching = perform(guest, detachJob(guest, disk));
  await Promise.race([detaching, wasAskedFor(guest, disk.name)]);
  await letGo(guest, disk.name);
  await detaching;
}

export function filesOpenIn({ host, run }: Placed): string {
  const folder = `/proc/${host.pidOf(run)}/fd`;
  const linkOf = (name: string): string => (existsSync(`${folder}/${name}`) ? readlinkSync(`${folder}/${name}`) : '');
  return readdirSync(folder).map(linkOf).join('\n');
}

export async function steerTo({ host, run }: Placed, want: 'running' | 'paused'): Promise<void> {
  const status = host.statuses.get(run.run);
  host.steer(run, { want, clients: status && 'clients' in status ? status.clients : undefined });
  await host.reaches(run, want);
}

/** The guest is paused for it, or else a guest agent would be awaited. */
export async function snapshot(guest: Placed, disks: DiskSpec[], tag: string): Promise<void> {
  await steerTo(guest, 'paused');
  await perform(guest, jobOf(guest, 'snapshot', disks, { tag }));
  await steerTo(guest, 'running');
}

/** Calls `act` once, when QEMU has answered this command and before the agent hears of it. */
export function after(command: string, act: () => unknown): void {
  const { call } = Monitor.prototype;
  const spy = jest.spyOn(Monitor.prototype, 'call').mockImplementation(async function (this: Monitor, ...args) {
    const answer = await call.apply(this, args);
    if (args[0] !== command) return answer;
    spy.mockRestore();
    await act();
    return answer;
  });
}

/** The agent gets no further with the job than this command, and a new one takes over. */
export async function dieAfter(command: string, guest: Placed, job: JobOrder): Promise<void> {
  await new Promise<void>((resolve, reject) => {
    after(command, () => {
      resolve();
      return new Promise(() => undefined);
    });
    perform(guest, job).then(() => reject(new Error(`The job ended without ${command}`)), reject);
  });
  await guest.host.restartAgent();
}

/** The same disk under a new id, as a migration's target has it. */
export const copyIn = (storage: string, disk: DiskSpec): DiskSpec => ({
  ...disk,
  id: randomUUID(),
  storage,
  copyOf: disk,
});

export function moveJob(guest: Placed, name: string, storage: string): JobOrder {
  const disk = { ...current(guest).run.spec.disks.find((each) => each.name === name)!, exists: true };
  return jobOf(guest, 'move', [disk], { targets: [{ ...disk, id: randomUUID(), storage, exists: false }] });
}

/** Boots a new guest from these disks, as they are. */
export const bootFrom = ({ host, run }: Placed, disks: readonly DiskSpec[]): Promise<Placed> =>
  bootWith(
    host,
    disks.map((disk) => ({ ...disk, exists: true })),
    { firmware: run.spec.firmware, diskBus: run.spec.diskBus },
  );

export async function kill({ host, run }: Placed): Promise<void> {
  host.steer(run, { want: 'gone' });
  await host.endOf(run);
}
