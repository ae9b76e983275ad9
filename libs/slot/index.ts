export * from './mount';
export * from './shared-folder';
export * from './slot';
export * from './trial';
