export { DamagedData } from '#libs/restic';
export { Engine } from './engine';
export type { DiskToBackUp, Label, Saved, Session, SnapshotInfo, Store, StoreAccess, Watch } from './types';
