import { World } from '#libs/domain/world.testing';
import { ordersSchema } from '../..';
import { MonitorHarness } from '../monitor.testing';
import { ordersFor } from './orders';

const ordersOf = (world: World, strays = new Map<string, string>()) =>
  ordersSchema.parse(ordersFor(world.cluster, world.host('h1'), strays));

test('a new agent gets no spec from a view that Postgres has not confirmed since it was heard', () => {
  const world = new World('h1');
  world.create('web');
  world.place('web');
  const rig = new MonitorHarness(world);
  const specAfterBeat = (boot: string, reachesPostgres: boolean) => {
    rig.reachesPostgres = reachesPostgres;
    rig.beat('h1', { boot });
    return rig.orders.get('h1')?.runs[0]?.spec?.name;
  };
  expect([specAfterBeat('a', true), specAfterBeat('a', false)]).toEqual(['web', 'web']);
  expect([specAfterBeat('b', false), specAfterBeat('b', true)]).toEqual([undefined, 'web']);
});

test('a disk that has been booted must not be made anew', () => {
  const world = new World('h1');
  world.launch('web', { diskMiB: 10 });
  world.act('Restart', 'web');
  world.report('web', 'exited');
  world.place('web');
  expect(ordersOf(world).runs).toMatchObject([{ spec: { disks: [{ exists: true }] } }]);
});

test.each([true, false])('a run placed with ha %s keeps that when the instance changes', (ha) => {
  const world = new World();
  world.addHost('h1', { features: ha ? ['shared-storage', 'fencing'] : ['shared-storage'] });
  world.create('web', { storage: 'shared', ha });
  world.place('web');
  expect(world.act('Change', 'web', { changes: { ha: !ha } })).toEqual(['instance.changed']);
  expect(ordersOf(world).runs).toMatchObject([{ spec: { ha } }]);
});

test.each([
  ['plain text', 'x'.repeat(65_536)],
  ['wide characters', '€'.repeat(21_845)],
  ['control characters', '\u0001'.repeat(65_536)],
])('every spec gets through in orders under 1 MiB, with the largest user data of %s', (_kind, userData) => {
  const world = new World();
  world.addHost('h1', { cores: 20, memoryMiB: 2 ** 20 });
  world.create('vm', { count: 20, userData });
  for (let index = 1; index <= 20; index++) world.place(`vm-${index}`);
  const strays = new Map(Array.from({ length: 6000 }, (_, index) => [`${index}`.padEnd(64, 'r'), 'i'.repeat(64)]));

  while (world.cluster.instances.count('starting') > 0) {
    const orders = ordersOf(world, strays);
    const started = orders.runs.filter(({ spec }) => spec).map(({ run }) => ({ run, state: 'running' as const }));
    expect(Buffer.byteLength(JSON.stringify(orders))).toBeLessThan(2 ** 20);
    expect(started.length).toBeGreaterThan(0);
    world.beat('h1', started);
  }
  expect(world.cluster.instances.count('running')).toBe(20);
});
