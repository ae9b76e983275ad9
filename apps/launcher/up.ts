import { createHash, randomBytes } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { z } from 'zod';
import { startClusterManager } from '#apps/cluster-manager';
import { type ListenAddress, startGateway } from '#apps/gateway';
import { startHostMonitor } from '#apps/host-monitor';
import { startScheduler } from '#apps/scheduler';
import { Platform } from '#libs/bus';
import { Client } from '#libs/client';
import { routes } from '#libs/contract';
import { claimFolder, readJsonFile, writeJsonFile } from '#libs/runtime';
import { startBacking } from './backing';
import { layoutOf } from './layout';
import { Lifetime, openLog, type Say } from './lifetime';
import { awaitHosts, type LocalHostOptions, startLocalHosts } from './local-hosts';
import { ensureTinyImage } from './setup';

export type UpOptions = LocalHostOptions & Readonly<{ listen: ListenAddress }>;

/** A whole cluster in one process, over a Postgres and a nats-server of its own. */
export async function up(options: UpOptions, say: Say): Promise<void> {
  const { dir, listen } = options;
  const layout = layoutOf(dir);
  await Lifetime.run(async (lifetime) => {
    const claim = await claimFolder(dir);
    lifetime.keep({ stop: () => claim.release() });
    // Its presence says that the cluster is ready, so one from an earlier start must not linger.
    await rm(layout.clusterFile, { force: true });
    await mkdir(layout.logs, { recursive: true, mode: 0o700 });
    const logger = await openLog(layout.log);
    const tiny = await ensureTinyImage(say);
    const token = await adminTokenIn(layout.adminToken);

    const { databaseUrl, nats, hostNats } = lifetime.keep(await startBacking(dir, logger));
    const platform = lifetime.keep(await Platform.open(databaseUrl, nats, logger));
    const gateway = { listen, adminToken: token, blobsDir: layout.blobs, hostNats };
    const { url } = lifetime.keep(await startGateway(platform, gateway));
    lifetime.keep(startClusterManager(platform));
    lifetime.keep(await startScheduler(platform));
    lifetime.keep(await startHostMonitor(platform));

    const client = new Client({ url, token });
    await storeTinyImage(client, tiny);
    const hosts = lifetime.keep(await startLocalHosts(options, client, hostNats, logger));
    await awaitHosts(hosts.names, client, lifetime);
    await writeJsonFile(layout.clusterFile, { url, token, databaseUrl, nats });
    say(`drover is ready at ${url}`);
    return { broken: platform.replica.broken };
  });
  say('drover has stopped. Its guests run on: "drover up" finds them again, and "drover down" shuts them down.');
}

async function adminTokenIn(file: string): Promise<string> {
  const kept = await readJsonFile(file, (value) => z.object({ token: z.string().min(16) }).parse(value));
  if (kept) return kept.token;
  const token = randomBytes(32).toString('hex');
  await writeJsonFile(file, { token });
  return token;
}

async function storeTinyImage(client: Client, path: string): Promise<void> {
  const hash = createHash('sha256');
  await pipeline(createReadStream(path), hash);
  const digest = `sha256:${hash.digest('hex')}`;
  for await (const image of client.all(routes.listImages)) if (image.name === 'tiny' && image.digest === digest) return;
  await client.upload(routes.uploadImage, { ref: 'tiny' }, createReadStream(path));
}
