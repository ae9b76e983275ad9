export * from './openapi';
export * from './parse';
