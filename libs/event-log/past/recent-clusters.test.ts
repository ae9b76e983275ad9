import { type Cluster, KINDS } from '#libs/domain';
import { World } from '#libs/domain/world.testing';
import type { EventReader } from '../event-reader';
import { Feed } from '../feed';
import { RecentClusters } from './recent-clusters';

const contentsOf = (cluster: Cluster | undefined) =>
  cluster && {
    head: cluster.head,
    entities: KINDS.map((kind) => [...cluster.all(kind).values()].sort((a, b) => a.serial - b.serial)),
    usedMiB: cluster.instances.on('h1').memoryMiB,
  };

test('it gives the cluster as it was at any position that the feed has, in any order', () => {
  const world = new World('h1');
  const [cluster, start] = [world.cluster.copy(), world.cluster.position];
  world.launch('kept');
  world.launch('gone');
  world.act('Destroy', 'gone');
  world.report('gone', 'exited');
  world.create('late');

  const feed = new Feed({} as EventReader, start);
  const truth = new Map<number, unknown>();
  for (const event of world.log.slice(start)) {
    feed.push([event], [cluster.apply(event)!]);
    truth.set(event.position, contentsOf(cluster));
  }
  const recent = new RecentClusters({ cluster, feed });
  const positions = [...truth.keys()];
  for (const position of [...positions.toReversed(), ...positions, start + 2])
    expect(contentsOf(recent.at(position))).toEqual(truth.get(position));
  expect(recent.at(start)).toBeUndefined();
});
