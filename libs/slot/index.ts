export * from './shared-folder';
export * from './slot';
