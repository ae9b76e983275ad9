export * from './certificates';
export * from './metrics';
export * from './process';
export * from './server';
export type { Counter, Histogram } from 'prom-client';
