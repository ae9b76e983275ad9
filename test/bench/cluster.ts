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

const clusterFileSchema = z.object({ url: z.string(), token: z.string(), databaseUrl: z.string() });

export type BenchCluster = Readonly<{
  client: Client;
  token: string;
  databaseUrl: string;
  dir: string;
  up: ChildProcess;
}>;

export const runDrover = (...args: string[]): Promise<unknown> =>
  promisify(execFile)(process.execPath, [DROVER, ...args]);

/** Resolves when `drover up` says that it is ready. */
export async function startUp(dir: string, flags: readonly string[]): Promise<BenchCluster> {
  const args = [DROVER, 'up', '--dir', dir, '--listen', '127.0.0.1:0', '--isolate-guests', ...flags];
  const up = spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'inherit'] });
  const ready = new Promise((resolve) => {
    createInterface(up.stdout).on('line', (line) => line.startsWith('drover is ready') && resolve(true));
  });
  if ((await Promise.race([ready, once(up, 'exit')])) !== true) throw new Failure('drover up failed');
  const file = clusterFileSchema.parse(JSON.parse(await readFile(join(dir, 'cluster.json'), 'utf8')));
  return { ...file, client: new Client(file), dir, up };
}

/** Runs `work` on a fresh `drover up` with these flags, and leaves nothing behind. */
export async function withCluster<T>(
  flags: readonly string[],
  work: (cluster: BenchCluster) => Promise<T>,
): Promise<T> {
  const dir = await mkdtemp(join(tmpdir(), 'drover-bench-'));
  try {
    return await work(await startUp(dir, flags));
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

/** The resident memory of a process and all below it. Pages that they share, such as Postgres's buffers, count once. */
export function memoryMiB(root: number | undefined): number {
  const kiB = (pid: number): number => Number(/^Pss: +(\d+)/m.exec(readProc(`${pid}/smaps_rollup`))?.[1] ?? 0);
  return Math.round(treeOf(root).reduce((sum, pid) => sum + kiB(pid), 0) / 1024);
}
