export { ensureJail, ensureWatchdog, landlockVersion, powerOffGuests, requireKvm } from './drivers/qemu';
export * from './cluster/host-agent';
export * from './qemu-host';
export * from './cluster/membership';
export * from './simulated-host';
