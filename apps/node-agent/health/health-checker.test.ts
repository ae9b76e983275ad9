import type { HealthPolicy, Check } from '#libs/domain';
import { Attendant } from './health-checker';

const RUNNING = { state: 'running', forwards: [] } as const;
const tcp = (port: number): Check => ({ kind: 'tcp', port });
const care: HealthPolicy = {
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
  const attendant = new Attendant({ accelerator, check }, listener);
  attendant.update('r1', RUNNING);
  return { attendant, calls, ...listener };
}

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

test('a round ends at its earliest fault, and the next is timed from its end', async () => {
  const { attendant, calls, checked } = attend();
  attendant.watch('r1', { ...care, checks: [tcp(1), tcp(2), tcp(3)] });
  await jest.advanceTimersByTimeAsync(5000);
  await calls[0]!.end();
  await calls[1]!.end('closed');
  expect(checked.mock.calls).toEqual([['r1', 'c1', 'closed']]);
  await jest.advanceTimersByTimeAsync(999);
  expect(calls).toHaveLength(2);
  await jest.advanceTimersByTimeAsync(1);
  expect(calls.map(({ check }) => check)).toEqual([tcp(1), tcp(2), tcp(1)]);
});

test.each<[string, (attendant: Attendant) => void]>([
  ['a pause', (attendant) => attendant.update('r1', { ...RUNNING, state: 'paused' })],
  ['the end of the run', (attendant) => attendant.update('r1', { state: 'exited' })],
  ['the end of its care', (attendant) => attendant.watch('r1', null)],
  ["the agent's stop", (attendant) => attendant.stop()],
])('%s disowns the check that is under way, and no other follows', async (_what, interrupt) => {
  const { attendant, calls, checked } = attend();
  attendant.watch('r1', care);
  interrupt(attendant);
  await calls[0]!.end('silent');
  await jest.advanceTimersByTimeAsync(5000);
  expect([calls.length, checked.mock.calls]).toEqual([1, []]);
});

test('checks begin when a guest runs, and one that hangs holds up no other', async () => {
  const { attendant, calls, checked } = attend();
  for (const run of ['r1', 'r2']) attendant.watch(run, care);
  expect(calls).toHaveLength(1);
  attendant.update('r2', RUNNING);
  await calls[1]!.end();
  expect(checked.mock.calls).toEqual([['r2', 'c1', null]]);
});

test('a simulated guest is checked once', async () => {
  const { attendant, calls, checked } = attend('simulated');
  attendant.watch('r1', care);
  await calls[0]!.end();
  expect([checked.mock.calls, jest.getTimerCount()]).toEqual([[['r1', 'c1', null]], 0]);
});

test('drain commands run in turn, each with its own limit, until one fails', async () => {
  const { attendant, calls, drained } = attend();
  const commands = [1, 2, 3].map((timeoutMs) => ({ command: [`step-${timeoutMs}`], timeoutMs }));
  void attendant.drain('r1', 'a1', commands);
  await calls[0]!.end();
  await calls[1]!.end('it exited 1');
  expect(calls).toMatchObject([1, 2].map((n) => ({ check: { kind: 'exec', command: [`step-${n}`] }, timeoutMs: n })));
  expect(drained.mock.calls).toEqual([['r1', { attempt: 'a1', error: 'it exited 1' }]]);
});

test("a drain that the agent's stop cuts short is not reported as failed", async () => {
  const { attendant, calls, drained } = attend();
  void attendant.drain('r1', 'a1', [{ command: ['leave'], timeoutMs: 1 }]);
  attendant.stop();
  await calls[0]!.end('the agent is stopping');
  expect(drained).not.toHaveBeenCalled();
});
