export * from './audit';
export * from './queries';
export * from './projector';
export * from './labels';
export { discardUsage } from './tables';
