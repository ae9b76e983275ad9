export * from './bus';
export * from './event-stream';
export * from './nest';
export * from './platform';
export * from './proposer';
export * from './stream-plan';
export * from './subjects';
export * from './wire';
