import { seriesOf } from './series';

const step = (from: string, used: Record<string, number>) => ({
  from,
  items: Object.entries(used).map(([key, coreSeconds]) => ({ key, coreSeconds })),
});
const series = (...steps: object[]) => seriesOf({ steps } as any, ({ coreSeconds }) => coreSeconds);

test('a project that used nothing in a step has a zero there', () => {
  expect(series(step('1', { b: 5 }), step('2', { a: 1, b: 2 }))).toEqual({
    names: ['a', 'b'],
    steps: [
      { from: '1', values: [0, 5] },
      { from: '2', values: [1, 2] },
    ],
  });
});

test('the smallest of too many are drawn as one, and nothing is lost', () => {
  expect(series(step('1', { a: 1, b: 2, c: 30, d: 40, e: 50, f: 60, g: 70, h: 80 }))).toEqual({
    names: ['c', 'd', 'e', 'f', 'g', 'h', 'all others'],
    steps: [{ from: '1', values: [30, 40, 50, 60, 70, 80, 3] }],
  });
});
