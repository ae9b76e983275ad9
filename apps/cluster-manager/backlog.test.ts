import type { Submission } from '#libs/control';
import {
  Backlog,
  MAX_BATCH_WEIGHT,
  MAX_QUEUE_MESSAGES,
  MAX_QUEUE_WEIGHT,
  MOST_PASSED_OVER,
  type PendingMessage,
} from './backlog';

const message = (commands: number, lane?: Submission['lane']): PendingMessage => ({
  submissions: Array(commands).fill({ command: { type: 'Configure', settings: {} }, actor: 'a', lane }),
  answer: () => undefined,
});

test.each([
  ['messages', 1, MAX_QUEUE_MESSAGES],
  ['commands', 100, MAX_QUEUE_WEIGHT / 100],
])("an API queue that is full of %s takes no more, and the monitor's still go ahead of it", (_, size, fitting) => {
  const backlog = new Backlog();
  const taken = Array.from({ length: fitting + 5 }, () => backlog.add(message(size)));
  expect(taken.indexOf(false)).toBe(fitting);
  const [placement, report] = [message(1, 'services'), message(1, 'monitor')];
  expect([backlog.add(placement), backlog.add(report)]).toEqual([true, true]);

  const batch = backlog.take();
  expect(batch[0]).toBe(report);
  expect(batch[1]).toBe(placement);
  expect(batch.length - 2).toBe(Math.ceil((MAX_BATCH_WEIGHT - 2) / size));
  expect(backlog.add(message(size))).toBe(true);
});

test('while the hosts fill every batch, the API still gets its turn', () => {
  const backlog = new Backlog();
  const requests = [message(MAX_BATCH_WEIGHT), message(1)];
  for (const request of requests) backlog.add(request);
  const batches = Array.from({ length: 30 }, () => {
    backlog.add(message(MAX_BATCH_WEIGHT, 'monitor'));
    return backlog.take();
  });
  const turns = requests.map((request) => batches.findIndex((batch) => batch.includes(request)));
  expect(turns).toEqual([MOST_PASSED_OVER, 2 * MOST_PASSED_OVER + 1]);
  expect(batches.every(([head]) => head?.submissions[0]?.lane === 'monitor')).toBe(true);
});
