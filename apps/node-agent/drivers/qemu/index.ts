export { QemuDriver, type QemuOptions } from './qemu-driver';
export { powerOffGuests } from './offline/power-off';
export { requireKvm } from './hardware/accelerator';
export { ensureJail, ensureWatchdog } from '../../system/native';
export { landlockVersion } from '../../system/jail';
export { requireSharedFolder } from '../../system/files/shared-folder';
