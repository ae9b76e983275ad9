import { World } from '../../world.testing';

let world: World;

beforeEach(() => {
  world = new World('h1', 'h2');
});

test('a silent host orphans its own instances, which keep their room', () => {
  world.launch('web');
  world.launch('db', {}, 'h2');
  expect(world.silence('h1')).toEqual(['host.down', 'instance.orphaned']);
  expect(world.instance('web')).toMatchObject({ state: 'orphaned', reason: expect.stringContaining('h1 is silent') });
  expect(world.cluster.instances.on('h1').cores).toBe(1);
});

test('a verdict of silence from an earlier epoch changes nothing', () => {
  world.silence('h1');
  world.beat('h1');
  expect(world.must({ type: 'MarkHostDown', host: 'h1', epoch: 1 })).toEqual([]);
  expect(world.host('h1')).toMatchObject({ liveness: 'up', epoch: 2 });
});

test('orphans return to what their host reports, and to what was asked of them meanwhile', () => {
  const names = ['same', 'off', 'asked'];
  const [, off] = names.map((name) => world.launch(name).run!.id);
  world.silence('h1');
  world.act('Stop', 'asked');
  expect(world.instance('asked').deadline).toBeNull();
  world.beat('h1', [{ run: off!, state: 'exited' }]);
  expect(names.map((name) => world.instance(name))).toMatchObject([
    { state: 'running', reason: null },
    { state: 'stopped' },
    { state: 'stopping', deadline: { kind: 'shutdown' } },
  ]);
});

test.each<[string, () => void]>([
  ['reports it gone', () => world.report('web', 'exited')],
  ['is fenced', () => [world.must({ type: 'FenceHost', host: 'h1' }), world.beat('h1')]],
])('what is destroyed on a silent host waits until that host %s, and then frees its room', (_end, end) => {
  world.launch('web', { cores: 4 });
  world.silence('h1');
  world.act('Destroy', 'web');
  expect(world.instance('web')).toMatchObject({ state: 'destroying', reason: expect.stringContaining('be fenced') });
  expect(world.host('h1').purge).toEqual([]);
  end();
  expect(world.instance('web')).toBeUndefined();
  expect(world.cluster.instances.on('h1')).toMatchObject({ cores: 0, memoryMiB: 0 });
  expect(world.launch('web', { cores: 4 }).state).toBe('running');
});

test('only destruction deletes a disk, on every host that may have one, until each confirms', () => {
  world.create('web', { diskMiB: 10 });
  world.place('web', 'h2');
  world.report('web', 'failed');
  world.expire('web');
  world.place('web');
  world.report('web', 'exited');
  const [{ disk }] = world.disks('web');
  const purges = () => ['h1', 'h2'].map((host) => world.host(host).purge);
  expect(purges()).toEqual([[], []]);
  world.act('Destroy', 'web');
  expect(purges()).toEqual([[disk], [disk]]);
  world.beat('h1', [], [disk, 'unasked']);
  expect(purges()).toEqual([[], [disk]]);
});

test('only a host that is down can be fenced, which stops its instances', () => {
  world.launch('web');
  const fence = () => world.send({ type: 'FenceHost', host: 'h1' });
  expect(fence()).toMatchObject({ code: 'wrong-state' });
  world.silence('h1');
  expect([fence(), fence()]).toEqual([['host.fenced', 'instance.stopped'], []]);
  expect(world.instance('web')).toMatchObject({ reason: 'its host h1 was fenced', meter: 'off' });
});

test('a host is removed only once it holds no run and no local disk, and leaves no trace', () => {
  const remove = () => world.send({ type: 'RemoveHost', host: 'h1' });
  world.launch('web');
  expect(remove()).toMatchObject({ code: 'in-use', detail: expect.stringContaining('web') });
  world.report('web', 'exited');
  expect(remove()).toMatchObject({ code: 'in-use' });
  world.act('Destroy', 'web');
  expect([remove(), remove()]).toMatchObject([['host.removed'], { code: 'not-found' }]);
  world.addHost('h1');
  expect(world.host('h1')).toMatchObject({ epoch: 1, purge: [] });
});

test('removal by force ends every run on the host', () => {
  world.launch('web');
  world.launch('db');
  world.act('Destroy', 'db');
  world.must({ type: 'RemoveHost', host: 'h1', force: true });
  expect(world.instance('web')).toMatchObject({ state: 'stopped', reason: 'its host h1 was removed' });
  expect(world.instance('db')).toBeUndefined();
});
