import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { Unconfirmed } from './unconfirmed';

test.each([0, 2, 3, 4, 6])('a body that was read up to 6 is read again from %d', async (doneBytes) => {
  const chunks = ['abc', 'def', 'ghi'].map((chunk) => Buffer.from(chunk));
  const body = new Unconfirmed(Readable.from(chunks)[Symbol.asyncIterator]());
  for await (const chunk of body.from(0)) {
    body.confirm(Math.min(doneBytes, 1));
    if (String(chunk) === 'def') break;
  }
  expect(await text(body.from(doneBytes))).toBe('abcdefghi'.slice(doneBytes));
});

test('a receiver that reads and never confirms is given up after 64 MiB', async () => {
  const chunks = Array<Buffer>(100).fill(Buffer.alloc(1 << 20));
  const body = new Unconfirmed(Readable.from(chunks)[Symbol.asyncIterator]());
  let read = 0;
  const reading = Readable.from(body.from(0)).forEach(() => void read++);
  await expect(reading).rejects.toThrow('does not say that it has written it');
  expect(read).toBeLessThanOrEqual(64);
});
