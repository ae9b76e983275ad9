import { seriesOf } from './series';

const step = (from: string, used: Record<string, number>) => ({
  from,
  total: { coreSeconds: Object.values(used).reduce((sum, each) => sum + each) },
  items: Object.entries(used).map(([id, coreSeconds]) => ({ key: id[0], id, coreSeconds })),
});
const series = (...steps: object[]) => seriesOf({ steps, next: null } as any, ({ coreSeconds }) => coreSeconds);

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

test('namesakes are drawn apart, and the projects that the answer leaves out as one', () => {
  const steps = [{ ...step('1', { a1: 1, a2: 2 }), total: { coreSeconds: 10 } }];
  expect(seriesOf({ steps, next: 2 } as any, ({ coreSeconds }) => coreSeconds)).toEqual({
    names: ['a (a1)', 'a (a2)', 'all others'],
    steps: [{ from: '1', values: [1, 2, 7] }],
  });
});
