import { type GuestSummary, isBlobFor } from '../..';
import { World } from '../../world.testing';

let world: World;

beforeEach(() => {
  world = new World('h1', 'h2');
});

const adopt = (instance: string, run: string, guest: GuestSummary = {}, host = 'h1') =>
  world.send({ type: 'AdoptRun', host, instance, report: { run, state: 'running' }, guest });

test('a run that the log has never heard of is adopted once, and holds its room', () => {
  const guest = { name: 'found', cores: 2, imageDigest: 'sha256:a' };
  expect([adopt('i1', 'r1', guest), adopt('i1', 'r1', guest)]).toEqual([['instance.created', 'instance.adopted'], []]);
  expect(world.instance('found')).toMatchObject({ id: 'i1', state: 'running', meter: 'on', spec: { autostart: true } });
  expect(world.cluster.instances.on('h1').cores).toBe(2);
});

test('a guest with no known image is not started again after a crash', () => {
  adopt('i1', 'r1', { name: 'found' });
  expect(world.report('found', 'failed')).toEqual(['instance.stopped']);
});

test.each([
  ['i1', 'WEB', /^adopted-i1$/],
  ['i1', 'not a name', /^adopted-i1$/],
  ['i_1', undefined, /^adopted-\d+$/],
])('the guest %s, named %s by its host, gets a name that is valid and free', (id, name, expected) => {
  world.create('web');
  adopt(id, 'r1', { name });
  expect(world.cluster.instances.get(id)!.spec.name).toMatch(expected);
});

test('an instance with no run takes an unknown one as its own, and its failed starts are forgotten', () => {
  world.create('web');
  world.place('web', 'h2');
  world.report('web', 'failed');
  expect(adopt(world.instance('web').id, 'r1')).toEqual(['instance.adopted']);
  expect(world.instance('web')).toMatchObject({ state: 'running', home: 'h1', deadline: null, failedOn: [] });
});

test('a copy on another host, a second run, an ended run and a run of the destroyed are strays', () => {
  const { id, run } = world.launch('web');
  const outcomes = [adopt(id, run!.id, {}, 'h2'), adopt(id, 'second')];
  world.report('web', 'exited');
  outcomes.push(adopt(id, run!.id));
  world.act('Destroy', 'web');
  outcomes.push(adopt(id, 'unheard'));
  expect(outcomes).toMatchObject(Array(4).fill({ code: 'conflict' }));
});

test('nothing is adopted on a host that is down', () => {
  world.silence('h1');
  expect(adopt('i1', 'r1')).toEqual([]);
});

describe('a guest that a host reports outside a roll call', () => {
  const digest = 'sha256:a';

  function storeIn(project: string): void {
    const content = { digest, sizeBytes: 1, virtualMiB: 1 };
    world.must({ type: 'StoreImage', project, name: 'base', content, replace: false });
  }

  test.each([
    ['image', { imageDigest: digest }],
    ['disk', { imageDigest: 'sha256:b', disks: [{ name: 'data', sizeMiB: 1, digest }] }],
  ])('gets that host no blob as its %s, in this run or a later one', (_, guest) => {
    storeIn('default');
    adopt('i1', 'r1', { name: 'found', ...guest });
    const atFirst = isBlobFor(world.cluster, 'h1', digest);
    world.report('found', 'exited');
    world.act('Start', 'found');
    world.place('found', 'h1');
    expect(world.instance('found').run?.host).toBe('h1');
    expect([atFirst, isBlobFor(world.cluster, 'h1', digest)]).toEqual([false, false]);
  });

  test.each([
    ['default', true],
    ['shop', false],
  ])('gets its next host an image of the project %s: %s', (project, isGiven) => {
    world.must({ type: 'CreateProject', request: { name: 'shop' } });
    storeIn(project);
    world.addHost('h3', { features: ['shared-storage'] });
    adopt('i1', 'r1', { name: 'found', imageDigest: digest, storage: 'shared' });
    world.report('found', 'exited');
    world.act('Start', 'found');
    world.place('found', 'h3');
    expect(world.instance('found').run?.host).toBe('h3');
    expect(isBlobFor(world.cluster, 'h3', digest)).toBe(isGiven);
  });
});
