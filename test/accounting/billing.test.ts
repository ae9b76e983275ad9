import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { EventStream } from '#libs/bus';
import { signalServer } from '../support/cluster';
import { eventually } from '../support/eventually';
import { drover, type Program } from '../support/program';
import { relayOf } from '../support/roles';
import { Services } from '../support/services';
import {
  expectUsage,
  lastBill,
  positions,
  range,
  startBilling,
  STREAM,
  streamed,
  withJetStream,
} from '../support/stream';

const ROUNDS = 4;
const COUNT = 20;

const services = new Services();

beforeAll(() => services.start('cluster-manager', 'scheduler', 'orchestrator', 'host-monitor'));
afterAll(() => services.remove());

function kept(program: Program): Program {
  services.onRemove(() => program.stop('SIGKILL'));
  return program;
}

async function startHost(name: string): Promise<Program> {
  const { joinToken } = await services.api.post('/v1/hosts', { name });
  const flags = ['--driver', 'sim', '--cores', '200', '--memory', '64G', '--dir', join(services.dir, name)];
  const agent = kept(drover(['agent', '--join', joinToken, ...flags]));
  await services.api.shows(`/v1/hosts/${name}`, { state: 'up' });
  return agent;
}

/** Takes an instance through its life again and again. Whatever is refused during an outage is tried in a later turn. */
async function exercise(name: string, stopped: AbortSignal): Promise<void> {
  const { api } = services;
  const path = `/v1/instances/${name}`;
  // A command that dies with NATS is answered only after seconds, and the load must go on meanwhile.
  const send = (method: string, action: string, body?: object) =>
    Promise.race([api.send(method, path + action, body).catch(() => undefined), sleep(1000)]);
  for (let turn = 0; !stopped.aborted; turn++) {
    const { state } = await api.get(path);
    if (state === 'running') await send('POST', turn % 2 ? '/stop' : '/migrate');
    if (state === 'stopped') {
      await send('PATCH', '', { cores: 1 + (turn % 5), memoryMiB: 100 + turn });
      await send('POST', '/start');
    }
    await sleep(300);
  }
}

const lastStreamed = () =>
  withJetStream(services.backing.nats, async ({ streams }) => {
    const message = await streams.getMessage(STREAM, { last_by_subj: 'drover.events.>' });
    return Number(message.json<any>().id);
  });

/** Waits until the relay has sent events that are not yet in the log. */
async function flows(): Promise<void> {
  const position = await services.api.position();
  await eventually(async () => expect(await lastStreamed()).toBeGreaterThan(position + COUNT));
}

test('a batch that has lost its place to another relay adds nothing to the stream', async () => {
  const stream = await EventStream.connect(services.backing);
  services.onRemove(() => stream.close());
  const batch = (first: number, last: number) =>
    range(first, last).map((id) => ({
      type: 'a.b',
      body: Buffer.from(`{"id":${id},"type":"drover.a.b"}`),
    }));
  await stream.create(2 ** 20);
  await stream.append(0, batch(1, 5));
  // By their sequences alone, the later messages of each would fit.
  await expect(stream.append(0, batch(101, 110))).rejects.toThrow('wrong last');
  await expect(stream.append(3, batch(201, 210))).rejects.toThrow('wrong last');
  await expect(stream.append(6, batch(7, 10))).rejects.toThrow('wrong last');
  expect(positions(await streamed(services.backing.nats))).toEqual(range(1, 5));
  await withJetStream(services.backing.nats, ({ streams }) => streams.delete(STREAM));
});

test('a stream that NATS has no room for is made smaller', async () => {
  const stream = await EventStream.connect(services.backing);
  services.onRemove(() => stream.close());
  await stream.create(2 ** 52);
  expect((await stream.inspect())?.maxBytes).toBeLessThan(2 ** 52);
  await withJetStream(services.backing.nats, ({ streams }) => streams.delete(STREAM));
});

test('a bill from the stream agrees with /v1/usage, though the sink and NATS keep dying and the stream is deleted', async () => {
  const { api, dir, backing } = services;
  const prices = (coreHour: string, memoryGiBHour: string) => ({
    prices: { currency: 'EUR', coreHour, memoryGiBHour },
  });
  let sink = services.serve('accounting-sink');
  await eventually(() =>
    api.patch('/v1/settings', { heartbeatMs: 300, maxMigrations: 8, ...prices('0.0317', '0.0043') }),
  );
  const [, silenced] = await Promise.all([startHost('h1'), startHost('h2')]);
  const billing = kept(startBilling(dir, api, backing.nats, '--by', 'instance'));
  await api.create('vm', { count: COUNT });
  await api.running('steady', { host: 'h2', cores: 3 });
  const stopping = new AbortController();
  const load = Promise.all(range(1, COUNT).map((index) => exercise(`vm-${index}`, stopping.signal)));
  services.onRemove(() => (stopping.abort(), load));

  for (const round of range(1, ROUNDS)) {
    // A sink that loses NATS gives up its turn, so the newer of the two may be the one that relays.
    const other = services.serve('accounting-sink');
    const relay = await relayOf(sink, other);
    await flows();
    await relay.stop('SIGKILL');
    if (relay === sink) sink = other;
    await flows();
    if (round === 1) await eventually(() => api.patch('/v1/settings', prices('41.5', '7.000000123')));
    if (round === 2) await withJetStream(backing.nats, ({ streams }) => streams.delete(STREAM));
    await flows();
    await signalServer(dir, 'nats', 'SIGKILL');
  }
  await flows();
  stopping.abort();
  await load;
  await api.patch('/v1/settings', { hostTimeoutMs: 2000 });
  await silenced.stop('SIGKILL');
  await api.reaches('steady', 'orphaned');
  await api.running('last', { host: 'h1' });

  const log = await api.events();
  const count = (type: string) => log.filter((event) => event.type === `drover.instance.${type}`).length;
  for (const type of ['stopped', 'changed', 'migrated']) expect([type, count(type) > ROUNDS]).toEqual([type, true]);
  await eventually(async () => expect(await streamed(backing.nats)).toEqual(await api.events()));
  await eventually(() => expect(lastBill(billing).position).toBeGreaterThanOrEqual(log.length));
  const bill = lastBill(billing);
  expect(bill.items.length).toBeGreaterThan(COUNT);
  expect(bill.items.some(({ orphanedMs }: any) => orphanedMs !== '0')).toBe(true);
  await expectUsage(api, bill, 'instance');
  expect(billing.stderr).not.toContain('HTTP');
});
