import { randomBytes, randomUUID } from 'node:crypto';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import type { NatsConnection } from 'nats';
import { startNats } from '../../apps/launcher/backing';
import { connectAs, newDir, quiet, started } from '../../apps/launcher/backing/backing.testing';
import { NobodyAnswers, Requests } from './requests';
import { encodeJson } from './wire';

const PIECE = 512 * 1024;
const LONG_MS = 30_000;
const NEVER = new AbortController().signal;

let connection: NatsConnection;
let requests: Requests;
let subject: string;

beforeEach(async () => {
  connection = await connectAs((await started(startNats(await newDir(), quiet))).nats);
  requests = new Requests(connection);
  subject = `drover.test.${randomUUID()}`;
});

test('one of those that answer gets a question, and the asker gets its answer or what it threw', async () => {
  const heard: unknown[] = [];
  const handle = (data: any) => {
    heard.push(data);
    return data.fail ? Promise.reject(new Error('no luck')) : Promise.resolve(Buffer.from('yes'));
  };
  const stops = [requests.answer(subject, handle), requests.answer(subject, handle)];
  for (const stray of [{ type: 'an.event' }, { pattern: 'another', data: {} }])
    connection.publish(subject, encodeJson(stray));
  expect(String(await requests.ask(subject, { fail: false }, LONG_MS))).toBe('yes');
  await expect(requests.ask(subject, { fail: true }, LONG_MS)).rejects.toThrow('no luck');
  expect(heard).toEqual([{ fail: false }, { fail: true }]);

  for (const stop of stops) stop();
  await expect(requests.ask(subject, {}, LONG_MS)).rejects.toStrictEqual(new NobodyAnswers('none is running'));
  requests.answer(subject, () => new Promise(() => undefined));
  await expect(requests.ask(subject, {}, 50)).rejects.toThrow('no answer came');
});

test('a stream of any length arrives whole, also if its reader comes first', async () => {
  for (const sizes of [[], [PIECE], [1, 0, PIECE - 1, 3 * PIECE + 7, 5]]) {
    const chunks = sizes.map((size) => randomBytes(size));
    const taken = buffer(requests.take(subject, NEVER));
    await connection.flush();
    await requests.offer(subject, Readable.from(chunks), NEVER);
    expect((await taken).equals(Buffer.concat(chunks))).toBe(true);
  }
});

function counted(failAt = Infinity) {
  const source = { pieces: 0, [Symbol.asyncIterator]: each };
  async function* each() {
    for (; source.pieces < failAt; yield await Promise.resolve(Buffer.alloc(PIECE))) source.pieces += 1;
    throw new Error('the disk broke');
  }
  return source;
}

test('a source is read only as far as its reader has come, and is told when that leaves', async () => {
  const source = counted();
  const offered = requests.offer(subject, source, NEVER);
  const pieces = requests.take(subject, NEVER);
  await pieces.next();
  await pieces.next();
  await pieces.return(undefined);
  await expect(offered).rejects.toThrow('its reader went away');
  expect(source.pieces).toBe(2);
});

test('a stream whose source fails, or is withdrawn, does not pass for a short one', async () => {
  await Promise.all([
    expect(requests.offer(subject, counted(1), NEVER)).rejects.toThrow('the disk broke'),
    expect(buffer(requests.take(subject, NEVER))).rejects.toThrow('the disk broke'),
  ]);
  const stopping = new AbortController();
  const offered = requests.offer(subject, counted(), stopping.signal);
  const pieces = requests.take(subject, NEVER);
  await pieces.next();
  stopping.abort(new Error('stopping'));
  await expect(offered).rejects.toThrow('stopping');
  await expect(pieces.next()).rejects.toBeInstanceOf(NobodyAnswers);
  await expect(requests.take(subject, AbortSignal.timeout(100)).next()).rejects.toMatchObject({ name: 'TimeoutError' });
});
