import type { PollReport } from '#libs/control';
import type { PollAnswer } from '../drivers/driver';
import { Polling } from './polling';

const RUNNING = { manual: false, running: true };
const STARTING = { manual: false, running: false };
const MANUAL = { manual: true, running: true };

const settled: PollAnswer = { status: 'running', addresses: ['10.0.0.1'], agentStarted: true };
const noAddress: PollAnswer = { ...settled, addresses: [] };
const good: PollReport = { status: 'running', addresses: ['10.0.0.1'], error: null, lastGoodAt: null };

let answer: (run: string) => PollAnswer | null | Promise<PollAnswer>;
let onReport: (run: string) => void;
let polls: { run: string; second: number }[];
let reports: (PollReport & { run: string })[];
let polling: Polling;

const pass = (seconds: number) => jest.advanceTimersByTimeAsync(seconds * 1000);
const pollsOf = (run: string) => polls.filter((poll) => poll.run === run).map(({ second }) => second);
const waitsOf = (run: string) => pollsOf(run).flatMap((at, index, all) => (index > 0 ? at - all[index - 1]! : []));
const slowly = (seconds: number, result: PollAnswer) =>
  new Promise<PollAnswer>((resolve) => setTimeout(resolve, seconds * 1000, result));

function failWith(message: string): never {
  throw new Error(message);
}

beforeEach(() => {
  jest.useFakeTimers({ now: 0 });
  answer = () => settled;
  onReport = () => undefined;
  polls = [];
  reports = [];
  const poll = async (run: string) => {
    polls.push({ run, second: Date.now() / 1000 });
    return answer(run);
  };
  polling = new Polling({ poll }, (run, report) => {
    onReport(run);
    reports.push({ run, ...report });
  });
});

afterEach(() => void jest.useRealTimers());

test('a settled guest is polled every 15 minutes, and reported only when something changes', async () => {
  const lists = [['a', 'b'], ['b', 'a'], ['b', 'a', 'b'], ['a']];
  answer = () => ({ ...settled, addresses: lists.shift()! });
  polling.update('web', RUNNING);
  await pass(2700);
  expect(pollsOf('web')).toEqual([0, 900, 1800, 2700]);
  expect(reports.map(({ addresses }) => addresses)).toEqual([['a', 'b'], ['a']]);
});

test('a guest that has only a lease never settles', async () => {
  answer = () => ({ ...settled, agentStarted: false });
  polling.update('web', RUNNING);
  await pass(30);
  expect(waitsOf('web')).toEqual([2, 4, 8, 16]);
  expect(reports).toEqual([{ run: 'web', ...good }]);
});

test('a manual guest is not polled until it stops being manual', async () => {
  polling.update('web', MANUAL);
  await pass(1000);
  polling.update('web', RUNNING);
  await pass(1);
  polling.update('web', MANUAL);
  await pass(10_000);
  expect(pollsOf('web')).toEqual([1000]);
});

test('the wait stops doubling at 15 minutes', async () => {
  answer = () => noAddress;
  polling.update('web', RUNNING);
  await pass(3000);
  expect(waitsOf('web')).toEqual([2, 4, 8, 16, 32, 64, 128, 256, 512, 900, 900]);
});

test.each<[string, typeof answer]>([
  ['loses its address', () => noAddress],
  ['loses its status', () => ({ ...settled, status: '' })],
  ['fails a poll', () => failWith('no answer')],
])('the doubling starts again when a settled guest %s', async (_what, trouble) => {
  answer = () => (polls.length <= 2 ? noAddress : polls.length === 3 ? settled : trouble('web'));
  polling.update('web', RUNNING);
  await pass(920);
  expect(waitsOf('web')).toEqual([2, 4, 900, 2, 4, 8]);
});

test('a stream of notices neither puts a poll off nor brings it forward', async () => {
  for (let second = 0; second < 1000; second += 10) {
    polling.update('web', { ...RUNNING });
    await pass(10);
  }
  expect(pollsOf('web')).toEqual([0, 900]);
});

test('a guest that starts late is polled at once, and the doubling starts again', async () => {
  answer = () => noAddress;
  polling.update('web', STARTING);
  await pass(600);
  polling.update('web', RUNNING);
  await pass(10);
  expect(pollsOf('web')).toEqual([600, 602, 606]);
});

test('a report that cannot be passed on is tried again soon, for that guest alone', async () => {
  onReport = (run) => run === 'bad' && Date.now() < 5000 && failWith('the store failed');
  polling.update('bad', RUNNING);
  polling.update('web', RUNNING);
  await pass(906);
  expect([pollsOf('bad'), pollsOf('web')]).toEqual([
    [0, 2, 6, 906],
    [0, 900],
  ]);
  expect(reports).toEqual(['web', 'bad'].map((run) => ({ run, ...good })));
});

test('a failure shows its error and the last good poll beside the old values, until a poll works', async () => {
  answer = () => (polls.length === 3 || polls.length === 4 ? failWith('no such guest') : settled);
  polling.update('web', RUNNING);
  await pass(1806);
  const failed = { ...good, error: 'no such guest', lastGoodAt: 900_000 };
  expect(reports).toEqual([good, failed, good].map((report) => ({ run: 'web', ...report })));
});

test('a failure before any good poll claims nothing about addresses', async () => {
  answer = () => failWith('no answer');
  polling.update('web', RUNNING);
  await pass(100);
  expect(reports).toStrictEqual([{ run: 'web', status: '', error: 'no answer', lastGoodAt: null }]);
});

test('a poll that hangs holds up no other guest, is given up, and its late answer is ignored', async () => {
  answer = (run) => (run === 'slow' ? slowly(16, settled) : settled);
  polling.update('slow', RUNNING);
  await pass(1);
  polling.update('web', RUNNING);
  await pass(19);
  expect([pollsOf('slow'), pollsOf('web')]).toEqual([[0, 17], [1]]);
  expect(reports).toEqual([
    { run: 'web', ...good },
    { run: 'slow', status: '', error: 'The poll got no answer within 15 s.', lastGoodAt: null },
  ]);
});

test('a run that has ended before its first poll is never polled', async () => {
  polling.update('web', RUNNING);
  polling.drop('web');
  polling.drop('unknown');
  await pass(10_000);
  expect([polls, jest.getTimerCount()]).toEqual([[], 0]);
});

test('a driver that cannot poll is asked once, and the report says why polling stopped', async () => {
  answer = () => null;
  polling.update('web', RUNNING);
  await pass(1);
  polling.update('web', STARTING);
  polling.update('web', RUNNING);
  expect([pollsOf('web'), jest.getTimerCount()]).toEqual([[0], 0]);
  expect(reports).toMatchObject([{ error: expect.stringContaining('polling has stopped') }]);
});

test.each<[string, () => void]>([
  ['the run ends', () => polling.drop('web')],
  ['the guest is paused', () => polling.update('web', STARTING)],
  ['polling stops', () => polling.stop()],
])('a poll that is under way when %s reports nothing', async (_what, interrupt) => {
  answer = () => slowly(3, settled);
  polling.update('web', RUNNING);
  await pass(1);
  interrupt();
  await pass(10_000);
  expect([pollsOf('web'), reports]).toEqual([[0], []]);
});

test('a listener may drop the run that it hears of', async () => {
  onReport = (run) => polling.drop(run);
  polling.update('web', RUNNING);
  await pass(1);
  expect([reports.length, jest.getTimerCount()]).toEqual([1, 0]);
});
