export * from './group-spec';
export { fieldAsWritten } from './infrakit';
export * from './openapi';
export * from './parse';
export * from './cloud-event';
