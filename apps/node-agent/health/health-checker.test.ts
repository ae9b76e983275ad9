import type { Check, HealthPolicy } from '#libs/domain';
import { HealthChecker } from './health-checker';

const RUNNING = { state: 'running', forwards: [] } as const;
const tcp = (port: number): Check => ({ kind: 'tcp', port });
const policy: HealthPolicy = {
  id: 'c1',
  checks: [tcp(1)],
  intervalMs: 1000,
  timeoutMs: 500,
  startMs: 9000,
  graceMs: 3000,
  drains: [],
};

function attend(accelerator: 'tcg' | 'simulated' = 'tcg') {
  const calls: { check: Check; timeoutMs: number; end: (fault?: string) => Promise<void> }[] = [];
  const check = (_run: string, check: Check, timeoutMs: number) =>
    new Promise<void>((resolve, reject) => {
      const end = (fault?: string) => {
        if (fault) reject(new Error(fault));
        else resolve();
        return jest.advanceTimersByTimeAsync(0);
      };
      calls.push({ check, timeoutMs, end });
    });
  const listener = { checked: jest.fn(), drained: jest.fn() };
  const health = new HealthChecker({ accelerator, check }, listener);
  health.update('r1', RUNNING);
  return { health, calls, ...listener };
}

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

test('a round ends at its earliest fault, and the next is timed from its end', async () => {
  const { health, calls, checked } = attend();
  health.watch('r1', { ...policy, checks: [tcp(1), tcp(2), tcp(3)] });
  await jest.advanceTimersByTimeAsync(5000);
  await calls[0]!.end();
  await calls[1]!.end('closed');
  expect(checked.mock.calls).toEqual([['r1', 'c1', 'closed']]);
  await jest.advanceTimersByTimeAsync(999);
  expect(calls).toHaveLength(2);
  await jest.advanceTimersByTimeAsync(1);
  expect(calls.map(({ check }) => check)).toEqual([tcp(1), tcp(2), tcp(1)]);
});

test.each<[string, (health: HealthChecker) => void]>([
  ['a pause', (health) => health.update('r1', { ...RUNNING, state: 'paused' })],
  ['the end of the run', (health) => health.update('r1', { state: 'exited' })],
  ['the end of its policy', (health) => health.watch('r1', null)],
  ["the agent's stop", (health) => health.stop()],
])('%s disowns the check that is under way, and no other follows', async (_what, interrupt) => {
  const { health, calls, checked } = attend();
  health.watch('r1', policy);
  interrupt(health);
  await calls[0]!.end('silent');
  await jest.advanceTimersByTimeAsync(5000);
  expect([calls.length, checked.mock.calls]).toEqual([1, []]);
});

test('checks begin when a guest runs, and one that hangs holds up no other', async () => {
  const { health, calls, checked } = attend();
  for (const run of ['r1', 'r2']) health.watch(run, policy);
  expect(calls).toHaveLength(1);
  health.update('r2', RUNNING);
  await calls[1]!.end();
  expect(checked.mock.calls).toEqual([['r2', 'c1', null]]);
});

test('a simulated guest is checked once', async () => {
  const { health, calls, checked } = attend('simulated');
  health.watch('r1', policy);
  await calls[0]!.end();
  expect([checked.mock.calls, jest.getTimerCount()]).toEqual([[['r1', 'c1', null]], 0]);
});

test('drain commands run in turn, each with its own limit, until one fails', async () => {
  const { health, calls, drained } = attend();
  const commands = [1, 2, 3].map((timeoutMs) => ({ command: [`step-${timeoutMs}`], timeoutMs }));
  void health.drain('r1', 'a1', commands);
  await calls[0]!.end();
  await calls[1]!.end('it exited 1');
  expect(calls).toMatchObject([1, 2].map((n) => ({ check: { kind: 'exec', command: [`step-${n}`] }, timeoutMs: n })));
  expect(drained.mock.calls).toEqual([['r1', { attempt: 'a1', error: 'it exited 1' }]]);
});

test("a drain that the agent's stop cuts short is not reported as failed", async () => {
  const { health, calls, drained } = attend();
  void health.drain('r1', 'a1', [{ command: ['leave'], timeoutMs: 1 }]);
  health.stop();
  await calls[0]!.end('the agent is stopping');
  expect(drained).not.toHaveBeenCalled();
});
