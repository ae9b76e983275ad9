export type { FetchImage } from './images/image-cache';
export type { UploadBlob } from './images/capture';
export type { LiveGuest } from './snapshots/snapshot-store';
export { Storage, type StorageOptions } from './storage';
