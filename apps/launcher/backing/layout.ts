import { mkdir } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { markOf } from './leftovers';

export const SERVERS = ['postgres', 'nats'] as const;
export type ServerId = (typeof SERVERS)[number];

type Paths = Readonly<{ folder: string; accessFile: string; logFile: string }>;

/** Where a server lives in the cluster's folder, and the mark of its processes. */
export type Home = Paths & Readonly<{ mark: string }>;

export const pathsOf = (dir: string, server: ServerId): Paths => ({
  folder: resolve(dir, server),
  accessFile: resolve(dir, `${server}.json`),
  logFile: resolve(dir, 'logs', `${server}.log`),
});

export async function makeHome(dir: string, server: ServerId): Promise<Home> {
  const paths = pathsOf(dir, server);
  await mkdir(paths.folder, { recursive: true, mode: 0o700 });
  await mkdir(dirname(paths.logFile), { recursive: true, mode: 0o700 });
  return { ...paths, mark: await markOf(paths.folder) };
}
