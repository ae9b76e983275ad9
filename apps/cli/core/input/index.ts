// Not `document`, whose YAML library would slow every command's start.
export * from './action-flags';
export * from './changes';
export * from './confirm';
export * from './files';
export * from './inputs';
