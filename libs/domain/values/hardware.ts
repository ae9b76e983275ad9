// An instance's virtual hardware, as one value. A boot from cold applies what is wanted then. A migration and a resume
// build what is applied, since a guest's memory fits no other machine.
import type { DiskBus } from '#libs/instance-fields';
import { assignPorts, diskPortOf } from './disk-ports';
import type { Growth } from './growth';
import { type InstanceSpec, ROOT_DISK } from './instance-spec';
import type { NicPlace } from './nic-places';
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

/** The parts that change while it runs. Without `nics`, each has the place that follows from their order. */
type Changeable = Readonly<{ devices: Devices; nics?: readonly NicPlace[]; growth?: Growth }>;

export type HardwareEdit = Partial<Changeable>;

export type RecordedHardware = Readonly<{ version: 2; machine: string; cpu: string; display: 'vga' }> &
  Changeable &
  SystemHardware;

/**
 * Version 1 is left to the host: it is what 0.1.0 built, and what an agent that offers no hardware builds. Devices get
 * their addresses in order, so `disks` and `nics` keep what it last booted with, once it has been given others.
 */
export type Hardware = Readonly<{ version: 1; disks?: number; nics?: readonly NicPlace[] }> | RecordedHardware;

export const editHardware = (hardware: Hardware | null, edit: HardwareEdit): Hardware | null =>
  hardware?.version === 2 ? { ...hardware, ...edit } : hardware;

export const VERSION_1: Hardware = { version: 1 };

export const diskDevice = (name: string): string => `disk:${name}`;
export const nicDevice = (number: number): string => `nic:${number}`;

/** The bus that a machine has its disks on. */
export const diskBusOf = (devices: Devices): DiskBus => diskPortOf(devices[diskDevice(ROOT_DISK)])?.bus ?? 'virtio';

type Parts = Pick<InstanceSpec, 'disks' | 'nics' | 'diskBus'>;

/**
 * The first slot that each kind of device tries. The root disk is where version 1 has it. The seed comes after every
 * disk, so that Linux calls the first extra one vdb.
 */
const FIRST_SLOT = { agent: 1, root: 2, nic: 4, disk: 12, seed: 0x19, rng: 0x1a, display: 0x1b, tablet: 0x1d } as const;

const addressOf = (slot: number, bus = '00'): string => `${bus}:${slot.toString(16).padStart(2, '0')}.0`;

/** Nothing can be plugged into the root bus, or taken out, while a guest runs. So a new NIC goes behind the bridge. */
const nicAddressOf = (number: number): string => addressOf(FIRST_SLOT.nic + number, '01');

export const isOnRootBus = (nicAddress: string | undefined): boolean => nicAddress?.startsWith('00:') === true;

/** A device keeps the address that it has, and a new one takes a free slot. */
export function assignAddresses(
  { disks, nics, diskBus }: Parts,
  before: Devices,
  places?: readonly NicPlace[],
): Devices {
  const numbers = places?.map(({ number }) => number) ?? nics.map((_, index) => index);
  const diskNames = [ROOT_DISK, ...disks.map(({ name }) => name)].map(diskDevice);
  const ports = diskBus === 'virtio' ? {} : assignPorts(diskBus, diskNames, before);
  const kept: Devices = {
    ...Object.fromEntries(numbers.map((number) => [nicDevice(number), nicAddressOf(number)])),
    ...Object.fromEntries(Object.entries(before).filter(([, at]) => !diskPortOf(at))),
    ...ports,
  };
  const firstSlots: (readonly [string, number])[] = [
    ['agent', FIRST_SLOT.agent],
    [diskDevice(ROOT_DISK), FIRST_SLOT.root],
    ...numbers.map((number) => [nicDevice(number), FIRST_SLOT.nic] as const),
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
  hardware?.version === 1 ? { ...hardware, disks: hardware.disks ?? 1 + spec.disks.length } : hardware;

/** Where the guest last saw its devices. Version 1 had the agent's port, the disks, the seed and the NICs in a row. */
export function addressesSeenBy(instance: Built): Devices {
  const hardware = settledHardware(instance);
  if (hardware?.version !== 1) return hardware?.devices ?? {};
  const disks = [ROOT_DISK, ...instance.spec.disks.map(({ name }) => name)].slice(0, hardware.disks);
  const firstNic = FIRST_SLOT.root + disks.length + 1;
  return Object.fromEntries([
    ...disks.map((name, index) => [diskDevice(name), addressOf(FIRST_SLOT.root + index)] as const),
    ...(hardware.nics ?? instance.spec.nics).map(
      (_, index) => [nicDevice(index), addressOf(firstNic + index)] as const,
    ),
  ]);
}

/** Where a guest of version 1 with one disk has its NIC. */
export const NIC_OF_VERSION_1: Devices = { [nicDevice(0)]: addressOf(FIRST_SLOT.nic) };

export const hasNicOnRootBus = (instance: Built): boolean => isOnRootBus(addressesSeenBy(instance)[nicDevice(0)]);
