// Where a device of hardware version 2 sits. Nothing can be plugged into the root bus of a Q35 machine while it runs, so
// the slots of the extra disks are on a bridge. The seed is there too, for Linux to go on naming it after them.
import type { RunSpec } from '#libs/control';
import { Failure } from '#libs/runtime';

type Hardware = NonNullable<RunSpec['hardware']>;

/** On the root bus, unless it has a `bus`. */
export type Place = Readonly<{ bus?: string; addr: string }>;

const BRIDGE = 'disks';
const FIRST_BRIDGED_SLOT = 0x0c;

/** With a hot-plug controller of its own, Linux would listen to that, while QEMU tells it through ACPI. */
export const BRIDGE_ARGUMENTS = ['-device', `pci-bridge,id=${BRIDGE},chassis_nr=1,shpc=off,addr=1c.0`];

export function placeOf({ devices }: Pick<Hardware, 'devices'>, device: string): Place {
  const addr = devices[device]?.slice('00:'.length);
  if (addr === undefined) throw new Failure(`Its hardware has no address for ${device}.`);
  const isBridged = /^(disk:|seed$)/.test(device) && parseInt(addr, 16) >= FIRST_BRIDGED_SLOT;
  return isBridged ? { bus: BRIDGE, addr } : { addr };
}
