export * from './cluster/host-agent';
export * from './cluster/membership';
export { requireKvm } from './drivers/qemu';
export { addressToward, type HostSize, machineSize } from './machine';
export { landlockVersion } from './system/jail';
export { ensureHelper, needsCompiler } from './system/native';
export { powerOffGuests, type QemuHostOptions, startQemuHost, startSimulatedHost } from './wiring';
