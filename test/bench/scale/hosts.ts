// The process of the simulated hosts, which come in ten racks. Those of the earliest join as real hosts do, each with a login
// and a connection of its own. The others share one connection.
import { readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { Events, type NatsConnection } from 'nats';
import pino from 'pino';
import { startSimulatedHost } from '#apps/node-agent';
import { connectNats } from '#libs/bus/wire';
import { routes } from '#libs/contract';
import { DEFAULT_SETTINGS } from '#libs/domain';
import { readClusterFile } from '../cluster';
import { runBenchmark } from '../report';

const SIZE = { cores: 64, memoryMiB: 256 * 1024, coreRatio: 1 };
const AT_ONCE = 50;
const quiet = pino({ enabled: false });

async function reconnect(nats: NatsConnection): Promise<void> {
  const statuses = nats.status();
  await nats.reconnect();
  for await (const { type } of statuses) if (type === Events.Reconnect) return;
}

runBenchmark(async ([dir = '', perRack]) => {
  process.on('disconnect', () => process.exit());
  const { client, nats } = await readClusterFile(dir);
  const creds = await readFile(nats.credsFile, 'utf8');
  const shared = await connectNats({ url: nats.url, creds }, 'hosts', quiet);
  const own: NatsConnection[] = [];

  async function start(index: number): Promise<void> {
    const name = `sim-${index + 1}`;
    const { joinToken: token = '' } = await client.call(routes.registerHost, { body: { name } });
    const joined = index < Number(perRack) ? await client.call(routes.join, { body: { token } }) : undefined;
    const connection = joined ? await connectNats(joined.nats, name, quiet) : shared;
    if (joined) own.push(connection);
    // Machines do not beat in step.
    void sleep(Math.random() * DEFAULT_SETTINGS.heartbeatMs).then(() =>
      startSimulatedHost(name, SIZE, connection, quiet),
    );
  }

  let started = 0;
  async function addRack(): Promise<void> {
    for (const end = started + Number(perRack); started < end;)
      await Promise.all(Array.from({ length: Math.min(AT_ONCE, end - started) }, () => start(started++)));
  }

  process.on('message', (order) => {
    const work = order === 'add a rack' ? addRack() : Promise.all(own.map(reconnect));
    void work.then(() => process.send?.('done'));
  });
  process.send?.('done');
});
