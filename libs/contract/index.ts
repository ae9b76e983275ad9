// The HTTP API as plain data and types. The classes that validate are in ./shapes, which is slower to load.
export * from './actions';
export * from './briefs';
export * from './followers';
export * from './iso-time';
export * from './join-token';
export * from './limits';
export * from './live-events';
export * from './moment';
export * from './point';
export * from './problem';
export * from './route';
export * from './routes';
export { MAX_SERIES_ITEMS, MAX_USAGE_STEPS, USAGE_FORMATS } from './routes/usage';
export type * from './shapes/all';
export * from './zone';
