import { PassThrough } from 'node:stream';
import { chunksOf, SILENCE_MS, wholeBody } from './chunks';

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

test('a body that is held whole may reach its limit, and not pass it', async () => {
  const read = (text: string): Promise<Buffer> =>
    wholeBody(new PassThrough().end(text), 4, () => new Error('too large'));
  expect(String(await read('four'))).toBe('four');
  await expect(read('fives')).rejects.toThrow('too large');
});
