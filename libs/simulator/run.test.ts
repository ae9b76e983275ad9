import { EVENT_TYPES } from '#libs/domain';
import { simulate } from './run';

const SEEDS = Array.from({ length: 300 }, (_, index) => index + 1);

test('no seed breaks a promise, and between them they reach every step of a move', () => {
  const seen = new Set<string>();
  const failures = SEEDS.flatMap((seed) => {
    const { broken, events } = simulate(seed);
    for (const { type } of events) seen.add(type);
    return broken === null ? [] : `seed ${seed}: ${broken}`;
  });
  expect(failures).toEqual([]);
  const unreached = Object.keys(EVENT_TYPES).filter((type) => /^(instance|host)\./.test(type) && !seen.has(type));
  expect(
    unreached
      .sort()
      .join(' ')
      .replace(/instance\.|host\./g, ''),
  ).toBe('changed cordoned described invited joined removed addressed captured changed monitored polled');
});

test('a seed replays exactly', () => {
  expect(simulate(7).story).toEqual(simulate(7).story);
  expect(simulate(8).story).not.toEqual(simulate(7).story);
});

describe('the simulator bites', () => {
  afterEach(() => jest.resetModules());

  const withoutHolds =
    (ordersFor: any) =>
    (...args: unknown[]) => {
      const orders = ordersFor(...args);
      return { ...orders, runs: orders.runs.map((run: object) => ({ ...run, hold: undefined })) };
    };
  const withoutKeys = (decideBatch: any) => (cluster: unknown, submissions: unknown, inputs: object) =>
    decideBatch(cluster, submissions, { ...inputs, pastAnswers: new Map() });

  test.each<[string, string, string, (real: any) => unknown, RegExp]>([
    ["the manager's recheck of room", '../placement/filters', 'findMisfits', () => () => [], /^promise 2: .* overfull/],
    [
      "the hold on a migration's target",
      '../control/monitor/orders',
      'ordersFor',
      withoutHolds,
      /^promise 2: .* executes on/,
    ],
    ['the refusal of older orders', '../control/protocol/fields', 'isOlder', () => () => false, /^promise [236]/],
    ['the memory of keys', '../control/manager/decide-batch', 'decideBatch', withoutKeys, /^promise 1/],
    ['purges', '../domain/disk/purge', 'purgesFor', () => () => [], /^promise 4: .* belongs to nothing/],
  ])('without %s, some seed fails', (_rule, path, name, spoil, complaint) => {
    jest.resetModules();
    const real = jest.requireActual(path);
    jest.doMock(path, () => ({ ...real, [name]: spoil(real[name]) }));
    try {
      const spoilt = jest.requireActual('./run');
      expect(SEEDS.some((seed) => complaint.test(spoilt.simulate(seed).broken))).toBe(true);
    } finally {
      jest.dontMock(path);
    }
  });
});
