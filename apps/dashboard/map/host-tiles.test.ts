import { forecastTiles, tilesByHost, scaleOf } from './host-tiles';

const host = (name: string, state = 'up') => ({ name, state, stale: false }) as any;
const instance = (name: string, on: string | null, memoryMiB = 256, project = 'p') =>
  ({ id: `${project}/${name}`, name, project, host: on, memoryMiB }) as any;
const drawn = (cards: any[]) =>
  cards.map(({ name, tiles }) => `${name}: ${tiles.map((tile: any) => [tile.id, tile.fate].join(' ').trim())}`);

test('hosts in trouble lead, and instances with no host come last', () => {
  const cards = tilesByHost([host('a'), host('b', 'down'), host('c')], [instance('x', null), instance('y', 'a')]);
  expect(drawn(cards)).toEqual(['b: ', 'a: p/y', 'c: ', 'null: p/x']);
});

test('one who sees no hosts gets a card for each that their instances name', () => {
  expect(drawn(tilesByHost([], [instance('x', 'a'), instance('y', 'a')]))).toEqual(['a: p/x,p/y']);
});

test('the scale holds the fullest host, and keeps a lone instance small', () => {
  const many = (on: string | null) => Array.from({ length: 32 }, (_, n) => instance(`x${n}`, on));
  expect(scaleOf(tilesByHost([], many('a')))).toBe(8192);
  expect(scaleOf(tilesByHost([], [instance('x', 'a')]))).toBe(1024);
  expect(scaleOf(tilesByHost([], many(null)))).toBe(1024);
});

test('an instance that fits no host leaves the scale to those that run', () => {
  expect(scaleOf(tilesByHost([], [instance('x', 'a'), instance('huge', null, 921_600)]))).toBe(1024);
});

test('a forecast marks each guest of a dead host, and draws it where it would arrive', () => {
  const guests = [instance('x', 'b'), instance('x', 'b', 256, 'q'), instance('z', 'b'), instance('own', 'a')];
  const forecast = {
    moves: [{ instance: 'x', project: 'p', from: 'b', to: 'a' }],
    broken: [{ instance: 'x', project: 'q', from: 'b', reason: 'no room' }],
    unprotected: [{ instance: 'z', project: 'p', from: 'b', reason: 'no ha', replacedBy: null }],
  } as any;
  expect(drawn(forecastTiles(tilesByHost([host('a'), host('b'), host('c')], guests), ['b'], forecast))).toEqual([
    'b: p/x leaves,q/x broken,p/z unprotected',
    'a: p/own,p/x arrives',
  ]);
});
