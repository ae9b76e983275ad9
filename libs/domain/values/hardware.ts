// An instance's virtual hardware, as one value. A boot from cold applies what is wanted then. A migration and a resume
// build what is applied, since a guest's memory fits no other machine.
import type { DiskBus } from '#libs/instance-fields';
import { assignPorts, diskPortOf } from './disk-ports';
import { type InstanceSpec, ROOT_DISK } from './instance-spec';
import type { SystemHardware } from './system-hardware';

/** As a CPU model: the host's own processor, with all its features. */
export const HOST_CPU = 'host';

/** A name that QEMU has for a CPU model or a machine type. It has nothing that could start another option. */
export const MODEL_PATTERN = /^[A-Za-z0-9][\w.-]{0,63}$/;

/**
 * The PCI address of each device, such as `00:04.0`, or the port of a SCSI or SATA disk, such as `sata:0`. The keys are
 * `nic:0`, `disk:root`, `display` and so on.
 */
export type Devices = Readonly<Record<string, string>>;

/**
 * Version 1 is left to the host: it is what 0.1.0 built, and what an agent that offers no hardware builds. Devices get
 * their addresses in order, so `disks` keeps how many it last booted with, once it has been given more.
 */
export type Hardware =
  | Readonly<{ version: 1; disks?: number }>
  | (Readonly<{ version: 2; machine: string; cpu: string; display: 'vga'; devices: Devices }> & SystemHardware);

export const VERSION_1: Hardware = { version: 1 };

export const diskDevice = (name: string): string => `disk:${name}`;
export const nicDevice = (index: number): string => `nic:${index}`;

/** The bus that a machine has its disks on. */
export const diskBusOf = (devices: Devices): DiskBus => diskPortOf(devices[diskDevice(ROOT_DISK)])?.bus ?? 'virtio';

type Parts = Pick<InstanceSpec, 'disks' | 'nics' | 'diskBus'>;

/**
 * The first slot that each kind of device tries. The root disk and the first NIC are where version 1 has them in a guest
 * with one disk, so images made from such guests keep their NIC's name. The seed comes after every disk, so that Linux
 * calls the first extra one vdb.
 */
const FIRST_SLOT = { agent: 1, root: 2, nic: 4, disk: 12, seed: 0x19, rng: 0x1a, display: 0x1b, tablet: 0x1d } as const;

const addressOf = (slot: number): string => `00:${slot.toString(16).padStart(2, '0')}.0`;

/** A device keeps the address that it has, and a new one takes a free slot. */
export function assignAddresses({ disks, nics, diskBus }: Parts, before: Devices): Devices {
  const diskNames = [ROOT_DISK, ...disks.map(({ name }) => name)].map(diskDevice);
  const ports = diskBus === 'virtio' ? {} : assignPorts(diskBus, diskNames, before);
  const kept = { ...Object.fromEntries(Object.entries(before).filter(([, at]) => !diskPortOf(at))), ...ports };
  const firstSlots: (readonly [string, number])[] = [
    ['agent', FIRST_SLOT.agent],
    [diskDevice(ROOT_DISK), FIRST_SLOT.root],
    ...nics.map((_, index) => [nicDevice(index), FIRST_SLOT.nic] as const),
    ...disks.map(({ name }) => [diskDevice(name), FIRST_SLOT.disk] as const),
    ['seed', FIRST_SLOT.seed],
    ['rng', FIRST_SLOT.rng],
    ['display', FIRST_SLOT.display],
    ['tablet', FIRST_SLOT.tablet],
  ];
  const taken = new Set(firstSlots.map(([device]) => kept[device]));
  const take = (slot: number): string => {
    const address = addressOf(slot);
    if (taken.has(address)) return take(slot + 1);
    taken.add(address);
    return address;
  };
  return { ...Object.fromEntries(firstSlots.map(([device, slot]) => [device, kept[device] ?? take(slot)])), ...ports };
}

type Built = Readonly<{ spec: Parts; hardware: Hardware | null }>;

/** Its record, in a form that stays true when disks are added or copied elsewhere. */
export const settledHardware = ({ spec, hardware }: Built): Hardware | null =>
  hardware?.version === 1 ? { version: 1, disks: hardware.disks ?? 1 + spec.disks.length } : hardware;

/** Where the guest last saw its devices. Version 1 had the agent's port, the disks, the seed and the NICs in a row. */
export function addressesSeenBy(instance: Built): Devices {
  const hardware = settledHardware(instance);
  if (hardware?.version !== 1) return hardware?.devices ?? {};
  const disks = [ROOT_DISK, ...instance.spec.disks.map(({ name }) => name)].slice(0, hardware.disks);
  const firstNic = FIRST_SLOT.root + disks.length + 1;
  return Object.fromEntries([
    ...disks.map((name, index) => [diskDevice(name), addressOf(FIRST_SLOT.root + index)] as const),
    ...instance.spec.nics.map((_, index) => [nicDevice(index), addressOf(firstNic + index)] as const),
  ]);
}
