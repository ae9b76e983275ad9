// Kills and freezes each process of a replicated cluster in turn, under load, and then checks the promises.
import { execFile } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Client } from '#libs/client';
import { type EventView, routes } from '#libs/contract';
import { Failure, messageOf } from '#libs/runtime';
import { DROVER } from '../cluster';
import { runBenchmark } from '../report';
import { type ChaosHost, guardHosts, HOST_COUNT, HOST_SIZE, isMarked, startHost } from './hosts';
import { Load } from './load';
import { awaited } from './member';
import { membersOf, planSite, type Site, startSite } from './site';
import { fullRound, shortRound, FaultInjector } from './faults';
import { faultsIn } from './verdict';

type CleanUps = (() => unknown)[];

async function eventsOf(gateway: Client, after = 0): Promise<EventView[]> {
  const { items, next } = await gateway.call(routes.listEvents, { query: { after, limit: 10_000 } });
  return next === after ? [] : [...items, ...(await eventsOf(gateway, next))];
}

async function verify({ gateways: [{ url }], token }: Site): Promise<string[]> {
  const env = { PATH: process.env.PATH, HOME: process.env.HOME, DROVER_URL: url, DROVER_TOKEN: token };
  return new Promise((resolve) => {
    execFile(DROVER, ['admin', 'verify'], { env }, (error, stdout, stderr) =>
      resolve(error ? [`drover admin verify: ${stdout}${stderr}`] : []),
    );
  });
}

async function judge(site: Site, hosts: readonly ChaosHost[], { ledger }: Load): Promise<void> {
  const faults = [...ledger.faults, ...(await verify(site))];
  const events = await eventsOf(site.gateways[0]);
  faults.push(...faultsIn(events, ledger, HOST_SIZE));
  for (const host of hosts)
    if (await isMarked(site, host)) faults.push(`${host.name} was alive, and its slot was marked`);
  for (const { name, isAlive } of membersOf(site)) if (!isAlive) faults.push(`${name} ended by itself`);
  if (faults.length > 0) throw new Failure(faults.slice(0, 20).join('\n'));
  const count = (type: string): number => events.filter((event) => event.type === `drover.${type}`).length;
  console.log(
    `${ledger.created.size + ledger.destroyed.size} commands acknowledged, none lost or doubled. ` +
      `${count('instance.placed')} placements, no host overfull. No live host fenced, ${count('host.down')} called down. ` +
      `${count('cluster.restored')} new generations. drover admin verify is clean.`,
  );
}

/** Shows that the check of fences could have failed: a host that does go silent trips it. */
async function silence(site: Site, host: ChaosHost): Promise<void> {
  await host.stop();
  const body = { heartbeatMs: 200, hostTimeoutMs: 1500, leaseMs: 1200 };
  await site.gateways[0].call(routes.changeSettings, { body });
  await awaited(`the mark of ${host.name}, which was silenced`, () => isMarked(site, host));
  console.log(`As a control, ${host.name} was silenced, and its slot was marked.`);
}

async function play(site: Site, isShort: boolean, cleanUps: CleanUps): Promise<void> {
  await startSite(site);
  const [gateway] = site.gateways;
  await awaited('a leader', async () => !!(await gateway.call(routes.readiness)));
  // A doubled creation must show as two instances. Quicker heartbeats leave a busy machine more of the host timeout.
  const body = { allowDuplicateNames: true, ...(isShort && { heartbeatMs: 500 }) };
  await gateway.call(routes.changeSettings, { body });
  const hosts: ChaosHost[] = [];
  cleanUps.push(() => Promise.all(hosts.map((host) => host.stop())));
  while (hosts.length < HOST_COUNT) hosts.push(await startHost(site, hosts.length));
  await guardHosts(site);

  const load = new Load(site.gateways, isShort ? 1000 : 50);
  cleanUps.push(() => load.abandon());
  await load.served(2);
  for (const { name, run } of (isShort ? shortRound : fullRound)(site, new FaultInjector(site, load))) {
    console.log(`${name}: ${await run()}`);
    await load.served(2);
  }
  await load.finish();
  await judge(site, hosts, load);
  for (const host of hosts.slice(0, 1)) await silence(site, host);
}

runBenchmark(async (args) => {
  if (args.some((arg) => arg !== '--short')) throw new Failure('Usage: npm run chaos [-- --short]');
  const isShort = args.length > 0;
  const dir = await mkdtemp(join(tmpdir(), 'drover-chaos-'));
  const site = await planSite(dir, isShort);
  const killAll = (): Promise<unknown> => Promise.all(membersOf(site).map((member) => member.kill()));
  // A frozen process would never act on a signal of its own.
  process.once('exit', () => void killAll());
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));
  const cleanUps: CleanUps = [killAll];
  try {
    await play(site, isShort, cleanUps);
  } catch (error) {
    throw new Failure(`${messageOf(error)}\nThe logs are in ${dir}.`);
  } finally {
    for (const cleanUp of cleanUps.reverse()) await cleanUp();
  }
  await rm(dir, { recursive: true });
});
