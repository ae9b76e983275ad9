// Disks, images, snapshots and saved memory. A new kind of storage goes in pools/.
export { diskNodesOf } from './disk-arguments';
export { DiskInUse, tellsOfLock } from './locks';
export { consoleLogIn } from './pools';
export type { LiveGuest } from './live-guest';
export { Storage, type StorageOptions } from './storage';
