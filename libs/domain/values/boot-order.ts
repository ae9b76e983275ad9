import { type BootDevice, type InstanceSpec, MAX_CDROMS } from '#libs/instance-fields';
import { MAX_NICS } from './nic-places';

/** How many devices of each kind may boot: the root disk, every drive, and every NIC, since any of those may go. */
const BOOTABLE: Readonly<Record<BootDevice, number>> = { disk: 1, cdrom: MAX_CDROMS, network: MAX_NICS };

/** Its place in the order that the firmware is given, from 1. A kind that the order leaves out has none. */
export function bootIndexOf(
  { bootOrder }: Pick<InstanceSpec, 'bootOrder'>,
  kind: BootDevice,
  index = 0,
): number | undefined {
  const place = bootOrder.indexOf(kind);
  if (place < 0 || index >= BOOTABLE[kind]) return undefined;
  return bootOrder.slice(0, place).reduce((sum, earlier) => sum + BOOTABLE[earlier], 1 + index);
}
