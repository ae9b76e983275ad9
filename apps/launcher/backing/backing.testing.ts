import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { NatsConnection } from 'nats';
import { connectOnce, type NatsAccess } from '#libs/bus/wire';
import { Client } from 'pg';
import pino from 'pino';
import type { Logger } from '#libs/runtime';
import { stopLeftovers } from './index';
import { pathsOf, type ServerId } from './layout';
import { findMarked, markOf, roleOf } from './leftovers';

const cleanUps: (() => unknown)[] = [];

afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});

export const afterTest = (cleanUp: () => unknown): void => void cleanUps.push(cleanUp);

/** A cluster's folder, below one that only its owner can enter. */
export async function newDir(name = 'cluster'): Promise<string> {
  const parent = await mkdtemp(join(tmpdir(), 'drover-backing-'));
  const dir = join(parent, name);
  afterTest(async () => {
    await stopLeftovers(dir);
    await rm(parent, { recursive: true });
  });
  return dir;
}

export const quiet: Logger = pino({ enabled: false });

export function recordingLogger(): { logger: Logger; messages: string[] } {
  const messages: string[] = [];
  return { messages, logger: pino({}, { write: (line) => void messages.push(JSON.parse(line).msg) }) };
}

export async function started<T extends { stop(): Promise<void> }>(start: Promise<T>): Promise<T> {
  const running = await start;
  afterTest(() => running.stop());
  return running;
}

export async function pidsOf(dir: string, server: ServerId, role?: 'server' | 'worker'): Promise<number[]> {
  const found = findMarked(await markOf(pathsOf(dir, server).folder));
  return found.filter((each) => role === undefined || roleOf(each) === role).map(({ pid }) => pid);
}

export const allPidsOf = async (dir: string): Promise<number[]> => [
  ...(await pidsOf(dir, 'postgres')),
  ...(await pidsOf(dir, 'nats')),
];

export function signal(pids: readonly number[], name: NodeJS.Signals): void {
  expect(pids).not.toEqual([]);
  for (const pid of pids) {
    try {
      process.kill(pid, name);
    } catch {
      // A worker may follow its postmaster before its own turn comes.
    }
  }
}

export async function query(databaseUrl: string, sql: string, values?: unknown[]): Promise<any[]> {
  const client = new Client(databaseUrl).on('error', () => undefined);
  try {
    await client.connect();
    return (await client.query(sql, values)).rows;
  } finally {
    await client.end();
  }
}

export async function connectAs(access: NatsAccess): Promise<NatsConnection> {
  const connection = await connectOnce(access, 'test');
  afterTest(() => connection.close());
  return connection;
}

export { eventually } from '../../../test/support/eventually';
