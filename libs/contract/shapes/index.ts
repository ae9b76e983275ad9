export * from '../groups/parse-spec';
export { fieldAsWritten } from '../groups/infrakit';
export * from './openapi';
export * from './parse';
export * from '../events';
