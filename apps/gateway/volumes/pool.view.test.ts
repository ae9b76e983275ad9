import { StorageWorld } from '#libs/domain/features/disks/storage.testing';
import { poolView } from './pool.view';

test('a new pool is no fault of a host that has yet to report it, unless its agent never will', () => {
  const world = new StorageWorld();
  world.addHost('old', { features: ['jobs'] });
  world.must({ type: 'CreatePool', request: { name: 'fast', options: { path: '/fast' } } });
  world.reportSpace('h2', { fast: 10 });
  expect(poolView(world.cluster, world.cluster.pools.named('fast')[0], true).byHost).toMatchObject([
    { host: 'h2', fault: null },
    { host: 'old', fault: 'its agent is too old for pools' },
  ]);
});
