import { type InstanceRequest, isName } from '../..';
import { World } from '../../world.testing';

const image = (digest: string) =>
  ({ type: 'StoreImage', replace: true, project: 'default', name: 'tiny', content: { digest, sizeBytes: 1 } }) as const;

test('a new instance is pending, with the defaults and an owner', () => {
  const world = new World();
  world.must(image('sha256:a'));
  expect(world.create('web', { driver: undefined, image: 'tiny' })).toEqual(['instance.created']);
  expect(world.instance('web')).toMatchObject({
    state: 'pending',
    project: 'default',
    user: 'admin',
    run: null,
    spec: { cores: 1, memoryMiB: 256, driver: 'qemu', role: 'vm', priority: 0, storage: 'local', autostart: true },
  });
});

test('ha brings shared storage, and a host port of 0 means any', () => {
  const world = new World();
  world.create('web', { ha: true, forwards: [{ guestPort: 80, hostPort: 0 }] });
  expect(world.instance('web').spec).toMatchObject({
    storage: 'shared',
    forwards: [{ guestPort: 80, hostPort: null, protocol: 'tcp' }],
  });
});

test('an instance keeps the image that it was made from, and the same upload again changes nothing', () => {
  const world = new World();
  world.must(image('sha256:a'));
  world.create('old', { image: 'TINY' });
  expect(world.must(image('sha256:a'))).toEqual([]);
  world.must(image('sha256:b'));
  world.create('new', { image: 'tiny' });
  expect(['old', 'new'].map((name) => world.instance(name).spec.imageDigest)).toEqual(['sha256:a', 'sha256:b']);
});

test('internal hints are dropped, and the rest are kept', () => {
  const world = new World();
  world.create('web', { hints: JSON.parse('{"__a": 1, "keep": "x", "__proto__": "y", "_one": true}') });
  expect(Object.entries(world.instance('web').spec.hints)).toEqual([
    ['keep', 'x'],
    ['_one', true],
  ]);
});

const port = (guestPort: number) => ({ guestPort, hostPort: 8080 });

test.each<[string, string, Partial<InstanceRequest>]>([
  ['image', 'invalid', { driver: 'qemu' }],
  ['image', 'not-found', { image: 'nope' }],
  ['host', 'not-found', { host: 'nope' }],
  ['hints.targetHost', 'not-found', { hints: { targetHost: 'nope' } }],
  ['cores', 'invalid', { cores: 257 }],
  ['memoryMiB', 'invalid', { memoryMiB: 1_048_577 }],
  ['ha', 'invalid', { ha: true, storage: 'local' }],
  ['forwards', 'invalid', { forwards: [port(80), port(81)] }],
  ['name', 'invalid', { name: 'a'.repeat(61), count: 10 }],
  ['count', 'too-large', { count: 1000, userData: 'x'.repeat(65_536) }],
])('a request with a bad %s is refused as %s, naming the field', (field, code, request) => {
  expect(new World().create('web', request)).toMatchObject({ code, field });
});

test('the size limits are settings, and an instance may reach them', () => {
  const world = new World();
  world.must({ type: 'Configure', settings: { maxCores: 2, maxMemoryMiB: 512 } });
  expect(world.create('web', { cores: 3 })).toMatchObject({ field: 'cores' });
  expect(world.create('web', { cores: 2, memoryMiB: 512 })).toEqual(['instance.created']);
});

test('a name is a host name', () => {
  const good = ['a', 'Web-1', 'db.example.org', 'a'.repeat(63)];
  const bad = ['', '-a', 'a-', 'a..b', '.a', 'a_b', 'a b', 'é', 'a\n', 'a'.repeat(64)];
  expect([...good, ...bad].filter(isName)).toEqual(good);
});

test('a name is taken in its project alone, whatever its case, until the instance is destroyed', () => {
  const world = new World('h1');
  const web = world.launch('web');
  expect(world.create('WEB')).toMatchObject({ code: 'name-taken', field: 'name' });
  world.must({ type: 'CreateProject', request: { name: 'other' } });
  expect(world.create('web', {}, 'other')).toEqual(['instance.created']);
  expect(world.instance('web')).toBe(web);
  world.act('Destroy', 'web');
  expect(world.create('web')).toMatchObject({ code: 'name-taken' });
  world.report('web', 'exited');
  expect(world.create('web')).toEqual(['instance.created']);
});

test('another project cannot reach an instance, even by id', () => {
  const world = new World();
  world.create('web');
  expect(world.act('Destroy', world.instance('web').id, { project: 'other' })).toMatchObject({ code: 'not-found' });
});

test('count makes NAME-1 to NAME-N, all or none', () => {
  const world = new World();
  world.create('web-3');
  expect(world.create('web', { count: 3 })).toMatchObject({ code: 'name-taken' });
  world.create('web', { count: 2 });
  world.create('db', { count: 1 });
  const names = [...world.cluster.instances.values()].map(({ spec }) => spec.name);
  expect(names).toEqual(['web-3', 'web-1', 'web-2', 'db-1']);
});

test('where names may repeat, a shared one is ambiguous and an id is not', () => {
  const world = new World();
  world.must({ type: 'Configure', settings: { allowDuplicateNames: true } });
  world.create('web');
  world.create('web');
  expect(world.act('Stop', 'web')).toMatchObject({ code: 'conflict' });
  expect(world.act('Stop', world.instance('web').id)).toEqual(['instance.stopped']);
});
