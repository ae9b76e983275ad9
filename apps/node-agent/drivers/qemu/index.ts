export { QemuDriver, type QemuOptions } from './qemu-driver';
export { powerOffGuests } from './power-off';
export { requireKvm } from './accelerator';
export { ensureJail, ensureWatchdog } from './native';
export { landlockVersion } from './jail';
export { requireSharedFolder } from './shared-folder';
