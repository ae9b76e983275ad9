export * from './cut';
export * from './examine';
export { BACKUP_FORMAT, BadBackup, type Manifest } from './format';
export * from './in-store';
export * from './write';
