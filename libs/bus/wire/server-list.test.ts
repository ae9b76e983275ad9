import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect, Events } from 'nats';
import pino from 'pino';
import { requireProgram } from '#libs/runtime';
import { choosePort } from '../../../apps/launcher/backing/ports';
import { eventually } from '../../../test/support/eventually';
import { within } from '../../../test/support/limit';
import { SubjectServer } from '../nest';
import { connectNats, natsOptions } from './connect';

const servers: ChildProcess[] = [];

async function serve(port: number): Promise<ChildProcess> {
  const server = spawn(requireProgram('nats-server'), ['-a', '127.0.0.1', '-p', String(port)], { stdio: 'ignore' });
  servers.push(server);
  await eventually(async () => (await connect({ servers: `127.0.0.1:${port}` })).close());
  return server;
}

afterEach(() => Promise.all(servers.splice(0).map((server) => server.kill('SIGKILL') && once(server, 'exit'))));

const asAgent = (url: string) => connectNats({ url }, 'test', pino({ enabled: false }), { noRandomize: true });
const asService = (url: string) =>
  new SubjectServer({ ...natsOptions({ url }, 'test'), noRandomize: true }).createNatsClient();

test.each([
  ['an agent', 'was down at the start', asAgent, 1],
  ['an agent', 'was never tried', asAgent, 0],
  ['a Nest service', 'was down at the start', asService, 1],
  ['a Nest service', 'was never tried', asService, 0],
])('%s whose server is lost goes straight to one that %s', async (_who, _which, open, index) => {
  const ports = [await choosePort(), await choosePort()];
  const [own, other] = [ports[index]!, ports[1 - index]!];
  const server = await serve(own);
  const url = ports.map((port) => `nats://127.0.0.1:${port}`).join(',');
  const nats = await open(url);
  await serve(other);
  const statuses = nats.status();
  servers.shift();
  server.kill('SIGKILL');
  const tried: unknown[] = [];
  const watch = async () => {
    for await (const { type, data } of statuses) {
      if (type === 'reconnecting') tried.push(data);
      if (type === Events.Reconnect || tried.length > 1) break;
    }
  };
  await within(watch(), () => 'the client to connect again').finally(() => nats.close());
  expect(tried).toEqual([`127.0.0.1:${other}`]);
});
