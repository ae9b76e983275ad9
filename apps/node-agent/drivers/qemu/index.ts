export { requireKvm } from '#libs/jail';
export { QEMU } from './hardware/command-line';
export { shutDownGuests } from './offline/power-off';
export { QemuDriver } from './qemu-driver';
