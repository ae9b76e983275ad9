// Where a device of hardware version 2 sits. Nothing can be plugged into the root bus of a Q35 machine while it runs, so
// the slots of the NICs and the extra disks are on a bridge. The seed is there too, for Linux to go on naming it after
// the disks.
import type { RunSpec } from '#libs/control';
import { diskPortOf } from '#libs/domain';
import { Failure } from '#libs/runtime';

type Hardware = NonNullable<RunSpec['hardware']>;

/** The options that put a device there. It is on the root bus, unless it has a `bus`. */
export type Place = Readonly<{ bus?: string; addr?: string; 'scsi-id'?: number; lun?: number }>;

const BRIDGE = 'disks';
const FIRST_BRIDGED_SLOT = 0x0c;

/** With a hot-plug controller of its own, Linux would listen to that, while QEMU tells it through ACPI. */
export const BRIDGE_ARGUMENTS = ['-device', `pci-bridge,id=${BRIDGE},chassis_nr=1,shpc=off,addr=1c.0`];

export function placeOf({ devices }: Pick<Hardware, 'devices'>, device: string): Place {
  const disk = diskPortOf(devices[device]);
  if (disk?.bus === 'sata') return { bus: `${disk.controller}.${disk.port}` };
  if (disk) return { bus: `${disk.controller}.0`, 'scsi-id': disk.port, lun: 0 };
  const addr = devices[device]?.slice('00:'.length);
  if (addr === undefined) throw new Failure(`Its hardware has no address for ${device}.`);
  const isBridged =
    devices[device]?.startsWith('01:') || (/^(disk:|seed$)/.test(device) && parseInt(addr, 16) >= FIRST_BRIDGED_SLOT);
  return isBridged ? { bus: BRIDGE, addr } : { addr };
}

/** The same, to follow a device's other options on the command line. */
export const placeOptions = (hardware: Pick<Hardware, 'devices'>, device: string): string =>
  Object.entries(placeOf(hardware, device))
    .map(([option, value]) => `${option}=${value}`)
    .join(',');
