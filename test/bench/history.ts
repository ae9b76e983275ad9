// What a long history costs: rebuilding from it, asking about it, and starting up on it.
import assert from 'node:assert';
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import pino from 'pino';
import { z } from 'zod';
import type { Client } from '#libs/client';
import { DAY_MS, type ResponseOf, routes } from '#libs/contract';
import type { UsageGrouping } from '#libs/domain';
import { Database } from '#libs/event-log';
import { Failure } from '#libs/runtime';
import { startPostgres } from '../../apps/launcher/backing';
import { type BenchCluster, runDrover, startUp } from './cluster';
import { fillLog, type LogShape } from './history-log';
import { median, runBenchmark, seconds } from './report';

const FLAGS = ['--hosts', '0'];
const START_UPS = 3;

/** A verification takes minutes on a longer log, and has no figure to meet. */
const MOST_VERIFIED = 2_000_000;

const say = (result: object): void => console.log(JSON.stringify(result));

async function timed<T>(work: () => Promise<T>): Promise<readonly [seconds: number, result: T]> {
  const begun = performance.now();
  const result = await work();
  return [seconds(performance.now() - begun, 3), result];
}

async function rebuild(what: string, databaseUrl: string): Promise<unknown> {
  const env = { ...process.env, DROVER_DATABASE_URL: databaseUrl };
  const { stdout } = await promisify(execFile)(process.execPath, [join(__dirname, 'history-rebuild.js'), what], {
    env,
  });
  return z.record(z.string(), z.number()).parse(JSON.parse(stdout));
}

async function withoutServices(dir: string, shape: LogShape): Promise<void> {
  const logger = pino({ enabled: false });
  const postgres = await startPostgres(dir, logger);
  try {
    await (await Database.open(postgres.databaseUrl, logger)).close();
    const [logSeconds] = await timed(() => fillLog(postgres.databaseUrl, shape));
    say({ ...shape, logSeconds });
    for (const what of ['projections', 'usage']) say({ [what]: await rebuild(what, postgres.databaseUrl) });
  } finally {
    await postgres.stop();
  }
}

/** The stream is filled when the sink starts, and would take the processor from what is measured. */
async function settle(client: Client): Promise<void> {
  for (;;) {
    const { position, followers } = await client.call(routes.adminStatus);
    if (followers.every((follower) => follower.position >= position)) return;
    await sleep(500);
  }
}

async function askUsage(client: Client): Promise<void> {
  const to = Date.now() - DAY_MS;
  const period = { from: new Date(to - 30 * DAY_MS).toISOString(), to: new Date(to).toISOString() };
  const usageSeconds: Record<string, number> = {};
  const ask = (by: UsageGrouping, limit?: number): Promise<readonly [number, ResponseOf<typeof routes.getUsage>]> =>
    timed(() => client.call(routes.getUsage, { query: { ...period, by, limit } }));
  for (const by of ['project', 'user', 'host', 'instance'] as const) {
    const [took, { items }] = await ask(by, by === 'instance' ? 10_000 : undefined);
    assert(items.length > 0);
    usageSeconds[by] = took;
  }
  const [took, { items }] = await ask('instance');
  say({ usageSeconds, everyInstance: { items: items.length, seconds: took } });
}

/** Each question is about a later moment than the last, and far from it, so that no kept cluster is of any use. */
async function askThePast(client: Client, { events, days }: LogShape): Promise<void> {
  const pastSeconds = { instances: new Array<number>(), instance: new Array<number>(), hosts: new Array<number>() };
  const timeAt = (tenth: number): string => new Date(Date.now() - (1 - tenth / 9.5) * days * DAY_MS).toISOString();
  for (const tenth of [1, 4, 7]) {
    const [took, { items }] = await timed(() => client.call(routes.listInstances, { query: { at: timeAt(tenth) } }));
    const ref = items[0]?.name;
    const one = await timed(() => client.call(routes.getInstance, { ref, query: { at: timeAt(tenth + 1) } }));
    const hosts = await timed(() => client.call(routes.listHosts, { query: { at: timeAt(tenth + 2), limit: 10_000 } }));
    assert(one[1].state === 'running' && hosts[1].items.some(({ usedCores }) => usedCores > 0));
    pastSeconds.instances.push(took);
    pastSeconds.instance.push(one[0]);
    pastSeconds.hosts.push(hosts[0]);
  }
  const scrubSeconds = [];
  for (const step of [0, 1, 2, 3, -1, -2, -3]) {
    const at = String(Math.floor(events / 2) + step * 2000);
    scrubSeconds.push((await timed(() => client.call(routes.listHosts, { query: { at, limit: 10_000 } })))[0]);
  }
  say({ pastSeconds, scrubSeconds: scrubSeconds.slice(1) });
}

async function withServices(dir: string, shape: LogShape): Promise<void> {
  let cluster: BenchCluster = await startUp(dir, FLAGS);
  await settle(cluster.client);
  const startUps = [];
  for (let round = 0; round < START_UPS; round++) {
    await Promise.all([once(cluster.up, 'exit'), Promise.resolve(cluster.up.kill())]);
    const [took, started] = await timed(() => startUp(dir, FLAGS));
    cluster = started;
    startUps.push(took);
  }
  say({ startUpSeconds: median(startUps) });
  const { client } = cluster;
  await settle(client);
  await askUsage(client);
  await askThePast(client, shape);
  if (shape.events > MOST_VERIFIED) return;
  const [verifySeconds, { findings }] = await timed(() => client.call(routes.verify));
  assert.deepEqual(findings, []);
  say({ verifySeconds });
}

runBenchmark(async ([events = '1000000', live = '12000']) => {
  const shape = { events: Number(events), live: Number(live), hosts: 1000, days: 35 };
  if (!(shape.live >= 100 && shape.live <= 60_000 && shape.events >= Math.max(100_000, shape.live * 10)))
    throw new Failure(
      'Usage: bench:history -- EVENTS [LIVE], with 100 to 60000 live, and at least 100000 events and 10 for each.',
    );
  const dir = await mkdtemp(join(tmpdir(), 'drover-bench-'));
  const interrupted = once(process, 'SIGINT').then(() => Promise.reject(new Failure('Interrupted.')));
  try {
    await Promise.race([interrupted, withoutServices(dir, shape).then(() => withServices(dir, shape))]);
  } finally {
    await runDrover('down', '--dir', dir);
    await rm(dir, { recursive: true });
  }
});
