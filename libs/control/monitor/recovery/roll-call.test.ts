import { endOf } from '#libs/domain';
import { ableWorld, World } from '#libs/domain/world.testing';
import { MonitorHarness } from '../monitor.testing';

test('a host that is ahead of Postgres begins a generation, and one that is only ahead of the replica does not', () => {
  const world = new World('h1');
  const watch = new MonitorHarness(world);
  world.create('web');
  watch.beat('h1');
  expect(world.cluster.root.generation).toBe(1);
  const seen = { generation: 1, position: world.cluster.position + 1 };
  watch.reachesPostgres = false;
  watch.beat('h1', { seen });
  expect(world.cluster.root.generation).toBe(1);
  watch.reachesPostgres = true;
  watch.beat('h1', { seen });
  expect(world.cluster.root).toMatchObject({ recovering: true, pastGenerations: [{ generation: 1 }] });
});

test('orders leave all alone until every host has described its guests, and then carry on', () => {
  const world = new World('h1', 'h2');
  const { id, run } = world.launch('doomed');
  world.act('Destroy', 'doomed');
  const before = endOf(world.cluster);
  world.must({ type: 'BeginGeneration', seen: before, branched: true });
  const { generation } = world.cluster.root;
  const watch = new MonitorHarness(world);
  const doomed = { run: run!.id, instance: id, state: 'running' } as const;
  const [unknown, ended] = [
    { run: 'r1', instance: 'i1', state: 'running' },
    { run: 'r2', instance: 'i2', state: 'failed' },
  ] as const;

  watch.beat('h1', { seen: before, runs: [doomed, unknown, ended] });
  const rollCall = { generation, position: 0, runs: [{ run: 'r2', instance: 'i2', want: 'gone' }] };
  expect(watch.orders.get('h1')).toMatchObject(rollCall);
  expect(world.cluster.instances.get('i1')).toBeUndefined();

  const answer = { seen: { generation, position: 0 }, runs: [doomed, { ...unknown, guest: { name: 'found' } }, ended] };
  for (let beats = 0; beats < 2; beats++) watch.beat('h1', answer);
  watch.pass(10_000, 'h1');
  expect(world.instance('found').state).toBe('running');
  expect([world.host('h1').awaited, world.cluster.root.recovering]).toEqual([false, true]);
  expect(watch.orders.get('h1')!.position).toBe(0);

  for (let beats = 0; beats < 2; beats++) watch.beat('h2', { seen: answer.seen });
  watch.pass(200, 'h1', 'h2');
  expect(watch.orders.get('h1')!.runs).toMatchObject([{ want: 'gone' }, { run: 'r1', want: 'running' }]);
});

test('a host that only the lost events knew is registered when it is heard', () => {
  const world = new World();
  const lost = { generation: 1, position: world.cluster.position + 5 };
  world.must({ type: 'BeginGeneration', seen: lost });
  const watch = new MonitorHarness(world);
  watch.beat('h9', { seen: lost });
  watch.pass(7000);
  expect([world.host('h9').awaited, world.cluster.root.recovering]).toEqual([true, true]);
});

describe('the target of a migration that won in the lost events, and cannot be adopted, is ordered gone', () => {
  function restoreMidMigration() {
    const world = ableWorld('h1', 'h2');
    const { id } = world.launch('web');
    world.act('Migrate', 'web', { host: 'h2' });
    const target = { run: world.instance('web').migration!.target.id, instance: id, state: 'running' } as const;
    world.must({ type: 'BeginGeneration', seen: endOf(world.cluster), branched: true });
    const seen = { generation: world.cluster.root.generation, position: 0 };
    const expectGone = () => {
      const watch = new MonitorHarness(world);
      for (let beats = 0; beats < 3; beats++) watch.beat('h2', { seen, runs: [target] });
      expect(world.host('h2').awaited).toBe(false);
      world.must({ type: 'EndRecovery' });
      watch.beat('h2', { seen, runs: [target] });
      expect(watch.orders.get('h2')!.runs).toMatchObject([{ run: target.run, want: 'gone' }]);
    };
    return { world, expectGone };
  }

  test('when its instance was destroyed during the roll call', () => {
    const { world, expectGone } = restoreMidMigration();
    world.act('Destroy', 'web');
    world.must({ type: 'RecoverHost', host: 'h1', runs: [] });
    expectGone();
  });

  test('when its host was waived, and its instance runs elsewhere', () => {
    const { world, expectGone } = restoreMidMigration();
    world.must({ type: 'RecoverHost', host: 'h1', runs: [] });
    world.must({ type: 'EndRecovery', waive: true });
    world.act('Start', 'web');
    world.place('web');
    world.report('web', 'running');
    expectGone();
  });
});
