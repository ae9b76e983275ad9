export type { CallOptions, ItemOf, ListRoute } from './base';
export * from './client';
export * from './errors';
export * from './event-pages';
export * from './pin';
export * from './upload-files';
