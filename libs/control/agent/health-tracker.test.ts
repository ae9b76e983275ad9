import { HealthTracker } from './health-tracker';

const care = { id: 'c1', checks: [], intervalMs: 1, timeoutMs: 1, startMs: 100, graceMs: 10, drains: [] };

function statesAfter(...results: [at: number, fault: string | null][]): string[] {
  const healthTracker = new HealthTracker(care);
  return results.map(([at, fault]) => healthTracker.record(fault, at).state);
}

test('a guest that has never passed has its start time', () => {
  expect(statesAfter([5, 'x'], [104, 'x'], [105, 'x'])).toEqual(['starting', 'starting', 'unhealthy']);
});

test('one that has passed has its grace time, whatever the faults', () => {
  expect(statesAfter([0, null], [50, 'x'], [59, 'y'], [60, 'z'])).toEqual([
    'healthy',
    'failing',
    'failing',
    'unhealthy',
  ]);
});

test('one pass makes it healthy, and gives it the whole grace time again', () => {
  expect(statesAfter([0, 'x'], [100, 'x'], [101, null], [102, 'x'], [111, 'x']).slice(1)).toEqual([
    'unhealthy',
    'healthy',
    'failing',
    'failing',
  ]);
});
