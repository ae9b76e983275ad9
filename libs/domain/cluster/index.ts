export * from './cluster';
export * from './decision';
export * from './etag';
export * from './events';
export * from './former';
export * from './owners';
export * from './record';
export * from './upcast';
