export * from './filters';
export * from './fleet';
export * from './siblings';
export * from './misfit';
export * from './relocate';
export * from './room';
export * from './room-index';
