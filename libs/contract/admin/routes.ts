import type { Route } from '../route';

export const adminRoutes = {
  adminStatus: {
    method: 'GET',
    path: '/v1/admin/status',
    summary: 'Show whether the SQL tables, usage and event stream are up to date',
    response: 'AdminStatusView',
  },
  diagnosis: {
    method: 'GET',
    path: '/v1/admin/diagnosis',
    summary: "Show the faults that a gateway knows of, and Postgres's settings for durability",
    response: 'DiagnosisView',
  },
  getClock: {
    method: 'GET',
    path: '/v1/admin/clock',
    summary: "Compare the log's time with the cluster-manager's clock",
    response: 'ClockView',
  },
  acceptClock: {
    method: 'POST',
    path: '/v1/admin/clock/accept',
    summary: "Have the log's time follow the cluster-manager's clock, though that has jumped",
    body: 'EmptyRequest',
    response: 'ClockView',
  },
  rebuild: {
    method: 'POST',
    path: '/v1/admin/rebuild',
    summary: 'Rebuild the SQL tables, usage or event stream from the log',
    body: 'RebuildRequest',
    response: 'AdminStatusView',
  },
  verify: {
    method: 'POST',
    path: '/v1/admin/verify',
    summary: 'Check the event log, and everything built from it',
    body: 'EmptyRequest',
    response: 'VerificationView',
  },
  backUp: {
    method: 'GET',
    path: '/v1/admin/backup',
    summary: "Download the log, the blobs and the keys as one tar file. It holds secrets, and no guests' disks",
    response: 'bytes',
  },
} as const satisfies Record<string, Route>;
