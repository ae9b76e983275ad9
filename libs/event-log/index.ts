export * from './database';
export * from './event-reader';
export * from './feed';
export * from './log-writer';
export * from './projections/projector';
export * from './projections/queries';
export * from './replica';
