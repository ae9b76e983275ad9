import { join } from 'node:path';

/** What `drover up` keeps in its folder, beside the files of Postgres and NATS. */
export const layoutOf = (dir: string) =>
  ({
    clusterFile: join(dir, 'cluster.json'),
    adminToken: join(dir, 'admin.json'),
    tinyImage: join(dir, 'tiny.json'),
    blobs: join(dir, 'blobs'),
    hosts: join(dir, 'hosts'),
    shared: join(dir, 'shared'),
    logs: join(dir, 'logs'),
    log: join(dir, 'logs', 'drover.log'),
  }) as const;
