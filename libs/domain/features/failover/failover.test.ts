import { reasonFields } from '../../basics/reason';
import { allRooms, awaitsHost, type Command, forecast, Outage, Protection, risksOf } from '../..';
import { ableWorld, PROFILE, type World } from '../../world.testing';

let world: World;

beforeEach(() => {
  world = ableWorld('h1', 'h2');
  world.must({ type: 'ClaimStorage', id: 'nfs' });
});

const conclude = (more: Partial<Command<'ConcludeFence'>> = {}) =>
  world.send({
    type: 'ConcludeFence',
    host: 'h1',
    epoch: 1,
    by: 'lease',
    settingsAt: world.cluster.root.position,
    ...more,
  });
const configure = (settings: object) => world.send({ type: 'Configure', settings });
const standing = (...names: string[]) =>
  names.map((name) => `${world.instance(name).state} ${world.instance(name).run?.host ?? ''}`.trim());

test('removing a host by force moves its ha instances only if it is silent', () => {
  world.addHost('h3', world.host('h1').profile!);
  world.launch('on-live', { ha: true }, 'h1');
  world.launch('on-dead', { ha: true }, 'h2');
  world.silence('h2');
  for (const host of ['h1', 'h2']) world.must({ type: 'RemoveHost', host, force: true });
  expect(standing('on-live', 'on-dead')).toEqual(['stopped', 'starting h3']);
});

describe('a fence', () => {
  test('by a lapsed lease moves the leased runs alone, and the operator ends the rest', () => {
    world.launch('guarded', { ha: true });
    world.launch('plain');
    world.launch('late', { storage: 'shared' });
    world.act('Change', 'late', { changes: { ha: true } });
    world.silence('h1');
    expect(conclude()).toEqual(['host.fenced', 'instance.placed']);
    expect(standing('guarded', 'plain', 'late')).toEqual(['starting h2', 'orphaned h1', 'orphaned h1']);
    expect(conclude()).toEqual([]);
    world.must({ type: 'FenceHost', host: 'h1' });
    expect(standing('guarded', 'plain', 'late')).toEqual(['starting h2', 'stopped', 'starting h2']);
    expect(world.must({ type: 'FenceHost', host: 'h1' })).toEqual([]);
  });

  test('of an earlier epoch changes nothing', () => {
    world.launch('web', { ha: true });
    world.silence('h1');
    world.beat('h1');
    world.silence('h1');
    expect([conclude(), conclude({ by: 'surrender' }), conclude({ by: 'power-off' })]).toEqual([[], [], []]);
  });

  test('that was timed by older settings is refused, and one with failover off is dropped', () => {
    world.launch('web', { ha: true });
    world.silence('h1');
    const settingsAt = world.cluster.root.position;
    configure({ leaseMs: 60_000 });
    expect(conclude({ settingsAt })).toMatchObject({ code: 'conflict' });
    configure({ failover: false });
    expect(conclude()).toEqual([]);
    expect(world.must({ type: 'FenceHost', host: 'h1' })).toEqual(['host.fenced', 'instance.placed']);
  });

  test('does not start what was told to stop, and ends what was destroyed', () => {
    world.launch('stop', { ha: true });
    world.launch('gone', { ha: true });
    world.silence('h1');
    world.act('Stop', 'stop');
    world.act('Destroy', 'gone');
    conclude();
    expect(standing('stop')).toEqual(['stopped']);
    expect(world.instance('gone')).toBeUndefined();
    expect(world.cluster.instances.on('h1')).toMatchObject({ cores: 0, memoryMiB: 0 });
  });

  test('gives the room to the higher priority, and leaves the other broken with the reason', () => {
    world.launch('filler', { memoryMiB: 2000 }, 'h2');
    world.launch('low', { ha: true, memoryMiB: 1500 });
    world.launch('never', { ha: true, memoryMiB: 1000, retryBroken: false });
    world.launch('high', { ha: true, memoryMiB: 1500, priority: 1 });
    world.silence('h1');
    conclude();
    expect(standing('high', 'low', 'never')).toEqual(['starting h2', 'broken', 'broken']);
    expect(world.instance('low').reason).toBe(
      'its host h1 was fenced, and no other host fits. h2: too little memory (needs 1500 MiB, has 596 MiB free)',
    );
    expect(['low', 'never'].map((name) => awaitsHost(world.instance(name)))).toEqual([true, false]);
    expect(world.act('Start', 'never')).toEqual(['instance.queued']);
  });

  test('keeps a broken instance to its CPU pool until it has booted, or is told otherwise', () => {
    world.must({ type: 'ChangeHost', host: 'h1', changes: { cpuPool: 'intel' } });
    world.must({ type: 'ChangeHost', host: 'h2', changes: { cpuPool: 'amd' } });
    world.launch('web', { ha: true });
    world.silence('h1');
    conclude();
    expect(world.place('web', 'h2')).toMatchObject({ detail: 'h2: is in the CPU pool amd, not intel' });
    world.act('Change', 'web', { changes: { anyCpu: true } });
    expect(world.place('web', 'h2')).toEqual(['instance.placed']);
    world.report('web', 'running');
    expect(world.instance('web').cpuPool).toBeNull();
  });

  test('boots afresh what was resuming, as its memory may no longer match its disks', () => {
    world.launch('web', { ha: true });
    world.act('Suspend', 'web');
    world.report('web', 'suspended');
    world.act('Resume', 'web');
    world.place('web');
    world.silence('h1');
    expect(conclude()).toEqual(['host.fenced', 'instance.placed', 'host.purging']);
    expect(world.instance('web')).toMatchObject({ state: 'starting', memory: null });
  });
});

describe('no mark is written', () => {
  const obstacle = (...overdue: string[]) =>
    new Outage(
      world.cluster,
      [...world.cluster.hosts.values()].filter(({ liveness }) => liveness !== 'up'),
      overdue.map((name) => world.host(name)),
    ).whyNotFence(world.host('h1'));

  test('for a host with no leased guest, or whose guests could only go to a host that is overdue too', () => {
    world.launch('plain');
    expect(obstacle()).toBe('it has no ha guest to fail over');
    world.launch('web', { ha: true });
    world.silence('h1');
    expect([obstacle(), obstacle('h2')]).toEqual([null, 'none of its ha guests has anywhere to go']);
  });

  test.each([
    [8, 0, '3 of 8 hosts went silent together'],
    [9, 0, null],
    [8, 60_000, null],
  ])('with 3 of %i hosts silent, two of them %i ms earlier: %s', (hosts, earlierMs, why) => {
    for (let n = 3; n <= hosts; n++) world.addHost(`h${n}`);
    world.launch('web', { ha: true });
    world.silence('h3');
    world.silence('h4');
    world.now += earlierMs;
    world.silence('h1');
    expect(obstacle()).toBe(why);
  });
});

test('protection names what stands in the way', () => {
  const gap = () => reasonFields(new Protection(world.cluster).gapIn(world.instance('web'))).reason;
  world.launch('web', { storage: 'shared' });
  world.act('Change', 'web', { changes: { ha: true } });
  expect(gap()).toMatch(/began without ha/);
  expect(forecast(world.cluster, [world.host('h1')]).unprotected).toHaveLength(1);
  world.act('Restart', 'web');
  world.report('web', 'exited');
  expect(gap()).toBe('it is pending');
  world.place('web');
  expect(gap()).toBeNull();
  world.must({ type: 'CordonHost', host: 'h2' });
  expect(gap()).toBe('if h1 died, no other host fits. h2: cordoned');
  configure({ failover: false });
  expect(gap()).toBe('the failover setting is off');
  world.must({ type: 'ReportHost', host: 'h1', profile: { ...PROFILE, features: [] }, runs: [], purged: [] });
  expect(gap()).toMatch(/the agent of h1 .* --shared-dir/);
});

test.each([
  [{ leaseMs: 3999 }, 'leaseMs'],
  [{ heartbeatMs: 7000, hostTimeoutMs: 60_000 }, 'heartbeatMs'],
])('timers that would let a live host lose its lease are refused: %j', (settings, field) => {
  expect(configure(settings)).toMatchObject({ code: 'invalid', field, detail: expect.stringContaining('twice') });
});

test('the log keeps the longest lease of earlier settings', () => {
  configure({ leaseMs: 60_000 });
  expect(world.cluster.root.formerLease).toBeNull();
  configure({ leaseMs: 8000 });
  configure({ leaseMs: 5000 });
  expect(world.cluster.root.formerLease).toEqual({ ms: 60_000, until: world.cluster.position });
});

test('a later claim of a shared folder changes nothing', () => {
  expect(world.must({ type: 'ClaimStorage', id: 'other' })).toEqual([]);
});

test('the quick look at risks finds what the forecast does, when guests compete for the last room', () => {
  const memoryMiB = PROFILE.memoryMiB / 2;
  world.addHost('h3', { ...world.host('h2').profile, memoryMiB: 1 });
  world.launch('other', { memoryMiB }, 'h2');
  const broken = () => risksOf(world.cluster, world.host('h1'), allRooms(world.cluster)).broken;
  world.launch('web', { ha: true, memoryMiB });
  expect(broken()).toEqual([]);
  world.launch('db', { ha: true, memoryMiB });
  expect(broken()).toHaveLength(1);
  expect(broken()).toEqual(forecast(world.cluster, [world.host('h1')]).broken);
});
