export * from './accelerator';
export * from './command';
export * from './jail';
export * from './machine';
export * from './native';
