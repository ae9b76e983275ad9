export * from './capacity/replay';
export * from './capacity/trace';
export * from './run';
