// Disks, images, snapshots and saved memory. A new kind of storage goes in pools/.
export { diskNodesOf } from './disk-arguments';
export { DiskInUse, tellsOfLock } from './locks';
export type { DiskPage } from './inventory';
export type { OffersAt } from './offers/offer-server';
export { consoleLogIn, folderOfPool, readKnownPools } from './pools';
export type { LiveGuest } from './live-guest';
export { Storage, type StorageOptions } from './storage';
