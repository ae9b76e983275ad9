export * from './authority';
export * from './permissions';
export * from './server-config';
