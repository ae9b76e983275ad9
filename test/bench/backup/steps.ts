import { createReadStream } from 'node:fs';
import type { Client } from '#libs/client';
import {
  type BackupView,
  type CreateBackupRequest,
  instanceActionRoute,
  instanceActions,
  routes,
} from '#libs/contract';
import { Failure, runProgram } from '#libs/runtime';
import { ensureDebianImage, installMissingPackages } from '../../support/debian-image';
import { type BenchCluster, withCluster } from '../cluster';
import { timedMs } from '../disks/jobs';
import { until } from '../until';
import { LONG, resticEnv } from './peers';

export const TINY = { image: 'tiny', memoryMiB: 128 };
export const DEBIAN = { image: 'debian', memoryMiB: 768, diskMiB: 4096 };

/** Thin disks may be promised far more than the pool has. */
export const withRoomyCluster = <T>(work: (cluster: BenchCluster) => Promise<T>): Promise<T> =>
  withCluster(['--hosts', '1', '--isolate-guests'], async (cluster) => {
    await installMissingPackages({ borg: 'borgbackup' });
    await cluster.client.call(routes.changePool, { ref: 'local', body: { overcommit: 100 } });
    return work(cluster);
  });

export async function uploadDebian(client: Client): Promise<string> {
  const image = await ensureDebianImage();
  await client.upload(routes.uploadImage, { ref: 'debian', query: {} }, createReadStream(image));
  return image;
}

export async function jobDone(client: Client, ref: string | null): Promise<void> {
  const { state, reason } = await client.call(routes.getJob, {
    ref: ref ?? '',
    query: { wait: ['done'], timeout: 3600 },
  });
  if (state !== 'done') throw new Failure(`A job is ${state}: ${reason ?? ''}`);
}

export const reaches = (client: Client, ref: string, state: string): Promise<number> =>
  until(`${ref} to be ${state}`, async () => (await client.call(routes.getInstance, { ref })).state === state, 20);

export async function act(client: Client, ref: string, verb: 'start' | 'stop' | 'pause', state: string): Promise<void> {
  await client.call(instanceActionRoute(verb, instanceActions[verb]), { ref, body: {} });
  await reaches(client, ref, state);
}

/** From the request until its host has ended the job. */
export async function backUp(
  client: Client,
  body: CreateBackupRequest,
): Promise<BackupView & Readonly<{ ms: number }>> {
  const startMs = performance.now();
  const { id, job } = await client.call(routes.createBackup, { body });
  await jobDone(client, job);
  const ms = performance.now() - startMs;
  return Object.assign(await client.call(routes.getBackup, { ref: id }), { ms });
}

export const restoreMs = (client: Client, ref: string, name: string): Promise<number> =>
  timedMs(async () => {
    const target = await client.call(routes.restoreBackup, { ref, body: { name } });
    await jobDone(client, 'jobId' in target ? target.jobId : target.job);
  });

/** The time of a wrong backup would mean nothing. */
export async function requireSame(client: Client, backup: BackupView, disk: string, file: string): Promise<void> {
  const { url } = await client.call(routes.getStore, { ref: backup.store });
  const { key } = await client.call(routes.fetchStoreKey, { ref: backup.store, body: {} });
  const script = 'set -o pipefail; restic dump "$1" "$2" | cmp - "$3"';
  const args = ['-c', script, 'compare', backup.snapshot ?? '', `/${disk}.raw`, file];
  await runProgram('bash', args, { ...LONG, env: resticEnv(url ?? '', key) });
}

export const ratio = (a: number, b: number): number => Number((a / b).toFixed(2));
