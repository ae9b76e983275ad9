// The Postgres and nats-server behind `drover up`. Starting or stopping them ends any others on the same folder, so the
// caller must hold that folder (`claimFolder`).
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Failure, type Logger, messageOf, type Stoppable } from '#libs/runtime';
import { pathsOf, SERVERS } from './layout';
import { endMarked, markOf } from './leftovers';
import { natsIn, type NatsLogins, ON_LOOPBACK } from './nats';
import { leaveTakenPort, postgresIn } from './postgres';
import { DATA } from './postgres-data';
import { supervise } from './supervise';

export type RunningPostgres = Stoppable & Readonly<{ databaseUrl: string }>;
export type RunningNats = Stoppable & NatsLogins;
export type Backing = RunningPostgres & RunningNats;

export const serverLogsIn = (dir: string): string[] => SERVERS.map((server) => pathsOf(dir, server).logFile);

export const hasPostgres = (dir: string): boolean => existsSync(join(pathsOf(dir, 'postgres').folder, DATA));

export async function startPostgres(dir: string, logger: Logger): Promise<RunningPostgres> {
  try {
    const { server, databaseUrl } = await postgresIn(dir);
    return { databaseUrl, ...(await supervise(server, logger)) };
  } catch (error) {
    throw startFailure('Postgres', error);
  }
}

/** For a folder that may have lost its Postgres. */
export async function startPostgresAfresh(dir: string, logger: Logger): Promise<RunningPostgres> {
  await leaveTakenPort(dir).catch((error: unknown) => {
    throw startFailure('Postgres', error);
  });
  return startPostgres(dir, logger);
}

export async function startNats(dir: string, logger: Logger, listening = ON_LOOPBACK): Promise<RunningNats> {
  try {
    const { server, ...logins } = await natsIn(dir, listening);
    return { ...logins, ...(await supervise(server, logger)) };
  } catch (error) {
    throw startFailure('nats-server', error);
  }
}

/** Starts both servers or neither. */
export async function startBacking(dir: string, logger: Logger, listening = ON_LOOPBACK): Promise<Backing> {
  const starts = [startPostgres(dir, logger), startNats(dir, logger, listening)] as const;
  const started = (await Promise.allSettled(starts)).flatMap((start) => ('value' in start ? [start.value] : []));
  const stop = (): Promise<void> => finishAll(started.map((server) => server.stop()));
  if (started.length < starts.length) await stop();
  const [postgres, nats] = await Promise.all(starts);
  return { ...postgres, ...nats, stop };
}

/** Ends the servers that a killed `drover up` left running on this folder. */
export async function stopLeftovers(dir: string): Promise<void> {
  const folders = SERVERS.map((server) => pathsOf(dir, server).folder).filter((folder) => existsSync(folder));
  await finishAll(folders.map(async (folder) => endMarked(await markOf(folder))));
}

/** Like `Promise.all`, but a failure is reported only after the rest have finished. */
async function finishAll(tasks: readonly Promise<void>[]): Promise<void> {
  await Promise.allSettled(tasks);
  await Promise.all(tasks);
}

const startFailure = (server: string, error: unknown): Failure =>
  error instanceof Failure ? error : new Failure(`${server} did not start: ${messageOf(error)}`);
