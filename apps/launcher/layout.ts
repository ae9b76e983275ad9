import { join } from 'node:path';

/** The files of `drover up` that a backup holds: those without which hosts and clients could not come back. */
export const KEY_FILES: readonly string[] = ['admin.json', 'nats.json', 'nats-keys.json', 'ca.pem', 'ca.key'];

/** Whether `drover up` gives its own hosts such names. */
export const isLocalHost = (name: string): boolean => /^(local|sim)-\d+$/.test(name);

/** What `drover up` keeps in its folder, beside the files of Postgres and NATS. */
export const layoutOf = (dir: string) =>
  ({
    clusterFile: join(dir, 'cluster.json'),
    adminToken: join(dir, 'admin.json'),
    natsCreds: join(dir, 'nats.creds'),
    caCert: join(dir, 'ca.pem'),
    caKey: join(dir, 'ca.key'),
    tinyImage: join(dir, 'tiny.json'),
    blobs: join(dir, 'blobs'),
    store: join(dir, 'backups'),
    storeRecord: join(dir, 'store.json'),
    hosts: join(dir, 'hosts'),
    shared: join(dir, 'shared'),
    logs: join(dir, 'logs'),
    log: join(dir, 'logs', 'drover.log'),
  }) as const;
