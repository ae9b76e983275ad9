import { createReadStream, existsSync } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { z } from 'zod';
import { startAccountingSink } from '#apps/accounting-sink';
import { startBackupWorker } from '#apps/backup-worker';
import { startClusterManager } from '#apps/cluster-manager';
import { startGateway } from '#apps/gateway';
import { startHostMonitor } from '#apps/host-monitor';
import { startOrchestrator } from '#apps/orchestrator';
import { startScheduler } from '#apps/scheduler';
import { Platform } from '#libs/bus';
import { Client } from '#libs/client';
import { routes } from '#libs/contract';
import { claimFolder, type Logger, randomKey, readJsonFile, writeFileDurably, writeJsonFile } from '#libs/runtime';
import { watchAgents } from './agent-metrics';
import { hasPostgres, serverLogsIn, startBacking } from './backing';
import { awaitRoom, LEAST_FREE_BYTES, roomToRetry, watchDisk } from './disk-space';
import { checkListening, listeningOf, type ListeningOptions } from './listening';
import { KEY_FILES, layoutOf } from './layout';
import { Lifetime, openLog, type Say } from './lifetime';
import { abandonedHosts, awaitHosts, type LocalHostOptions, startLocalHosts } from './local-hosts';
import { provideStore } from './local-store';
import { rotateLogs } from './log-rotation';
import { requireUnusedFolder } from './lost-log';
import { ensureTinyImage } from './setup';

export type UpOptions = LocalHostOptions & ListeningOptions & Readonly<{ powerOffCommand?: string }>;

const ABANDONED = 'has instances, but is not among those started now. Raise --hosts or --sim-hosts to reach them.';

/** A whole cluster in one process, over a Postgres and a nats-server of its own. */
export async function up(options: UpOptions, say: Say): Promise<void> {
  checkListening(options);
  for (let neededBytes = LEAST_FREE_BYTES; ;) {
    try {
      await Lifetime.run((lifetime) => start(options, neededBytes, lifetime, say));
      break;
    } catch (error) {
      const room = await roomToRetry(options.dir, error);
      if (room === undefined) throw error;
      neededBytes = room;
    }
  }
  say('drover has stopped. Its guests run on unless "drover down" ends them, and "drover up" finds them again.');
}

async function start(
  options: UpOptions,
  neededBytes: number,
  lifetime: Lifetime,
  say: Say,
): Promise<Readonly<{ broken: Promise<Error> }>> {
  const { dir, listen } = options;
  const layout = layoutOf(dir);
  const logger = await openFolder(dir, neededBytes, lifetime, say);
  const tiny = await ensureTinyImage(say);
  const token = await adminTokenIn(layout.adminToken);
  const listening = await listeningOf(options);
  const { name: advertise, tls } = listening;

  const { databaseUrl, nats, natsKeys } = lifetime.keep(await startBacking(dir, logger, listening));
  const platform = lifetime.keep(await Platform.open(databaseUrl, nats, logger));
  if (platform.replica.cluster.position === 0) await requireUnusedFolder(dir);
  const keys = { logins: { keys: natsKeys, url: nats.url }, keys: { dir, names: KEY_FILES } };
  const gateway = { listen, advertise, tls, adminToken: token, blobsDir: layout.blobs, ...keys };
  const { url } = lifetime.keep(await startGateway(platform, gateway));
  await startOtherServices(platform, options, lifetime, say);

  const client = new Client({ url, token, ca: tls?.ca });
  await storeTinyImage(client, tiny, layout.tinyImage);
  const hosts = lifetime.keep(await startLocalHosts(options, client, nats, logger));
  watchAgents(platform.metrics, hosts.agents);
  for (const { name, fencingFault } of await awaitHosts(hosts.names, client, lifetime))
    say(`The host ${name} can take no ha guests: ${fencingFault ?? ''}.`);
  for (const name of await abandonedHosts(hosts.names, client)) say(`The host ${name} ${ABANDONED}`);

  await writeFileDurably(layout.natsCreds, natsKeys.serviceCreds);
  const caFile = tls?.ca && (options.tlsCa ?? layout.caCert);
  const natsLogin = { url: nats.url, credsFile: layout.natsCreds };
  await writeJsonFile(layout.clusterFile, { url, token, caFile, databaseUrl, nats: natsLogin });
  say(`drover is ready at ${url}`);
  return { broken: platform.replica.broken };
}

async function openFolder(dir: string, neededBytes: number, lifetime: Lifetime, say: Say): Promise<Logger> {
  const layout = layoutOf(dir);
  // A folder that is there is taken before the wait, so that `drover down` finds this process.
  if (!existsSync(layout.logs)) await awaitRoom(dir, neededBytes, lifetime, say);
  const claim = await claimFolder(dir);
  lifetime.keep({ stop: () => claim.release() });
  // Its presence says that the cluster is ready, so one from an earlier start must not linger.
  await rm(layout.clusterFile, { force: true });
  if (!hasPostgres(dir)) await requireUnusedFolder(dir);
  await awaitRoom(dir, neededBytes, lifetime, say);
  await mkdir(layout.logs, { recursive: true, mode: 0o700 });
  const logger = await openLog(layout.log);
  lifetime.keep(rotateLogs([layout.log, ...serverLogsIn(dir)], logger));
  lifetime.keep(watchDisk(dir, say));
  return logger;
}

async function startOtherServices(
  platform: Platform,
  { dir, powerOffCommand }: UpOptions,
  lifetime: Lifetime,
  say: Say,
): Promise<void> {
  const sharedDir = layoutOf(dir).shared;
  lifetime.keep(startClusterManager(platform));
  // Hearing a large cluster's hosts for the first time would hold up the manager's start by seconds.
  await platform.findFault();
  lifetime.keep(await startScheduler(platform));
  lifetime.keep(await startOrchestrator(platform));
  lifetime.keep(startAccountingSink(platform));
  await mkdir(sharedDir, { recursive: true, mode: 0o700 });
  lifetime.keep(await startHostMonitor(platform, { sharedDir, powerOffCommand }));
  await provideStore(platform, dir, lifetime.signal, say);
  lifetime.keep(await startBackupWorker(platform, { guestFolders: [layoutOf(dir).hosts, sharedDir] }));
}

async function adminTokenIn(file: string): Promise<string> {
  const kept = await readJsonFile(file, (value) => z.object({ token: z.string().min(16) }).parse(value));
  if (kept) return kept.token;
  const token = randomKey();
  await writeJsonFile(file, { token });
  return token;
}

/** An image that the operator has put in its place is theirs, and stays. */
async function storeTinyImage(client: Client, path: string, record: string): Promise<void> {
  const ours = await readJsonFile(record, (value) => z.object({ path: z.string(), digest: z.string() }).parse(value));
  for await (const { name, digest } of client.all(routes.listImages)) {
    if (name === 'tiny' && (digest !== ours?.digest || path === ours.path)) return;
  }
  const target = { ref: 'tiny', query: { replace: true } };
  const { digest } = await client.upload(routes.uploadImage, target, createReadStream(path));
  // Its kernel reserves nothing for memory that may come, so even its smallest guests can have room to grow.
  const body = { maxMemoryMiB: 16 * 1024, ...(!ours && { shared: true }) };
  await client.call(routes.changeImage, { ref: 'tiny', body });
  await writeJsonFile(record, { path, digest });
}
