// How long a dead host's guest is away, and how long a fence takes to place many. The settings are the defaults.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '#libs/client';
import { hostActionRoute, hostActions, type InstanceView, routes } from '#libs/contract';
import { DEFAULT_SETTINGS } from '#libs/domain';
import { Failure } from '#libs/runtime';
import { killGuarded } from '../support/processes';
import { type BenchCluster, withCluster } from './cluster';
import { KillableHost } from './killable-host';
import { median, runBenchmark, seconds } from './report';
import { until } from './until';

const DEFAULT_ROUNDS = 5;
const NAME = 'vm';
const GUESTS = 1000;
const SURVIVORS = ['--hosts', '0', '--sim-hosts', '20', '--sim-cores', '64'];
const COUNT_PERIOD_MS = 10;

type Absence = Readonly<{ runningMs: number; answeringMs: number }>;
type Relocation = Readonly<{ placedMs: number; runningMs: number }>;

const guestOf = (client: Client): Promise<InstanceView> => client.call(routes.getInstance, { ref: NAME });

/** It waits for a guest that is still booting. */
async function bootOf(client: Client): Promise<string> {
  const command = ['cat', '/proc/sys/kernel/random/boot_id'];
  const { exitCode, stdout } = await client.call(routes.exec, { ref: NAME, body: { command } });
  if (exitCode !== 0) throw new Failure('The guest did not tell its boot id.');
  return stdout;
}

async function loseHost(client: Client, host: KillableHost, delayMs: number): Promise<Absence> {
  const boot = await bootOf(client);
  await sleep(delayMs);

  const diedAt = performance.now();
  const agentEnded = host.killAgent();
  killGuarded(host.dir);
  await agentEnded;
  const runningAt = await until('the guest to run elsewhere', async () => {
    const guest = await guestOf(client);
    return guest.state === 'running' && guest.host !== host.name;
  });
  if ((await bootOf(client)) === boot) throw new Failure('The guest did not boot again.');
  return { runningMs: runningAt - diedAt, answeringMs: performance.now() - diedAt };
}

async function loseHosts(cluster: BenchCluster, rounds: number): Promise<Absence[]> {
  const { client, dir } = cluster;
  const hosts = ['a', 'b'].map((name) => new KillableHost(cluster, name, ['--shared-dir', join(dir, 'shared')]));
  try {
    for (const host of hosts) await host.start();
    await client.call(routes.createInstance, { body: { name: NAME, image: 'tiny', memoryMiB: 128, ha: true } });
    await until('the guest to run', async () => (await guestOf(client)).state === 'running');
    const absences = [];
    for (let round = 0; round < rounds; round++) {
      const guest = await guestOf(client);
      const host = hosts.find(({ name }) => name === guest.host);
      if (!host) throw new Failure(`The guest is ${guest.state}: ${guest.reason}`);
      // A boot takes much the same time in each round, so the deaths would all fall at one point between two heartbeats.
      absences.push(await loseHost(client, host, (DEFAULT_SETTINGS.heartbeatMs * round) / rounds));
      await host.start();
    }
    return absences;
  } finally {
    await Promise.all(hosts.map((host) => host.killAgent()));
  }
}

async function fenceFullHost(cluster: BenchCluster): Promise<Relocation> {
  const { client } = cluster;
  const act = (verb: 'cordon' | 'uncordon' | 'fence', ref: string): Promise<unknown> =>
    client.call(hostActionRoute(verb, hostActions[verb]), { ref });
  const allAre = (state: string): Promise<number> =>
    until(
      `all to be ${state}`,
      async () => (await client.call(routes.getCluster)).instances[state] === GUESTS,
      COUNT_PERIOD_MS,
    );
  const { items: survivors } = await client.call(routes.listHosts);
  const full = new KillableHost(cluster, 'full', ['--driver', 'sim', '--cores', `${GUESTS}`, '--memory', '1048576']);
  try {
    await full.start();
    for (const { name } of survivors) await act('cordon', name);
    await client.call(routes.createInstance, { body: { name: NAME, driver: 'sim', ha: true, count: GUESTS } });
    await allAre('running');
    for (const { name } of survivors) await act('uncordon', name);
  } finally {
    await full.killAgent();
  }
  await allAre('orphaned');

  const sentAt = performance.now();
  await act('fence', full.name);
  const placedMs = performance.now() - sentAt;
  const runningMs = (await allAre('running')) - sentAt;
  const { state, instances } = await client.call(routes.getHost, { ref: full.name });
  if (state !== 'fenced' || instances > 0) throw new Failure(`The host is ${state}, with ${instances} instances.`);
  return { placedMs, runningMs };
}

const summary = (timesMs: readonly number[], digits: number): object => ({
  median: seconds(median(timesMs), digits),
  rounds: timesMs.map((ms) => seconds(ms, digits)),
});

runBenchmark(async ([given]) => {
  const rounds = Number(given ?? DEFAULT_ROUNDS);
  if (!Number.isInteger(rounds) || rounds < 1) throw new Failure(`${given} is not a number of rounds.`);
  const relocations: Relocation[] = [];
  for (let round = 0; round < rounds; round++) relocations.push(await withCluster(SURVIVORS, fenceFullHost));
  console.log(
    JSON.stringify({
      guests: GUESTS,
      fenceToPlacedSeconds: summary(
        relocations.map(({ placedMs }) => placedMs),
        2,
      ),
      fenceToRunningSeconds: summary(
        relocations.map(({ runningMs }) => runningMs),
        2,
      ),
    }),
  );
  const absences = await withCluster(['--hosts', '0'], (cluster) => loseHosts(cluster, rounds));
  console.log(
    JSON.stringify({
      deathToRunningSeconds: summary(
        absences.map(({ runningMs }) => runningMs),
        1,
      ),
      deathToAnswerSeconds: summary(
        absences.map(({ answeringMs }) => answeringMs),
        1,
      ),
    }),
  );
});
