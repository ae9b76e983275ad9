import { Replica, World } from '#libs/domain/world.testing';
import { Scheduler } from '..';

let world: World;
let replica: Replica;
let scheduler: Scheduler;

function restart() {
  replica = new Replica(world);
  scheduler = new Scheduler(replica.cluster);
}

beforeEach(() => {
  world = new World('h1');
  restart();
});

function plan() {
  for (const change of replica.catchUp()) scheduler.notice(change);
  return scheduler.plan();
}

/** Plans, and insists that the manager accepts all of it. */
const round = () =>
  plan().map((placement) => {
    world.must(placement);
    return `${world.cluster.instances.get(placement.instance)!.spec.name} ${placement.host}`;
  });

test.each([
  ['spread', ['vm-1 h1', 'vm-2 h2', 'vm-3 h1']],
  ['pack', ['vm-1 h1', 'vm-2 h1', 'vm-3 h2']],
] as const)('%s counts what its own plan has given each host, and then rests', (placement, expected) => {
  world.addHost('h2');
  world.must({ type: 'Configure', settings: { placement } });
  world.create('vm', { count: 3, cores: 2 });
  expect([round(), round()]).toEqual([expected, []]);
});

test.each([
  ['that saw them arrive', () => undefined],
  ['that has just started', restart],
])('a scheduler %s places by priority, then by order of arrival', (_which, prepare) => {
  world.create('low', { priority: -1 });
  world.create('a');
  world.create('b', { memoryMiB: 512 });
  world.create('c');
  world.create('urgent', { priority: 5 });
  prepare();
  expect(round()).toEqual(['urgent h1', 'a h1', 'b h1', 'c h1']);
});

test('a change of priority counts while an instance waits', () => {
  world.launch('hog', { cores: 4 });
  world.create('vm', { count: 2, cores: 4 });
  round();
  world.act('Change', 'vm-2', { changes: { priority: 1 } });
  world.report('hog', 'exited');
  expect(round()).toEqual(['vm-2 h1']);
});

test('what fits nowhere holds nobody up', () => {
  world.create('huge', { cores: 5, priority: 9 });
  world.create('db', { count: 2, apart: 'db' });
  world.create('web');
  expect(round()).toEqual(['db-1 h1', 'web h1']);
});

const lenient = (allowMismatchedVersions: boolean) =>
  world.must({ type: 'Configure', settings: { allowMismatchedVersions } });
const roles = (...given: string[]) => world.must({ type: 'ChangeHost', host: 'h1', changes: { roles: given } });
const cordon = () => world.must({ type: 'CordonHost', host: 'h1' });

test.each<[string, () => unknown, () => unknown, string]>([
  ['a run ends', () => world.launch('hog', { cores: 4 }), () => world.report('hog', 'exited'), 'h1'],
  ['a host is added', cordon, () => world.addHost('h2'), 'h2'],
  ['a host is uncordoned', cordon, () => world.must({ type: 'UncordonHost', host: 'h1' }), 'h1'],
  ['a host returns', () => world.silence('h1'), () => world.beat('h1'), 'h1'],
  ['a host takes its role', () => roles('db'), () => roles('vm'), 'h1'],
  ['old hosts are allowed', () => [cordon(), world.addHost('h2', { version: '0.0.1' })], () => lenient(true), 'h2'],
])('what waits is placed as soon as %s', (_when, block, unblock, host) => {
  block();
  world.create('web');
  expect(round()).toEqual([]);
  unblock();
  expect(round()).toEqual([`web ${host}`]);
});

test('a removed host gets nothing, and neither does an instance that no longer waits', () => {
  world.addHost('h2');
  round();
  world.must({ type: 'RemoveHost', host: 'h1' });
  world.create('vm', { count: 3 });
  world.act('Stop', 'vm-1');
  world.act('Destroy', 'vm-2');
  expect(round()).toEqual(['vm-3 h2']);
});

test('a failed start sits out its back-off, and then tries another host', () => {
  world.addHost('h2');
  world.create('web');
  round();
  world.report('web', 'failed');
  expect(round()).toEqual([]);
  world.expire('web');
  expect(round()).toEqual(['web h2']);
});

test('a plan that is lost is made again', () => {
  world.create('vm', { count: 2, cores: 4 });
  expect(plan()).toHaveLength(1);
  expect(round()).toEqual(['vm-1 h1']);
});

test('the room of a refused placement goes to those who were passed over for it', () => {
  world.create('first', { cores: 4 });
  world.create('second', { cores: 3 });
  const [stale] = plan();
  world.act('Stop', 'first');
  expect(world.send(stale!)).toMatchObject({ code: 'wrong-state' });
  expect(round()).toEqual(['second h1']);
});

test('an instance whose host was taken meanwhile gets another', () => {
  world.addHost('h2');
  world.create('web', { cores: 4 });
  const [stale] = plan();
  world.launch('rival');
  expect(world.send(stale!)).toMatchObject({ code: 'no-room' });
  expect(round()).toEqual(['web h2']);
});

test('a long queue is planned in parts, so that an urgent newcomer goes ahead of the rest', () => {
  for (const name of ['big1', 'big2', 'big3']) world.addHost(name, { cores: 2000, memoryMiB: 2 ** 20 });
  world.create('vm', { count: 5002 });
  expect(round()).toHaveLength(5000);
  world.create('urgent', { priority: 1 });
  expect(round().map((placement) => placement.split(' ')[0])).toEqual(['urgent', 'vm-5001', 'vm-5002']);
});
