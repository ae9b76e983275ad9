export type { FetchImage } from './image-cache';
export type { UploadBlob } from './capture';
export type { LiveGuest } from './snapshot-store';
export { Storage, type StorageOptions } from './storage';
