import type { Orders } from '../protocol';
import { MAX_MOVING_MS, MOVE_STALL_MS, MoveWait } from './move-wait';

const BEAT_MS = 2000;

/** How the wait ends and when, if every heartbeat gets these orders. */
function endOf(shutdown: Orders['shutdown'], progressAt: (now: number) => number, answeredAt = 0) {
  const wait = new MoveWait(0, answeredAt);
  for (let now = 0; ; now += BEAT_MS) {
    wait.hear({ shutdown }, now);
    const outcome = wait.outcome(String(progressAt(now)), BEAT_MS, now);
    if (outcome) return [outcome, now];
  }
}

test('it ends as soon as nothing more can move', () => {
  expect(endOf({ moving: false }, () => 0)).toEqual(['done', 0]);
});

test('orders that know nothing of the shutdown count as silence', () => {
  expect(endOf(undefined, (now) => now)).toEqual(['unanswered', 4 * BEAT_MS]);
});

test('a control plane that has long been away is not waited for', () => {
  expect(endOf(undefined, () => 0, -60_000)).toEqual(['unanswered', 0]);
});

test('a target that is still fetching an image is waited for, though this host sees no progress', () => {
  expect(endOf({ moving: true, preparing: true }, () => 0)).toEqual(['overdue', MAX_MOVING_MS]);
});

test('progress puts off the end, but not for ever', () => {
  expect(endOf({ moving: true }, (now) => Math.min(now, 100_000))).toEqual(['stalled', 100_000 + MOVE_STALL_MS]);
  expect(endOf({ moving: true }, (now) => now)).toEqual(['overdue', MAX_MOVING_MS]);
});
