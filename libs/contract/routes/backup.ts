import type { Route } from '../route';

export const backupRoutes = {
  backUp: {
    method: 'GET',
    path: '/v1/admin/backup',
    summary: "Download the log, the blobs and the keys as one tar file. It holds secrets, and no guests' disks",
    response: 'bytes',
  },
} as const satisfies Record<string, Route>;
