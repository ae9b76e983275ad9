import { type Plan, replayTrace } from './replay';

const vm = (cores: number, startSeconds: number, endSeconds: number) => ({
  cores,
  memoryMiB: 100,
  startSeconds,
  endSeconds,
});
const plan: Plan = { hosts: 2, cores: 4, memoryMiB: 1000, placement: 'pack' };

test('usage is exact, and stops where the period does', () => {
  expect(replayTrace([vm(2, 0, 10), vm(1, 5, 100), vm(1, 20, 30)], { ...plan, untilSeconds: 20 })).toMatchObject({
    instances: 2,
    peakInstances: 2,
    coreSeconds: 2 * 10 + 15,
    memoryMiBSeconds: 100 * 25,
  });
});

test('at equal times ends come before starts', () => {
  expect(replayTrace([vm(4, 0, 10), vm(4, 10, 20)], plan)).toMatchObject({
    peakHosts: 1,
    peakInstances: 1,
    delayed: 0,
  });
});

test('pack fills a host before it uses another, and spread does not', () => {
  const hostsWith = (placement: Plan['placement']) =>
    replayTrace([vm(1, 0, 9), vm(1, 0, 9)], { ...plan, placement }).peakHosts;
  expect([hostsWith('pack'), hostsWith('spread')]).toEqual([1, 2]);
});

test('what finds no room waits for it, and what never does is unplaced', () => {
  const result = replayTrace([vm(4, 0, 10), vm(4, 0, 30), vm(4, 5, 30), vm(999, 0, 30)], plan);
  expect(result).toMatchObject({ instances: 4, delayed: 1, unplaced: 1, coreSeconds: 4 * (10 + 30 + 20) });
});
