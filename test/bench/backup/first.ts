// The first backup of a Debian disk into an empty repository, and its restore. Each tool takes its turn in each round.
import { join } from 'node:path';
import { routes } from '#libs/contract';
import { runProgram } from '#libs/runtime';
import type { BenchCluster } from '../cluster';
import { timedMs } from '../disks/jobs';
import { median, seconds } from '../report';
import { freshFolder, LONG, mebibytesIn, type Peer, PEERS, versions } from './peers';
import { act, backUp, DEBIAN, ratio, reaches, restoreMs, uploadDebian, withRoomyCluster } from './steps';

const ROUNDS = 3;

type Turn = Readonly<{ backupMs: number; restoreMs: number; storeMiB: number }>;

async function turnOfPeer(peer: Peer, scratch: string, disk: string): Promise<Turn> {
  const folder = await freshFolder(scratch, peer.name);
  const [repository, target] = [join(folder, 'repository'), await freshFolder(folder, 'restored')];
  await peer.init(repository);
  const backupMs = await timedMs(() => peer.backUp(repository, disk));
  // drover's restore ends once the disk is safe.
  const flush = (): Promise<string> => runProgram('sync', [join(target, 'root.raw')], LONG);
  const restoreMs = await timedMs(() => peer.restore(repository, target).then(flush));
  return { backupMs, restoreMs, storeMiB: await mebibytesIn(repository) };
}

async function turnOfDrover({ client, dir }: BenchCluster, round: number): Promise<Turn> {
  const [name, url] = [`round-${round}`, join(dir, `store-${round}`)];
  await client.call(routes.createStore, { body: { name, url } });
  const { id, ms } = await backUp(client, { instance: 'debian', store: name });
  return { backupMs: ms, restoreMs: await restoreMs(client, id, name), storeMiB: await mebibytesIn(url) };
}

async function compare(cluster: BenchCluster): Promise<object> {
  const { client, dir } = cluster;
  const [image, disk] = [await uploadDebian(client), join(await freshFolder(dir, 'peers'), 'root.raw')];
  await runProgram('qemu-img', ['convert', '-O', 'raw', image, disk], LONG);
  await runProgram('qemu-img', ['resize', '-f', 'raw', disk, `${DEBIAN.diskMiB}M`]);
  await client.call(routes.createInstance, { body: { name: 'debian', ...DEBIAN } });
  await reaches(client, 'debian', 'running');
  // An emulated guest would take a core from every tool. Its QEMU serves the backup as if it ran.
  await act(client, 'debian', 'pause', 'paused');
  const turns = new Map<string, Turn[]>(['drover', ...PEERS.map(({ name }) => name)].map((name) => [name, []]));
  for (let round = 0; round < ROUNDS; round++) {
    await runProgram('sync', [], LONG);
    turns.get('drover')?.push(await turnOfDrover(cluster, round));
    for (const peer of PEERS) turns.get(peer.name)?.push(await turnOfPeer(peer, join(dir, 'peers'), disk));
  }
  const of = (name: string, key: keyof Turn): number => median((turns.get(name) ?? []).map((turn) => turn[key]));
  const best = (key: keyof Turn): number => Math.min(...PEERS.map(({ name }) => of(name, key)));
  const rowOf = (name: string): object => ({
    backupSeconds: seconds(of(name, 'backupMs'), 2),
    restoreSeconds: seconds(of(name, 'restoreMs'), 2),
    storeMiB: of(name, 'storeMiB'),
  });
  const { items } = await client.call(routes.listBackups, {});
  return {
    versions: await versions(),
    readMiB: Math.round((items[0]?.readBytes ?? 0) / 2 ** 20),
    ...Object.fromEntries([...turns.keys()].map((name) => [name, rowOf(name)])),
    backupTimesAsFast: ratio(best('backupMs'), of('drover', 'backupMs')),
    restoreTimesAsFast: ratio(best('restoreMs'), of('drover', 'restoreMs')),
    timesTheSpace: ratio(of('drover', 'storeMiB'), best('storeMiB')),
  };
}

export const first = (): Promise<object> => withRoomyCluster(compare);
