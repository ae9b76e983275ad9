export * from './failure';
export * from './files';
export * from './logger';
export * from './version';
