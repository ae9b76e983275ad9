export * from './command';
export * from './jail';
export * from './native';
