export { DamagedData } from '#libs/restic';
export { Engine } from './engine';
export type { DiskToBackUp, Label, Session, SnapshotInfo, Store, StoreAccess, Watch } from './types';
