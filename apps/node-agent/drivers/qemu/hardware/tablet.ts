// A pointer that gives positions and not movements, so that a guest's cursor stays under a viewer's.
import type { RunSpec } from '#libs/control';
import { placeOptions } from './pci';

/** Every system has a driver for USB. Linux has one for virtio too, which firmware spends no time on. */
export function tabletArguments({ hardware, os }: RunSpec): string[] {
  if (!hardware?.devices.tablet) return [];
  const place = placeOptions(hardware, 'tablet');
  if (os === 'linux') return ['-device', `virtio-tablet-pci,${place}`];
  return ['-device', `qemu-xhci,id=usb,${place}`, '-device', 'usb-tablet,bus=usb.0,port=1'];
}
