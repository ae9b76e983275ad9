export * from './audit';
export * from './reader';
export * from './projector';
export * from './labels';
export { discardUsage } from './tables';
