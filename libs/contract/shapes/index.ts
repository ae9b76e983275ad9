// The classes of the API, and their validation. This loads class-validator and Nest, so clients import only its types.
export * from '../groups/parse-spec';
export { fieldAsWritten } from '../groups/infrakit';
export * from './parse';
export * as shapes from './all';
export { fieldsOf } from './field';
