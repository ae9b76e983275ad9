export * from './cluster';
export * from './common';
export * from './event';
export * from './host';
export * from './image';
export * from './instance';
export * from './instance-parts';
export * from './network';
