// `drover instance push` and `pull`, from the start of the command to its end, in turn with a bare client of the same
// guest's agent. That one is given the best of several sizes of request, and renames nothing.
import { randomBytes } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { routes } from '#libs/contract';
import { Failure } from '#libs/runtime';
import { RUN_FILES } from '../../../apps/node-agent/runs/run-folder';
import { JsonSocket } from '../../../apps/node-agent/system/json-socket';
import { type BenchCluster, runDrover, withCluster } from '../cluster';
import { timedMs } from '../disks/jobs';

const MIB = 2 ** 20;
const FILE_MIB = 32;
const TRIAL_MIB = 4;
const REQUEST_KIB = [64, 256, 1024, 4096];
const TIMEOUT_MS = 120_000;

const speed = (mib: number, ms: number): number => Number(((1000 * mib) / ms).toFixed(2));

async function barePush(agent: JsonSocket, bytes: Buffer, requestKiB: number): Promise<void> {
  const handle = z.int().parse(await agent.call('guest-file-open', { path: '/srv/bare', mode: 'wb' }, TIMEOUT_MS));
  for (let at = 0; at < bytes.length; at += requestKiB << 10) {
    const piece = bytes.toString('base64', at, at + (requestKiB << 10));
    await agent.call('guest-file-write', { handle, 'buf-b64': piece }, TIMEOUT_MS);
  }
  await agent.call('guest-file-close', { handle }, TIMEOUT_MS);
}

/** `trials` has a speed for each size of request, and `ms` is the time for the whole file at the best of them. */
type Bare = Readonly<{ trials: Readonly<Record<number, number>>; ms: number }>;

/** QEMU serves one client on the agent's socket, so drover's has to be gone. */
async function measureBare({ dir, up }: BenchCluster, run: string, bytes: Buffer): Promise<Bare> {
  await new Promise((resolve) => up.once('exit', resolve).kill('SIGINT'));
  const agent = new JsonSocket(join(dir, 'hosts', 'local-1', 'runs', run), RUN_FILES.guestAgent);
  try {
    const trials: Record<number, number> = {};
    for (const kiB of REQUEST_KIB)
      trials[kiB] = speed(TRIAL_MIB, await timedMs(() => barePush(agent, bytes.subarray(0, TRIAL_MIB * MIB), kiB)));
    const bestKiB = REQUEST_KIB.reduce((best, kiB) => ((trials[kiB] ?? 0) > (trials[best] ?? 0) ? kiB : best));
    return { trials, ms: await timedMs(() => barePush(agent, bytes, bestKiB)) };
  } finally {
    agent.close();
  }
}

export const measurePush = (): Promise<object> =>
  withCluster(['--hosts', '1'], async (cluster) => {
    const { client, dir } = cluster;
    const [bytes, sent, received] = [randomBytes(FILE_MIB * MIB), join(dir, 'sent'), join(dir, 'received')];
    const drover = (...args: string[]): Promise<unknown> => runDrover('--dir', dir, 'instance', ...args);
    await writeFile(sent, bytes);
    await drover('create', 'web', '--image', 'tiny');
    // The emulator translates the guest's code as it first runs.
    await drover('push', 'web', __filename, '/srv');
    const pushMs = await timedMs(() => drover('push', 'web', sent, '/srv'));
    const pullMs = await timedMs(() => drover('pull', 'web', '/srv/sent', received));
    if (!bytes.equals(await readFile(received))) throw new Failure('The file came back changed.');
    const { run } = await client.call(routes.getInstance, { ref: 'web' });
    const bare = await measureBare(cluster, run ?? '', bytes);
    return {
      fileMiB: FILE_MIB,
      pushMiBPerSecond: speed(FILE_MIB, pushMs),
      bareMiBPerSecond: speed(FILE_MIB, bare.ms),
      ratio: Number((pushMs / bare.ms).toFixed(2)),
      pullMiBPerSecond: speed(FILE_MIB, pullMs),
      bareMiBPerSecondByRequestKiB: bare.trials,
    };
  });
