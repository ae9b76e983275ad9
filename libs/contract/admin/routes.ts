import { admins } from '../route';

export const adminRoutes = {
  adminStatus: admins.get('/v1/admin/status', 'Show whether the SQL tables, usage and event stream are up to date', {
    response: 'AdminStatusView',
  }),
  diagnosis: admins.get(
    '/v1/admin/diagnosis',
    "Show the faults that a gateway knows of, and Postgres's settings for durability",
    { response: 'DiagnosisView' },
  ),
  getClock: admins.get('/v1/admin/clock', "Compare the log's time with the cluster-manager's clock", {
    response: 'ClockView',
  }),
  acceptClock: admins.post(
    '/v1/admin/clock/accept',
    "Have the log's time follow the cluster-manager's clock, though that has jumped",
    { body: 'EmptyRequest', response: 'ClockView' },
  ),
  rebuild: admins.post('/v1/admin/rebuild', 'Rebuild the SQL tables, usage or event stream from the log', {
    body: 'RebuildRequest',
    response: 'AdminStatusView',
  }),
  verify: admins.post('/v1/admin/verify', 'Check the event log, and everything built from it', {
    body: 'EmptyRequest',
    response: 'VerificationView',
  }),
  backUp: admins.get(
    '/v1/admin/backup',
    "Download the log, the blobs and the keys as one tar file. It holds secrets, and no guests' disks",
    { response: 'bytes' },
  ),
};
