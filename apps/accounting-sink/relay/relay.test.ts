// When the relay waits. test/accounting/billing.test.ts has what it sends, to a real stream.
import pino from 'pino';
import { Relay } from './relay';

jest.mock('./message', () => ({ messageFor: () => ({}) }));

/** Each burst comes once the one before has been relayed. Gives the relay's waits and the sizes of its batches. */
async function relay(bursts: number[]) {
  const steps: (number | 'yields')[] = [];
  const stopping = new AbortController();
  const cluster = { position: 0, root: { id: 'c' }, settings: { streamMiB: 0 } };
  const reach = async (position: number) => {
    if (position > cluster.position) cluster.position += bursts.shift() ?? 0;
    if (position > cluster.position) stopping.abort();
    return position <= cluster.position;
  };
  const read = async (after: number, limit: number) =>
    Array.from({ length: Math.min(limit, cluster.position - after) });
  const platform: any = { replica: { cluster, reach, feed: { read } }, yieldToBurst: async () => steps.push('yields') };
  const stream: any = {
    inspect: async () => ({ messages: 0, sequence: 0, maxBytes: 0 }),
    replicate: async () => undefined,
    append: async (_: number, messages: unknown[]) => steps.push(messages.length),
  };
  await new Relay(platform, stream, pino({ enabled: false })).round(stopping.signal);
  return steps;
}

beforeAll(() => void jest.spyOn(performance, 'now').mockReturnValue(0));
afterAll(() => jest.restoreAllMocks());

test('it yields to a burst once, and then goes on until it has caught up', async () => {
  expect(await relay([5000])).toEqual(['yields', 2000, 2000, 1000]);
});

test('it yields to the next burst, however large the last one was', async () => {
  expect(await relay([2000, 1500, 3000])).toEqual(['yields', 2000, 'yields', 1500, 'yields', 2000, 1000]);
});
