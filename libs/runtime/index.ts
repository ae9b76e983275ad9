export * from './failure';
export * from './files';
export * from './folder';
export * from './logger';
export * from './patience';
export * from './programs';
export * from './soon';
export * from './version';
