import type { RunSpec } from '#libs/control';
import { diskPortOf } from '#libs/domain';
import { placeOptions } from './pci';

const DRIVERS = { scsi: 'virtio-scsi-pci', sata: 'ich9-ahci' } as const;

/** The controllers of its SCSI or SATA disks, which must come before those. */
export function diskControllerArguments({ hardware }: RunSpec): string[] {
  if (!hardware) return [];
  const ports = Object.values(hardware.devices).flatMap((address) => diskPortOf(address) ?? []);
  const controllers = new Map(ports.map(({ controller, bus }) => [controller, DRIVERS[bus]]));
  return [...controllers].flatMap(([id, driver]) => ['-device', `${driver},id=${id},${placeOptions(hardware, id)}`]);
}
