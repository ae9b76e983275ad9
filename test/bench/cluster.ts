import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { z } from 'zod';
import { Client } from '#libs/client';
import { Failure, PACKAGE_ROOT } from '#libs/runtime';

export const DROVER = join(PACKAGE_ROOT, 'bin', 'drover.js');

const clusterFileSchema = z.object({
  url: z.string(),
  token: z.string(),
  databaseUrl: z.string(),
  nats: z.object({ url: z.string(), credsFile: z.string() }),
});

type Access = z.infer<typeof clusterFileSchema> & Readonly<{ client: Client }>;

export type BenchCluster = Access & Readonly<{ dir: string; up: ChildProcess }>;

export async function readClusterFile(dir: string): Promise<Access> {
  const file = clusterFileSchema.parse(JSON.parse(await readFile(join(dir, 'cluster.json'), 'utf8')));
  return { ...file, client: new Client(file) };
}

export const runDrover = (...args: string[]): Promise<unknown> => promisify(execFile)(DROVER, args);

/** Resolves when `drover up` says that it is ready. */
export async function startUp(dir: string, flags: readonly string[], program = DROVER): Promise<BenchCluster> {
  const args = ['up', '--dir', dir, '--listen', '127.0.0.1:0', ...flags];
  const up = spawn(program, args, { stdio: ['ignore', 'pipe', 'inherit'] });
  const ready = new Promise((resolve) => {
    createInterface(up.stdout).on('line', (line) => line.startsWith('drover is ready') && resolve(true));
  });
  if ((await Promise.race([ready, once(up, 'exit')])) !== true) throw new Failure('drover up failed');
  return { ...(await readClusterFile(dir)), dir, up };
}

/** Runs `work` on a fresh `drover up` with these flags, and leaves nothing behind. */
export async function withCluster<T>(
  flags: readonly string[],
  work: (cluster: BenchCluster) => Promise<T>,
  program = DROVER,
): Promise<T> {
  const dir = await mkdtemp(join(tmpdir(), 'drover-bench-'));
  try {
    return await work(await startUp(dir, flags, program));
  } finally {
    await runDrover('down', '--dir', dir);
    await rm(dir, { recursive: true });
  }
}

function readProc(path: string): string {
  try {
    return readFileSync(`/proc/${path}`, 'utf8');
  } catch {
    return '';
  }
}

/** A process and all below it. */
export function treeOf(root: number | undefined): number[] {
  const pids = readdirSync('/proc').filter((name) => /^\d+$/.test(name));
  const parents = new Map(pids.map((pid) => [Number(pid), Number(/\) \S (\d+)/.exec(readProc(`${pid}/stat`))?.[1])]));
  const isBelow = (pid: number | undefined): boolean =>
    pid !== undefined && (pid === root || isBelow(parents.get(pid)));
  return [...parents.keys()].filter(isBelow);
}

/** The processor time that a process and all below it have used, with the children that have ended. */
export function cpuMs(root: number | undefined): number {
  const msPerTick = 10;
  const ticksOf = (pid: number): string[] =>
    readProc(`${pid}/stat`)
      .replace(/^.*\) /s, '')
      .split(' ')
      .slice(11, 15);
  return treeOf(root)
    .flatMap(ticksOf)
    .reduce((sum, ticks) => sum + Number(ticks) * msPerTick, 0);
}

/** The most that one process has had resident. */
export const peakMemoryMiB = (pid: number | undefined): number =>
  Math.round(Number(/^VmHWM:\s+(\d+)/m.exec(readProc(`${String(pid)}/status`))?.[1]) / 1024);

/** The resident memory of a process and all below it. Pages that they share, such as Postgres's buffers, count once. */
export async function memoryMiB(root: number | undefined): Promise<number> {
  let kiB = 0;
  // The kernel walks every page for this, which must not hold up the requests that a benchmark times.
  for (const pid of treeOf(root))
    kiB += Number(/^Pss: +(\d+)/m.exec(await readFile(`/proc/${pid}/smaps_rollup`, 'utf8').catch(() => ''))?.[1] ?? 0);
  return Math.round(kiB / 1024);
}
