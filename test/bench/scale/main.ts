// A large cluster with its default timers, and live heartbeats from another process. docs/reference/benchmarks.md has the method.
import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { setPriority } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '#libs/client';
import { routes } from '#libs/contract';
import { Failure } from '#libs/runtime';
import { type BenchCluster, cpuMs, memoryMiB, startUp, withCluster } from '../cluster';
import { median, runBenchmark, seconds } from '../report';
import { until } from '../until';
import { INSTANCE, Traffic } from './traffic';

const FLAGS = ['--hosts', '0'];
const INSTANCES_PER_HOST = 20;
const RACKS = 10;
const POLL_MS = 1000;
const SAMPLE_MS = 10_000;
/** Longer than it takes to find a host silent and fence it. */
const WATCH_MS = 30_000;
const HOSTS_NICENESS = 10;
const FAILURE_EVENTS = ['host.down', 'host.fenced', 'instance.orphaned', 'instance.failed'].map(
  (type) => `drover.${type}`,
);

const report = (figures: object): void => console.log(JSON.stringify(figures));

const untilRunning = (client: Client, count: number): Promise<number> =>
  until(
    `${count} running instances`,
    async () => (await client.call(routes.getCluster)).instances.running === count,
    POLL_MS,
  );

async function untilFollowed(client: Client): Promise<void> {
  const { position } = await client.call(routes.adminStatus);
  const hasFollowed = async (): Promise<boolean> =>
    (await client.call(routes.adminStatus)).followers.every((follower) => follower.position >= position);
  await until('the projections, usage and the stream', hasFollowed, POLL_MS);
}

const answerOf = (hosts: ChildProcess): Promise<unknown> => once(hosts, 'message');

function tell(hosts: ChildProcess, order: 'add a rack' | 'reconnect'): Promise<unknown> {
  hosts.send(order);
  return answerOf(hosts);
}

/** A rack at a time, each filled before the next comes. Gives the instances' names. */
async function grow(client: Client, hosts: ChildProcess, perRack: number): Promise<string[]> {
  const names: string[] = [];
  const count = (perRack * INSTANCES_PER_HOST) / 2;
  await answerOf(hosts);
  for (let rack = 1; rack <= RACKS; rack++) {
    await tell(hosts, 'add a rack');
    await until('the hosts', async () => (await client.call(routes.getCluster)).hosts.up === rack * perRack);
    for (const name of [`a${rack}`, `b${rack}`]) {
      await client.call(routes.createInstance, { body: { ...INSTANCE, name, count } });
      for (let n = 1; n <= count; n++) names.push(`${name}-${n}`);
    }
    await untilRunning(client, names.length);
  }
  return names;
}

/** Real hosts have processors of their own, so these give way to the control plane. */
function giveWay({ pid = 0 }: ChildProcess): void {
  for (const thread of readdirSync(`/proc/${pid}/task`)) setPriority(Number(thread), HOSTS_NICENESS);
}

/** Memory is the median of each minute's samples. */
async function hold({ up }: BenchCluster, hosts: ChildProcess, traffic: Traffic, minutes: number): Promise<object> {
  const samples: number[] = [];
  const sampler = setInterval(() => void memoryMiB(up.pid).then((miB) => samples.push(miB)), SAMPLE_MS);
  const [began, upMs, hostsMs] = [performance.now(), cpuMs(up.pid), cpuMs(hosts.pid)];
  const timings = await traffic.during(minutes * 60_000).finally(() => clearInterval(sampler));
  const coresOf = (usedMs: number): number => Number((usedMs / (performance.now() - began)).toFixed(2));
  const perMinute = 60_000 / SAMPLE_MS;
  return {
    ...timings,
    cores: { controlPlane: coresOf(cpuMs(up.pid) - upMs), hosts: coresOf(cpuMs(hosts.pid) - hostsMs) },
    peakMiB: Math.max(...samples),
    minutesMiB: Array.from({ length: minutes }, (_, i) => median(samples.slice(i * perMinute, (i + 1) * perMinute))),
  };
}

async function reconnect(hosts: ChildProcess, traffic: Traffic): Promise<object> {
  const began = performance.now();
  const back = tell(hosts, 'reconnect').then(() => seconds(performance.now() - began));
  return { ...(await traffic.during(back.then(() => sleep(WATCH_MS)))), allBackSeconds: await back };
}

/** It takes the manager with it, and every other service, Postgres and NATS. */
async function restart({ up, dir, url, client }: BenchCluster): Promise<object> {
  up.kill('SIGKILL');
  await once(up, 'exit');
  const began = performance.now();
  const ready = startUp(dir, [...FLAGS, '--listen', new URL(url).host]);
  await until('the gateway', () => fetch(`${url}/healthz`).then(Boolean, () => false));
  await client.call(routes.createInstance, { body: { ...INSTANCE, name: 'after' } });
  const acknowledgedSeconds = seconds(performance.now() - began);
  const { state } = await client.call(routes.getInstance, { ref: 'after', query: { wait: ['running'], timeout: 60 } });
  if (state !== 'running') throw new Failure(`A minute after the restart, a new instance is ${state}.`);
  const runningSeconds = seconds(performance.now() - began);
  await ready;
  return { acknowledgedSeconds, runningSeconds };
}

async function requireNoFailure(client: Client): Promise<void> {
  const { position } = await client.call(routes.getCluster);
  for (let after = 0; after < position;) {
    const { items, next } = await client.call(routes.listEvents, { query: { after, type: FAILURE_EVENTS } });
    if (items[0]) throw new Failure(`The log has ${items.length} or more like this: ${JSON.stringify(items[0])}`);
    after = next;
  }
  report({ events: position, failures: 0 });
}

async function measure(cluster: BenchCluster, hosts: ChildProcess, perRack: number, minutes: number): Promise<void> {
  const { client } = cluster;
  const began = performance.now();
  const names = await grow(client, hosts, perRack);
  const [total, traffic] = [names.length, new Traffic(client, names)];
  report({ hosts: perRack * RACKS, instances: total, grownSeconds: seconds(performance.now() - began) });
  await untilFollowed(client);
  report({ followedSeconds: seconds(performance.now() - began) });
  giveWay(hosts);
  await sleep(WATCH_MS);
  report({ steady: await hold(cluster, hosts, traffic, minutes) });
  report({ reconnect: await reconnect(hosts, traffic) });
  await untilRunning(client, total);
  report({ restart: await restart(cluster) });
  await sleep(WATCH_MS);
  await untilRunning(client, total + 1);
  await requireNoFailure(client);
}

runBenchmark(async ([perRack = '1000', minutes = '10']) => {
  if (![perRack, minutes].every((text) => /^[1-9]\d*$/.test(text)))
    throw new Failure('Usage: bench:scale -- [HOSTS_IN_EACH_OF_TEN_RACKS [MINUTES]]');
  await withCluster(FLAGS, async (cluster) => {
    const hosts = fork(join(__dirname, 'hosts.js'), [cluster.dir, perRack]);
    const ended = once(hosts, 'exit').then(() => Promise.reject(new Failure('The process of the hosts has ended.')));
    await Promise.race([measure(cluster, hosts, Number(perRack), Number(minutes)), ended]).finally(() => hosts.kill());
  });
});
