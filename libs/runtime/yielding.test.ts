import { mapYielding } from './yielding';

test('other work gets its turn during a long list, and not during a short one', async () => {
  const order: unknown[] = [];
  const clock = jest.spyOn(performance, 'now');
  const run = (ms: number) => {
    let now = 0;
    clock.mockImplementation(() => now);
    return mapYielding([1, 2], (item) => (order.push(item), (now += ms), item * 2));
  };
  setImmediate(() => order.push('other'));
  expect([await run(1), await run(50)]).toEqual([
    [2, 4],
    [2, 4],
  ]);
  expect(order).toEqual([1, 2, 1, 'other', 2]);
  clock.mockRestore();
});
