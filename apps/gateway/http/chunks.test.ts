import { PassThrough } from 'node:stream';
import { chunksOf, SILENCE_MS } from './chunks';

beforeEach(() => jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate', 'queueMicrotask'] }));
afterEach(() => jest.useRealTimers());

test("a sender's silence ends a transfer, and a slow reader's does not", async () => {
  const stream = new PassThrough();
  const chunks = chunksOf(stream, 'url');
  stream.write('one');
  await chunks.next();
  jest.advanceTimersByTime(10 * SILENCE_MS);
  stream.write('two');
  expect(await chunks.next()).toMatchObject({ value: Buffer.from('two') });

  const refused = expect(chunks.next()).rejects.toThrow('url: nothing arrived for 60 s');
  await jest.advanceTimersByTimeAsync(SILENCE_MS);
  await refused;
});
