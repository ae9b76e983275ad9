import { admins, members, viewers } from '../route';

const ofBackup = { query: 'ProjectQuery', response: 'BackupView' } as const;
const ofPlan = { query: 'ProjectQuery', response: 'BackupPlanView' } as const;
const storeJob = { body: 'EmptyRequest', response: 'JobView' } as const;

export const backupRoutes = {
  createStore: admins.post('/v1/stores', 'Define a store, and wait until its repository is opened or made', {
    body: 'CreateStoreRequest',
    response: 'StoreView',
    status: 201,
  }),
  listStores: viewers.get('/v1/stores', 'List stores', { query: 'PoolListQuery', response: 'StoreList' }),
  getStore: viewers.get('/v1/stores/:ref', 'Show a store', { query: 'PoolQuery', response: 'StoreView' }),
  changeStore: admins.patch('/v1/stores/:ref', "Change a store's options, its login, or where it has been moved to", {
    body: 'ChangeStoreRequest',
    response: 'StoreView',
  }),
  deleteStore: admins.delete('/v1/stores/:ref', 'Forget a store and its key. Its repository is left as it is', {
    query: 'ForceQuery',
    response: 'StoreView',
  }),
  fetchStoreKey: admins.post('/v1/stores/:ref/key', "Get the password of a store's repository. That is logged", {
    body: 'EmptyRequest',
    response: 'StoreKeyView',
  }),
  checkStore: admins.post('/v1/stores/:ref/check', 'Begin to check a store', {
    ...storeJob,
    body: 'CheckStoreRequest',
  }),
  scanStore: admins.post('/v1/stores/:ref/scan', 'Begin to list the backups that its repository holds', storeJob),
  copyStore: admins.post('/v1/stores/:ref/copy', 'Begin to copy its backups to another store', {
    ...storeJob,
    body: 'CopyStoreRequest',
  }),
  pruneStore: admins.post('/v1/stores/:ref/prune', 'Begin to free the space that no backup needs', storeJob),
  repairStore: admins.post('/v1/stores/:ref/repair', 'Begin to take out the damaged data that was found', storeJob),

  createBackup: members.post('/v1/backups', 'Begin a backup', {
    ...ofBackup,
    body: 'CreateBackupRequest',
    status: 201,
  }),
  listBackups: viewers.get('/v1/backups', 'List backups', { query: 'BackupListQuery', response: 'BackupList' }),
  getBackup: viewers.get('/v1/backups/:ref', 'Show a backup, or wait for it to be done', {
    query: 'BackupQuery',
    response: 'BackupView',
  }),
  deleteBackup: members.delete('/v1/backups/:ref', 'Delete a backup for good, or call off one under way', ofBackup),
  verifyBackup: members.post('/v1/backups/:ref/verify', 'Begin to read all of a backup, to see that it is sound', {
    query: 'ProjectQuery',
    body: 'EmptyRequest',
    response: 'JobView',
  }),
  restoreBackup: members.post('/v1/backups/:ref/restore', 'Begin to restore a backup. The answer names the job', {
    query: 'ProjectQuery',
    body: 'RestoreBackupRequest',
    response: ['InstanceView', 'VolumeView'],
    status: 201,
  }),
  getBackupFile: members.get('/v1/backups/:ref/file', 'Download one file from a backup, or a folder as a tar', {
    query: 'BackupFileQuery',
    response: 'bytes',
  }),

  createBackupPlan: members.post('/v1/backup-plans', 'Make a plan for backups', {
    ...ofPlan,
    body: 'CreateBackupPlanRequest',
    status: 201,
  }),
  listBackupPlans: viewers.get('/v1/backup-plans', 'List backup plans', {
    query: 'PastListQuery',
    response: 'BackupPlanList',
  }),
  getBackupPlan: viewers.get('/v1/backup-plans/:ref', 'Show a backup plan', { ...ofPlan, query: 'PastQuery' }),
  changeBackupPlan: members.patch('/v1/backup-plans/:ref', 'Change a backup plan', {
    ...ofPlan,
    body: 'ChangeBackupPlanRequest',
  }),
  deleteBackupPlan: members.delete('/v1/backup-plans/:ref', 'Delete a backup plan. Its backups stay', ofPlan),
  runBackupPlan: members.post('/v1/backup-plans/:ref/run', 'Queue the backups of a plan now', {
    ...ofPlan,
    body: 'EmptyRequest',
  }),
};
