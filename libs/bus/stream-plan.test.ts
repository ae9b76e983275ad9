import type { Root } from '#libs/domain';
import { planFor, positionOf, refillPoint, type StreamContents } from './stream-plan';

const MAX_BYTES = 550_000;
const root = { id: 'c', generation: 9, pastGenerations: [{ generation: 1, lastKept: 100 }] } as unknown as Root;

const streamAt = (generation: number, position: number, messages = position, bytes = messages * 550) =>
  ({ messages, bytes, maxBytes: MAX_BYTES, last: { cluster: 'c', generation, position } }) as StreamContents;

test('a stream that has lost its newest messages goes on from those that are left', () => {
  expect(planFor(streamAt(9, 150), root, 200)).toEqual({ after: 150 });
});

test('a stream of an earlier generation goes on from what the restore kept of it', () => {
  expect(planFor(streamAt(1, 60), root, 200)).toEqual({ after: 60 });
  expect(planFor(streamAt(1, 300), root, 200)).toEqual({ after: 100 });
});

test('a stream of a generation that the log never had is emptied', () => {
  expect(planFor(streamAt(5, 150), root, 200)).toEqual({ after: 0, fault: expect.stringContaining('generation') });
});

test('a stream that is further behind than it can hold is emptied, so that skipping leaves no gap', () => {
  expect(planFor(streamAt(9, 150), root, 50_000)).toEqual({ after: 49_000, fault: expect.stringContaining('behind') });
});

test('neither a refill under way nor a stream full of large events is begun again', () => {
  const after = refillPoint(50_000, MAX_BYTES) + 10;
  expect(planFor(streamAt(9, after, 10), root, 50_000)).toEqual({ after });
  expect(planFor(streamAt(9, 50_000, 3, MAX_BYTES * 0.6), root, 50_000)).toEqual({ after: 50_000 });
});

test('a stream that took new events straight after a purge has come nowhere', () => {
  const streams = [streamAt(9, 200, 3), streamAt(9, 200, 0), streamAt(9, 150), streamAt(9, 200)];
  expect(streams.map((stream) => positionOf(stream, root, 200))).toEqual([0, 0, 150, 200]);
});
