export * from './failure';
export * from './files';
export * from './logger';
export * from './programs';
export * from './version';
