// How long a guest that keeps writing is held up while its disk changes pools. Bare QEMU's mirror does not stop the
// processors. It holds the guest's writes from `job-complete` until the job has ended, so that is its figure.
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { instanceActionRoute, instanceActions, routes } from '#libs/contract';
import { Failure, runProgram } from '#libs/runtime';
import { requireDevice } from '../../../apps/node-agent/drivers/qemu/disks/block-graph';
import { isInStep, isOver, type MirrorJob, queryJobs } from '../../../apps/node-agent/drivers/qemu/migration/mirrors';
import { Ceph } from '../../support/ceph';
import { guestPids } from '../../support/processes';
import { BareGuest } from '../bare-guest';
import { type BenchCluster, withCluster } from '../cluster';
import { median } from '../report';
import { type Stopwatch, withStopwatch } from '../stopwatch';
import { until } from '../until';
import { addPool, moveVolume, timedMs } from './jobs';

const ROUNDS = 7;
const SETTLE_MS = 1000;
const NAME = 'vm';
const SIZE_MIB = 64;
const WRITER = 'while :; do date >/dev/disk/by-id/virtio-data; sync; sleep 0.05; done';
const START_WRITING = ['sh', '-c', `setsid sh -c '${WRITER}' </dev/null >/dev/null 2>&1 &`];

async function medianOf(measure: (round: number) => Promise<number>): Promise<number> {
  const values = [];
  for (let round = 0; round < ROUNDS; round++) {
    await sleep(SETTLE_MS);
    values.push(await measure(round));
  }
  return Number(median(values).toFixed(1));
}

async function mirrorMs({ monitor }: BareGuest, id: string, target: object): Promise<number> {
  const qmp = (command: string, args: object): Promise<unknown> => monitor.call(command, args);
  const reaches = (isSo: (job: MirrorJob) => boolean) => async (): Promise<boolean> => {
    const [job] = queryJobs(await qmp('query-jobs', {}), id);
    if (!job || job.error !== undefined) throw new Failure(`Bare QEMU failed to mirror: ${job?.error ?? 'no job'}`);
    return isSo(job);
  };
  const { node } = await requireDevice({ qmp }, 'data');
  await qmp('blockdev-add', { ...target, 'node-name': id });
  await qmp('blockdev-mirror', { 'job-id': id, device: node, target: id, sync: 'full', 'auto-dismiss': false });
  await until('the mirror to be in step', reaches(isInStep));
  const ms = await timedMs(() => qmp('job-complete', { id }).then(() => until('its end', reaches(isOver), 1)));
  await qmp('job-dismiss', { id });
  return ms;
}

async function compare(
  { client, dir }: BenchCluster,
  ceph: Ceph,
  stopwatch: Stopwatch,
  scratch: string,
): Promise<object> {
  const { pool, conf, user } = ceph.order();
  await mkdir(join(dir, 'other'));
  await addPool(client, { name: 'other', options: { path: join(dir, 'other') } });
  await addPool(client, { name: 'ceph', kind: 'rbd', options: { pool, conf } });
  const disks = [{ name: 'data', sizeMiB: SIZE_MIB }];
  await client.call(routes.createInstance, { body: { name: NAME, image: 'tiny', memoryMiB: 128, disks } });
  const act = async (action: 'start' | 'stop', wait: 'running' | 'stopped'): Promise<void> => {
    await client.call(instanceActionRoute(action, instanceActions[action]), { ref: NAME, body: {} });
    await client.call(routes.getInstance, { ref: NAME, query: { wait: [wait] } });
  };
  const startWriting = async (): Promise<void> => {
    await act('start', 'running');
    await client.call(routes.exec, { ref: NAME, body: { command: START_WRITING } });
  };

  await startWriting();
  const bare = await BareGuest.like(guestPids(dir)[0] ?? 0, scratch);
  await act('stop', 'stopped');
  const bareMs = { toFolder: 0, toCeph: 0 };
  try {
    await bare.boot(START_WRITING);
    bareMs.toFolder = await medianOf(async (round) => {
      const filename = join(scratch, `${round}.qcow2`);
      await runProgram('qemu-img', ['create', '-f', 'qcow2', filename, `${SIZE_MIB}M`]);
      return mirrorMs(bare, `folder${round}`, { driver: 'qcow2', file: { driver: 'file', filename } });
    });
    bareMs.toCeph = await medianOf(async (round) => {
      const image = `ceph${round}`;
      await ceph.admin('rbd', 'create', `--size=${SIZE_MIB}`, `${pool}/${image}`);
      return mirrorMs(bare, image, { driver: 'rbd', pool, image, conf, user });
    });
  } finally {
    await bare.remove();
  }

  await startWriting();
  const pauseMs = (to: string): Promise<number> =>
    medianOf(async () => {
      const ms = await stopwatch.downtimeMs(() => moveVolume(client, `${NAME}.data`, { pool: to }));
      await moveVolume(client, `${NAME}.data`, { pool: 'local' });
      return ms;
    });
  return { bareMs, droverMs: { toFolder: await pauseMs('other'), toCeph: await pauseMs('ceph') } };
}

export async function liveMoves(): Promise<object> {
  const ceph = await Ceph.start();
  return withStopwatch((stopwatch, scratch) =>
    withCluster(['--hosts', '1'], (cluster) => compare(cluster, ceph, stopwatch, scratch)),
  ).finally(() => ceph.stop());
}
