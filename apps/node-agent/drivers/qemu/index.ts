export { QemuDriver, type QemuOptions } from './qemu-driver';
export { powerOffGuests } from './power-off';
export { ensureWatchdog } from './fencing';
