// How things are written for people, and read from them. The command line and the dashboard share it.
export * from './advice';
export * from './backups';
export * from './conditions';
export * from './event-details';
export * from './group-plan';
export * from './imports';
export * from './instance-parts';
export * from './pending-changes';
export * from './phrases';
export * from './readings';
export * from './storage';
export * from './terminal-codes';
