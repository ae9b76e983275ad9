import { parsePair } from '#libs/notation';
import { settingsChange } from './settings-change';

const prices = { currency: 'USD', coreHour: '0', memoryGiBHour: '0' };
const current = { placement: 'spread', maxMemoryMiB: 1024, leaseMs: 12_000, failover: true, prices } as const;
const change = (...given: string[]) => settingsChange(current, given.map(parsePair));

test('each value takes the type of its setting', () => {
  expect(change('placement=pack', 'maxMemoryMiB=2G', 'lease-ms=5s', 'failover=off')).toEqual({
    placement: 'pack',
    maxMemoryMiB: 2048,
    leaseMs: 5000,
    failover: false,
  });
});

test('a change of some prices names no other', () => {
  expect(change('prices.coreHour=0.02', 'prices.currency=EUR')).toEqual({
    prices: { currency: 'EUR', coreHour: '0.02' },
  });
});

test('prices are read as people type them, and never as floats', () => {
  expect(change('currency=eur', 'core-hour=.020', 'memoryGibHour=0.00000001')).toEqual({
    prices: { currency: 'EUR', coreHour: '0.020', memoryGiBHour: '0.00000001' },
  });
  for (const price of ['0,02', '$1', '-1', '1e-3', ''])
    expect(() => change(`coreHour=${price}`)).toThrow(
      `prices.coreHour cannot be "${price}". Expected a number such as`,
    );
});

test('a wrong key or value is named', () => {
  expect(() => change('colour=red')).toThrow('There is no setting "colour". There are placement, ');
  expect(() => change('failover=maybe')).toThrow('failover cannot be "maybe". Expected true or false.');
});
