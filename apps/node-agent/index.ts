export { ensureJail, ensureWatchdog, landlockVersion, powerOffGuests, requireKvm } from './drivers/qemu';
export * from './host-agent';
export * from './machine';
export * from './membership';
export * from './simulated';
