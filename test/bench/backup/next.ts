// The next backup of a disk with 8 GiB of data, after its guest has changed a hundredth of it and has been restarted.
import { mkdir, open, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Client } from '#libs/client';
import { routes } from '#libs/contract';
import { Failure, runProgram } from '#libs/runtime';
import { ensureDebianImage } from '../../support/debian-image';
import type { BenchCluster } from '../cluster';
import { timedMs } from '../disks/jobs';
import { seconds } from '../report';
import { freshFolder, LONG, PEERS } from './peers';
import { act, backUp, ratio, reaches, requireSame, TINY, withRoomyCluster } from './steps';

const MIB = 2 ** 20;
const DISK_MIB = 8192;
const PAGE = 4096;
const PAGES_PER_MIB = MIB / PAGE;

/** Debian's own blocks over and over, each time with other bytes, so that they compress alike and none is stored twice. */
async function makeDisk(path: string): Promise<void> {
  await runProgram('qemu-img', ['convert', '-O', 'raw', await ensureDebianImage(), path], LONG);
  const [whole, zeros] = [await readFile(path), Buffer.alloc(MIB)];
  const blocks = Array.from({ length: whole.length / MIB }, (_, index) =>
    whole.subarray(index * MIB, (index + 1) * MIB),
  );
  const data = blocks.filter((block) => !block.equals(zeros));
  const [file, words] = [await open(path, 'w'), new Uint32Array(MIB / 4)];
  for (let index = 0; index < DISK_MIB; index++) {
    new Uint8Array(words.buffer).set(data[index % data.length] ?? zeros);
    const mask = Math.floor(index / data.length) * 0x01010101;
    for (let at = 0; at < words.length; at++) words[at] = (words[at] ?? 0) ^ mask;
    await file.write(new Uint8Array(words.buffer));
  }
  await file.close();
}

/** A MiB in every hundred, at offsets that no tool cuts at. It moves data, so the file can be changed just as the disk is. */
const changeScript = (disk: string): string =>
  `for at in $(seq 7 100 ${DISK_MIB - 50}); do dd if=${disk} of=${disk} bs=${PAGE} count=${PAGES_PER_MIB} conv=notrunc status=none ` +
  `skip=$(((at + 40) * ${PAGES_PER_MIB} + 3)) seek=$((at * ${PAGES_PER_MIB} + 77)) || exit; done; sync`;

async function inGuest(client: Client, script: string): Promise<void> {
  const body = { command: ['sh', '-c', script], timeoutSeconds: 600 };
  const { exitCode, stderr } = await client.call(routes.exec, { ref: 'db', body });
  if (exitCode !== 0) throw new Failure(`The guest failed: ${stderr}`);
}

async function compare({ client, dir }: BenchCluster): Promise<object> {
  const scratch = await freshFolder(dir, 'peers');
  const [disk, pool] = [join(scratch, 'data.raw'), join(dir, 'hosts/local-1/disks')];
  await makeDisk(disk);
  await mkdir(pool, { recursive: true });
  await runProgram('qemu-img', ['convert', '-O', 'qcow2', disk, join(pool, 'data.qcow2')], LONG);
  await client.call(routes.adoptDisk, { ref: 'local', body: { disk: 'data', name: 'data' } });
  await client.call(routes.createInstance, { body: { name: 'db', ...TINY } });
  await reaches(client, 'db', 'running');
  await client.call(routes.attachVolume, { ref: 'data', body: { instance: 'db' } });
  await runProgram('sync', [], LONG);

  const firstSeconds: Record<string, number> = { drover: seconds((await backUp(client, { volume: 'data' })).ms) };
  for (const peer of PEERS) {
    await peer.init(join(scratch, peer.name));
    firstSeconds[peer.name] = seconds(await timedMs(() => peer.backUp(join(scratch, peer.name), disk)));
  }

  await inGuest(client, changeScript('/dev/disk/by-id/virtio-data'));
  await runProgram('sh', ['-c', changeScript('data.raw')], { ...LONG, cwd: scratch });
  await act(client, 'db', 'stop', 'stopped');
  await act(client, 'db', 'start', 'running');
  await inGuest(client, 'true');
  const backup = await backUp(client, { volume: 'data' });
  const peerMs = new Map<string, number>();
  for (const peer of PEERS)
    peerMs.set(peer.name, await timedMs(() => peer.backUp(join(scratch, peer.name), disk, 'next')));
  await requireSame(client, backup, 'data', disk);
  return {
    firstSeconds,
    nextSeconds: Object.fromEntries(
      [['drover', backup.ms] as const, ...peerMs].map(([name, ms]) => [name, seconds(ms, 2)]),
    ),
    readMiB: Math.round((backup.readBytes ?? 0) / MIB),
    timesAsFast: ratio(Math.min(...peerMs.values()), backup.ms),
  };
}

export const next = (): Promise<object> => withRoomyCluster(compare);
