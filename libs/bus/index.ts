export * from './bus';
export * from './nest';
export * from './platform';
export * from './subjects';
export * from './wire';
