// The fields of an instance, as plain data. It loads no rule and no validator, so the CLI and the dashboard read it too.
export * from './fields';
export * from './image-formats';
export * from './select';
export type * from './traits';
