export * from './failure';
export * from './files';
export * from './folder';
export * from './logger';
export * from './programs';
export * from './version';
