export * from './client';
export * from './errors';
export type { FollowOptions } from './follow';
export * from './pin';
