import { randomBytes } from 'node:crypto';
import { appendFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Site } from '../storage/storage.testing';
import { ConsoleLogs, KEPT_BYTES } from './console-log';

const site = new Site();
const logs = new ConsoleLogs();
const pathOf = (name = 'web'): string => join(site.root, `${name}.console`);

/** Longer than a test may take, so only a wake-up can end it. */
const FOR_EVER_MS = 3_600_000;

async function drain(reader: ConsoleLogs, from: string): Promise<{ output: Buffer; cursor: string }> {
  const { output, cursor } = await reader.follow(pathOf(), from, 0);
  if (output.length === 0) return { output, cursor };
  const rest = await drain(reader, cursor);
  return { ...rest, output: Buffer.concat([output, rest.output]) };
}

test('a reader waits for a log to appear, is woken by each new output, and gets nothing when its time is up', async () => {
  let cursor: string | null = null;
  for (const text of ['login: ', 'root']) {
    const reading = logs.follow(pathOf(), cursor, FOR_EVER_MS);
    await sleep(20);
    appendFileSync(pathOf(), text);
    const chunk = await reading;
    expect(String(chunk.output)).toBe(text);
    cursor = chunk.cursor;
  }
  expect(await logs.follow(pathOf(), cursor, 10)).toEqual({ output: Buffer.alloc(0), cursor });
});

test('a cursor survives trims and restarts of the agent, and misses and repeats nothing', async () => {
  appendFileSync(pathOf(), '');
  let { cursor } = await logs.follow(pathOf(), null, 0);
  for (let round = 0; round < 3; round++) {
    appendFileSync(pathOf(), randomBytes(4 * KEPT_BYTES));
    ({ cursor } = await drain(logs, cursor));
    const [before, after] = [randomBytes(100_000), randomBytes(10)];
    appendFileSync(pathOf(), before);
    await logs.trim(pathOf());
    appendFileSync(pathOf(), after);
    expect(statSync(pathOf()).size).toBe(after.length);

    const read = await drain(new ConsoleLogs(), cursor);
    expect(read.output.equals(Buffer.concat([before, after]))).toBe(true);
    cursor = read.cursor;
  }
});

test('a reader that is new or has fallen behind gets the newest output', async () => {
  appendFileSync(pathOf(), 'old');
  const { cursor } = await logs.follow(pathOf(), null, 0);
  const noise = randomBytes(5 * KEPT_BYTES);
  appendFileSync(pathOf(), noise);
  await logs.trim(pathOf());
  expect((await drain(logs, cursor)).output.equals(noise.subarray(-KEPT_BYTES))).toBe(true);

  appendFileSync(pathOf(), 'new');
  const all = Buffer.concat([noise, Buffer.from('new')]);
  expect((await logs.follow(pathOf(), null, 0)).output.equals(all.subarray(-4096))).toBe(true);
  expect((await logs.newest(pathOf())).equals(all.subarray(-KEPT_BYTES))).toBe(true);
});

test('a cursor from another host starts this log from its beginning, and nonsense is refused', async () => {
  appendFileSync(pathOf('source'), 'one');
  appendFileSync(pathOf(), 'two, three');
  const { cursor } = await logs.follow(pathOf('source'), null, 0);
  expect(String((await logs.follow(pathOf(), cursor, 0)).output)).toBe('two, three');
  await expect(logs.follow(pathOf(), '-1', 0)).rejects.toThrow('not a cursor');
});
