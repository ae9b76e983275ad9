// A cluster-manager begins a new cluster on an empty log. Where there has been one, the log was lost instead, and a new
// cluster would disown its guests and empty its stream.
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { EventStream, type Platform } from '#libs/bus';
import { Failure } from '#libs/runtime';
import { layoutOf } from './layout';
import type { Environment } from './variables';

/** For a folder of `drover up` that has no log. Its hosts and blobs come only after the log has begun. */
export async function requireUnusedFolder(dir: string): Promise<void> {
  const { hosts, blobs } = layoutOf(dir);
  const contents = await Promise.all([hosts, blobs].map((folder) => readdir(folder).catch(() => [])));
  if (contents.flat().length === 0) return;
  throw new Failure(
    `${dir} has had a cluster, but its log in postgres/ is gone or empty. Nothing was started, and its guests run on. ` +
      `Put postgres/ back, or run "drover admin restore FILE --dir ${dir}" with a backup. ` +
      'For a new cluster, choose another folder with --dir.',
  );
}

/** For `drover serve`, where the blobs and the stream of events may outlive the database. */
export async function requireLogOrNoPast(platform: Platform, env: Environment): Promise<void> {
  const { replica } = platform;
  if (replica.cluster.position > 0) return;
  const traces = await Promise.all([ownerOfBlobs(env), ownerOfStream(platform).catch(() => undefined)]);
  const former = traces.find((id) => id !== undefined && id !== env.DROVER_REPLACE_CLUSTER);
  // Another manager may just have begun the log, and left those traces.
  await replica.catchUp();
  if (former === undefined || replica.cluster.position > 0) return;
  throw new Failure(
    `The database has no log, but ${former === traces[0] ? 'DROVER_DIR has the blobs' : 'NATS has the events'} of the cluster ${former}. ` +
      'Check DROVER_DATABASE_URL, or run "drover admin restore FILE" with a backup. ' +
      `To give that cluster up and begin a new one, set DROVER_REPLACE_CLUSTER=${former}.`,
  );
}

async function ownerOfBlobs({ DROVER_DIR: dir }: Environment): Promise<string | undefined> {
  if (!dir) return undefined;
  return (await readFile(join(layoutOf(dir).blobs, '.cluster'), 'utf8').catch(() => undefined))?.trim();
}

async function ownerOfStream(platform: Platform): Promise<string | undefined> {
  const stream = await EventStream.connect(platform);
  return (await stream.inspect().finally(() => stream.close()))?.last?.cluster;
}
