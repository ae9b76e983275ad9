import { SUBJECTS } from '#libs/bus';
import { HEARTBEAT_PREFIX } from '#libs/control';
import { HEARTBEATS, HeartbeatServer } from './heartbeat-server';

function serve() {
  const server = new HeartbeatServer({ deserializer: { deserialize: () => ({ pattern: SUBJECTS.echo, data: {} }) } });
  const handled: string[] = [];
  const note = async (heard: any) => {
    await new Promise(setImmediate);
    handled.push(heard.map(({ host }: any) => host).join());
  };
  server.addHandler(HEARTBEATS, note, true);
  server.addHandler(SUBJECTS.echo, async () => handled.push('echo'), true);
  const send = (channel: string, subject: string, text: string) =>
    server.getMessageHandler(channel)(null, { subject, data: Buffer.from(text) } as any);
  return {
    handled,
    beat: (host: string, text = '{"same":1}') => send(HEARTBEATS, HEARTBEAT_PREFIX + host, text),
    echo: () => send(SUBJECTS.echo, SUBJECTS.echo, '{}'),
  };
}

beforeEach(() => jest.useFakeTimers({ doNotFake: ['setImmediate', 'nextTick'] }));
afterEach(() => jest.useRealTimers());

async function settle() {
  for (let turn = 0; turn < 3; turn++) await new Promise(setImmediate);
}

test('an echo is handled after every heartbeat that came before it', async () => {
  const { handled, beat, echo } = serve();
  beat('a');
  beat('b');
  echo();
  await settle();
  expect(handled).toEqual(['a,b', 'echo']);
});

test('a short heartbeat waits for a moment, or for a whole one', async () => {
  const { handled, beat } = serve();
  beat('a');
  await settle();
  expect(handled).toEqual([]);
  beat('b', '{"runs":[]}');
  await settle();
  beat('c');
  jest.runAllTimers();
  await settle();
  expect(handled).toEqual(['a,b', 'c']);
});
