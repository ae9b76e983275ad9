// The stream in a NATS cluster of three.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { requireProgram } from '#libs/runtime';
import { choosePort } from '../../apps/launcher/backing/ports';
import { eventually } from '../../test/support/eventually';
import { EventStream } from './event-stream';

type Server = { name: string; port: number; route: number; http: number; child?: ChildProcess };

const STORE_BYTES = 2 ** 26;

const dir = mkdtempSync(join(tmpdir(), 'drover-nats-'));
const servers: Server[] = [];
let stream: EventStream;

function start(server: Server): void {
  const { name, port, route, http } = server;
  const config = {
    ...{ server_name: name, host: '127.0.0.1', port, http: `127.0.0.1:${http}` },
    jetstream: { store_dir: join(dir, name), max_file_store: STORE_BYTES },
    cluster: {
      name: 'c',
      listen: `127.0.0.1:${route}`,
      routes: servers.map((each) => `nats://127.0.0.1:${each.route}`),
    },
  };
  writeFileSync(join(dir, `${name}.conf`), JSON.stringify(config));
  server.child = spawn(requireProgram('nats-server'), ['--config', join(dir, `${name}.conf`)], { stdio: 'ignore' });
}

const stop = ({ child }: Server, signal: NodeJS.Signals) => child?.kill(signal) && once(child, 'exit');

/** That server's own copy. */
async function copyOn({ http }: Server): Promise<any> {
  const response = await fetch(`http://127.0.0.1:${http}/jsz?streams=true`, { signal: AbortSignal.timeout(10_000) });
  return ((await response.json()) as any).account_details[0].stream_detail[0];
}

const batch = (first: number, count: number) =>
  Array.from({ length: count }, (_, index) => {
    const id = String(first + index);
    const event = { source: '/drover/c/1', id, type: 'drover.a.b', subject: 'a/1', time: '' };
    return { type: 'a.b', body: Buffer.from(JSON.stringify(event)) };
  });

beforeAll(async () => {
  for (const name of ['a', 'b', 'c'])
    servers.push({ name, port: await choosePort(), route: await choosePort(), http: await choosePort() });
  servers.forEach(start);
  stream = await eventually(() => EventStream.connect({ nats: { url: `nats://127.0.0.1:${servers[0]!.port}` } }));
});

afterAll(async () => {
  await stream.close();
  await Promise.all(servers.map((server) => stop(server, 'SIGKILL')));
  rmSync(dir, { recursive: true });
});

test('a stream that no server of a cluster has room for is made smaller', async () => {
  await eventually(() => stream.create(STORE_BYTES * 3));
  expect((await stream.inspect())?.maxBytes).toBeLessThanOrEqual(STORE_BYTES);
});

test('a replica that restarts in the middle of a batch ends with all of it', async () => {
  await eventually(async () => (await stream.inspect()) ?? stream.create(STORE_BYTES / 2));
  const leader = await eventually(async () => {
    await stream.replicate();
    const { cluster } = await copyOn(servers[0]!);
    await Promise.all(servers.map(copyOn));
    expect(cluster.leader).toBeDefined();
    return cluster.leader;
  });
  const replica = servers.slice(1).find(({ name }) => name !== leader)!;
  const count = 20_000;
  const appending = stream.append(0, batch(1, count));
  await eventually(async () => expect((await copyOn(replica)).state.messages).toBeGreaterThan(0));
  await stop(replica, 'SIGTERM');
  await appending;
  // A server that starts has forgotten the id of a last message that is older than this.
  await sleep(1500);
  start(replica);
  await stream.append(count, batch(count + 1, 10));
  for (const server of servers)
    await eventually(async () => expect((await copyOn(server)).state.messages).toBe(count + 10));
});

test('a stream that skips events is found out, though no message was deleted', async () => {
  const { sequence, hasHoles } = (await stream.inspect())!;
  await stream.append(sequence, batch(sequence + 5, 2));
  expect([hasHoles, (await stream.inspect())?.hasHoles]).toEqual([false, true]);
});
