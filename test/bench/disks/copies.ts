// Copies and offline moves of a volume that is full of random bytes, each in turn with qemu-img on the same bytes.
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdir, open, readdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type MoveVolumeRequest, routes } from '#libs/contract';
import { runProgram } from '#libs/runtime';
import { freePort } from '../../../apps/node-agent/system/sockets';
import { type BenchCluster, peakMemoryMiB, withCluster } from '../cluster';
import { KillableHost } from '../killable-host';
import { median, seconds } from '../report';
import { until } from '../until';
import { addPool, moveVolume, timedMs } from './jobs';

const ROUNDS = 3;
const LOOPBACK = '127.0.0.1';
const CHUNK_MIB = 64;
const VOLUME = 'data';

const qemuImg = (...args: string[]): Promise<string> => runProgram('qemu-img', args, { timeoutMs: 600_000 });

/** A move deletes its source, so the copy has to be on the disk. Without `-t`, qemu-img would never flush it. */
const convert = (source: readonly string[], target: string): Promise<string> =>
  qemuImg('convert', '-t', 'writeback', '-O', 'qcow2', ...source, target);

async function makeDisk(path: string, sizeMiB: number): Promise<void> {
  const [raw, chunk] = [await open(`${path}.raw`, 'w'), randomBytes(CHUNK_MIB << 20)];
  for (let doneMiB = 0; doneMiB < sizeMiB; doneMiB += CHUNK_MIB) await raw.write(chunk);
  await raw.close();
  await convert(['-f', 'raw', `${path}.raw`], path);
  await rm(`${path}.raw`);
}

/** Gives `work` the arguments with which qemu-img reads the disk as from another host: by NBD, encrypted as drover does. */
async function withServer<T>(folder: string, disk: string, work: (source: string[]) => Promise<T>): Promise<T> {
  await writeFile(join(folder, 'keys.psk'), `qemu:${randomBytes(32).toString('hex')}\n`);
  const port = String(await freePort(LOOPBACK));
  const key = (endpoint: string): string[] => ['--object', `tls-creds-psk,id=key,dir=${folder},endpoint=${endpoint}`];
  const listening = ['--tls-creds', 'key', '--persistent', '--bind', LOOPBACK, '--port', port];
  const server = spawn('qemu-nbd', [...key('server'), ...listening, '--read-only', '-f', 'qcow2', disk]);
  const source = [...key('client'), '--image-opts', `driver=nbd,host=${LOOPBACK},port=${port},tls-creds=key`];
  try {
    await until('qemu-nbd to listen', () => qemuImg('info', ...source).then(Boolean, () => false));
    return await work(source);
  } finally {
    server.kill();
  }
}

async function compare(
  { client, dir }: BenchCluster,
  hosts: readonly KillableHost[],
  sizeMiB: number,
): Promise<object> {
  const [original, copy, other] = [join(dir, 'original.qcow2'), join(dir, 'copy.qcow2'), join(dir, 'other')];
  const homes = [other, ...hosts.map((host) => host.dir)].map((home) => join(home, 'disks'));
  for (const home of homes) await mkdir(home, { recursive: true });
  await addPool(client, { name: 'other', hosts: ['a'], options: { path: other } });
  await makeDisk(original, sizeMiB);
  await convert(['-f', 'qcow2', original], join(other, 'disks', 'data.qcow2'));
  await client.call(routes.adoptDisk, { ref: 'other', body: { disk: 'data', name: VOLUME } });

  const isLeftAlone = async (): Promise<boolean> =>
    (await Promise.all(homes.map((home) => readdir(home)))).flat().length === 1;
  const move = async (to: MoveVolumeRequest): Promise<number> => {
    const ms = await timedMs(() => moveVolume(client, VOLUME, to));
    await until('the source to be deleted', isLeftAlone);
    return ms;
  };
  const bare = async (source: readonly string[]): Promise<number> => {
    const ms = await timedMs(() => convert(source, copy));
    await rm(copy);
    return ms;
  };
  const rounds = await withServer(dir, original, async (served) => {
    const all = [];
    for (let round = 0; round < ROUNDS; round++) {
      all.push({
        bareConvert: await bare(['-f', 'qcow2', original]),
        moveToPool: await move({ pool: 'local', host: 'a' }),
        bareConvertOverTls: await bare(served),
        moveToHost: await move({ host: 'b' }),
      });
      await move({ pool: 'other', host: 'a' });
    }
    return all;
  });
  const copyMs = await timedMs(() => client.call(routes.copyVolume, { ref: VOLUME, body: { name: 'copy' } }));
  const secondsOf = (key: keyof (typeof rounds)[number]): number => seconds(median(rounds.map((each) => each[key])), 2);
  return {
    sizeMiB,
    bareConvertSeconds: secondsOf('bareConvert'),
    copySeconds: seconds(copyMs, 2),
    moveToPoolSeconds: secondsOf('moveToPool'),
    bareConvertOverTlsSeconds: secondsOf('bareConvertOverTls'),
    moveToHostSeconds: secondsOf('moveToHost'),
    agentPeakMiB: Math.max(...hosts.map(({ pid }) => peakMemoryMiB(pid))),
  };
}

async function onTwoHosts(cluster: BenchCluster, sizeMiB: number): Promise<object> {
  const hosts = ['a', 'b'].map(
    (name) => new KillableHost(cluster, name, ['--shared-dir', join(cluster.dir, 'shared')]),
  );
  try {
    for (const host of hosts) await host.start();
    return await compare(cluster, hosts, sizeMiB);
  } finally {
    await Promise.all(hosts.map((host) => host.killAgent()));
  }
}

export async function copies(): Promise<object[]> {
  const results = [];
  for (const sizeMiB of [512, 4096])
    results.push(await withCluster(['--hosts', '0'], (cluster) => onTwoHosts(cluster, sizeMiB)));
  return results;
}
