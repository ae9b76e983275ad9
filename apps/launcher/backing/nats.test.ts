import type { NatsConnection } from 'nats';
import { hostPermissions, NatsLogin } from '#libs/nats-keys';
import { connectAs, eventually, newDir, quiet, started } from './backing.testing';
import { startNats } from './index';

let service: NatsConnection;
let host: NatsConnection;

beforeEach(async () => {
  const { nats, natsKeys } = await started(startNats(await newDir(), quiet));
  const creds = await new NatsLogin().sign(natsKeys.services, 'h1', hostPermissions('h1'));
  [service, host] = await Promise.all([connectAs(nats), connectAs({ ...nats, creds })]);
});

async function listen(connection: NatsConnection, subjects: readonly string[]): Promise<string[]> {
  const heard: string[] = [];
  for (const subject of subjects) {
    connection.subscribe(subject, { callback: (error, message) => void (error ?? heard.push(message.subject)) });
  }
  await connection.flush();
  return heard;
}

test('a host can publish its own heartbeats and nothing else', async () => {
  const heard = await listen(service, ['>']);
  const forbidden = [
    'drover.log',
    'drover.commands',
    'drover.orders.h1',
    'drover.heartbeat.h2',
    'drover.heartbeat.h1.x',
    '_DROVER.x',
    '$JS.API.INFO',
  ];
  for (const subject of [...forbidden, 'drover.heartbeat.h1']) host.publish(subject);
  await eventually(() => expect(heard).not.toEqual([]));
  expect(heard).toEqual(['drover.heartbeat.h1']);
});

test('a host can hear its own orders and nothing else, even through wildcards', async () => {
  const forbidden = [
    'drover.log',
    'drover.commands',
    'drover.heartbeat.h2',
    'drover.orders.h2',
    'drover.call.h2',
    '_DROVER.x',
  ];
  const heard = await listen(host, [
    ...forbidden,
    '>',
    'drover.*',
    'drover.>',
    '_DROVER.>',
    'drover.orders.*',
    'drover.orders.h1',
  ]);
  for (const subject of [...forbidden, 'drover.orders.h1']) service.publish(subject);
  await eventually(() => expect(heard).not.toEqual([]));
  expect(new Set(heard)).toEqual(new Set(['drover.orders.h1']));
});

test('a host can answer a call', async () => {
  host.subscribe('drover.call.h1', { callback: (_, message) => void message.respond('pong') });
  await host.flush();
  expect((await service.request('drover.call.h1', 'ping', { timeout: 30_000 })).string()).toBe('pong');
});
