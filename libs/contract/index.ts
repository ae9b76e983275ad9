// The HTTP API as plain data and types. The classes that validate are in ./shapes, which is slower to load.
export * from './actions';
export * from './admin/followers';
export * from './events/live';
export * from './history/position-or-time';
export * from './hosts/join-token';
export * from './instances/as-requested';
export * from './instances/inventory-rows';
export * from './limits';
export * from './problem';
export * from './route';
export * from './routes';
export type * from './shapes/all';
export * from './time/iso-time';
export * from './time/parse';
export * from './time/zone';
export * from './usage/limits';
export * from './volumes/states';
export type { ReasonData } from '#libs/domain';
