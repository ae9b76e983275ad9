import { OrderQueue } from './order-queue';

const hosts = (count) => Array.from({ length: count }, (_, index) => `h${index}`);

function givenNew(count, now, queue = new OrderQueue()) {
  for (const host of hosts(count)) queue.giveNew(host, now);
  return queue;
}

test('a few hosts with new instances get their orders at once', () => {
  expect(givenNew(64, 0).take(0)).toEqual(hosts(64));
});

test('many hosts with new instances wait for a lull, and then go in parts', () => {
  const queue = givenNew(100, 0);
  expect(queue.take(149)).toEqual([]);
  expect(queue.take(150)).toHaveLength(64);
  expect(queue.isBehind).toBe(true);
  expect(queue.take(150)).toHaveLength(36);
  expect(queue.isBehind).toBe(false);
});

test('waves that never pause hold orders for a second at most', () => {
  const queue = new OrderQueue();
  for (let now = 0; now < 1000; now += 100) expect(givenNew(100, now, queue).take(now)).toEqual([]);
  expect(givenNew(100, 1000, queue).take(1000)).not.toEqual([]);
});

test('an answer or any other change does not wait for the waves, and covers the new instances', () => {
  const queue = givenNew(100, 0);
  queue.answer('h1');
  queue.change('h2');
  expect(queue.take(0)).toEqual(['h1', 'h2']);
  expect(queue.take()).toHaveLength(98);
});
