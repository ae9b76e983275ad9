export * from './audit';
export * from './book';
export * from './keeper';
export * from './labels';
export { discardUsage } from './tables';
