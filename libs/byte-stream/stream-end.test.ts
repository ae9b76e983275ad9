import { duplexPair } from 'node:stream';
import { text } from 'node:stream/consumers';
import { GatewayEnd, serveStream } from '.';

beforeEach(() => jest.useFakeTimers({ doNotFake: ['nextTick'] }));
afterEach(() => jest.useRealTimers());

test('an end that falls silent is given up after 30 s', async () => {
  const stream = new GatewayEnd(duplexPair()[0], 'the host');
  await jest.advanceTimersByTimeAsync(29_000);
  expect(stream.destroyed).toBe(false);
  await jest.advanceTimersByTimeAsync(2000);
  expect(stream.errored?.message).toBe('the connection to the host was lost: it fell silent');
});

test('a stream that is idle, or is not read, lasts', async () => {
  const [near, far] = duplexPair();
  void serveStream(far, async (end) => {
    await new Promise((resolve) => setTimeout(resolve, 100_000));
    await end.send(Buffer.from('late'));
  });
  const stream = new GatewayEnd(near, 'the host');
  await jest.advanceTimersByTimeAsync(200_000);
  expect(await text(stream)).toBe('late');
});
