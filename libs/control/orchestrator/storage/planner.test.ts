import { StorageWorld } from '#libs/domain/features/disks/storage.testing';
import { StoragePlanner } from './planner';

const HOUR_MS = 3_600_000;

test('the trash is read only as far as the first entry that has yet to expire', () => {
  const world = new StorageWorld();
  for (const name of ['a', 'b', 'c', 'd']) {
    world.launch(name);
    world.act('Destroy', name);
    world.report(name, 'exited');
    world.now += HOUR_MS;
  }
  const { trash } = world;
  const read: string[] = [];
  jest.spyOn(world.cluster.trash, 'values').mockImplementation(function* () {
    for (const entry of trash) {
      read.push(entry.name);
      yield entry;
    }
    return undefined;
  });
  const plan = new StoragePlanner(world.cluster).plan({ steadyMs: 0, wallMs: trash[0].createdAt + 72 * HOUR_MS });
  expect([plan, read]).toEqual([[{ type: 'SweepTrash', entry: trash[0].id }], ['a', 'b']]);
});
