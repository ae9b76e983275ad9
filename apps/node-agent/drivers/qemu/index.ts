export { QemuDriver, type QemuOptions } from './qemu-driver';
export { powerOffGuests } from './power-off';
