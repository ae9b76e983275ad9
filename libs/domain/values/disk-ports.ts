// Where the disks of a guest sit when they are on SCSI or SATA. Each has a port, such as `sata:3`, in place of a PCI
// address, and their controllers have the addresses.
import type { DiskBus } from '#libs/instance-fields';

type Devices = Readonly<Record<string, string>>;
type PortBus = Exclude<DiskBus, 'virtio'>;

/** `controller` is its name among the devices, and `port` counts from 0 on that one. */
export type DiskPort = Readonly<{ bus: PortBus; controller: string; port: number }>;

export const DISK_PORT_PATTERN = /^(scsi|sata):(\d)$/;

const PORTS_PER_CONTROLLER = { scsi: 256, sata: 6 } as const;

/** Nine disks take two SATA controllers. The chipset's own is left to CDs. */
const CONTROLLER_ADDRESSES: Devices = { 'scsi-0': '00:16.0', 'sata-0': '00:17.0', 'sata-1': '00:18.0' };

function portAt(bus: PortBus, number: number): DiskPort {
  const size = PORTS_PER_CONTROLLER[bus];
  return { bus, controller: `${bus}-${Math.floor(number / size)}`, port: number % size };
}

/** Undefined for a PCI address. */
export function diskPortOf(address: string | undefined): DiskPort | undefined {
  const [, bus, number] = DISK_PORT_PATTERN.exec(address ?? '') ?? [];
  return bus === 'scsi' || bus === 'sata' ? portAt(bus, Number(number)) : undefined;
}

/** The ports of these disks, and the controllers that they need. A disk keeps its port, and a new one takes a free one. */
export function assignPorts(bus: PortBus, disks: readonly string[], kept: Devices): Devices {
  const keptOf = (disk: string): string | undefined => (diskPortOf(kept[disk])?.bus === bus ? kept[disk] : undefined);
  const taken = new Set(disks.map(keptOf));
  const take = (number: number): string => {
    const port = `${bus}:${number}`;
    if (taken.has(port)) return take(number + 1);
    taken.add(port);
    return port;
  };
  const ports = disks.map((disk) => [disk, keptOf(disk) ?? take(0)] as const);
  const needed = new Set(ports.map(([, port]) => diskPortOf(port)?.controller));
  return Object.fromEntries([...ports, ...Object.entries(CONTROLLER_ADDRESSES).filter(([name]) => needed.has(name))]);
}
