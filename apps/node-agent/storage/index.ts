// Disks, images, snapshots and saved memory. A new kind of storage goes in pools/.
export { deviceOptionsOf } from './disk-arguments';
export { bytesOf, type Disks } from './disks';
export { type Backing, DiskFeed } from './feeds/disk-feed';
export { notYetWhole } from './feeds/partial-mark';
export type { FeedHost } from './feeds/worker-link';
export type { Opening, Pass } from './opening';
export { withProgress } from './progress';
export { VARIABLES_NODE } from './uefi-variables';
export { awaitNoClients, DiskInUse, tellsOfLock } from './locks';
export type { DiskPage } from './inventory';
export type { OffersAt } from './offers/offer-server';
export { consoleLogIn, folderOfPool, readKnownPools } from './pools';
export { prepareToCopy } from './jobs/clone';
export { copyBelongings } from './jobs/pairs';
export { snapshotSizes } from './jobs/perform';
export { type LiveGuest, requireNode } from './live-guest';
export { Storage, type StorageOptions } from './storage';
