export type { CallOptions, ClientOptions, ItemOf, ListRoute } from './base';
export * from './client';
export * from './errors';
export * from './event-pages';
export type { FollowOptions } from './follow';
export * from './pin';
