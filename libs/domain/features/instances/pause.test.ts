import { demandOf } from '../..';
import { ableWorld, type World } from '../../world.testing';

function running() {
  const world = ableWorld('h1', 'h2');
  world.launch('web', { storage: 'shared' });
  return world;
}

function suspended() {
  const world = running();
  world.act('Suspend', 'web');
  world.report('web', 'suspended');
  return { world, memory: world.instance('web').memory!.id };
}

function stateAfter(world: World, outcome: ReturnType<World['send']>) {
  expect(outcome).toBeInstanceOf(Array);
  return world.instance('web').state;
}

test('a pause keeps the host and the meter', () => {
  const world = running();
  expect(stateAfter(world, world.act('Pause', 'web'))).toBe('pausing');
  world.report('web', 'paused');
  expect(world.instance('web')).toMatchObject({ state: 'paused', meter: 'on', deadline: null, run: { host: 'h1' } });
  expect(world.act('Pause', 'web')).toEqual([]);
  expect(stateAfter(world, world.act('Unpause', 'web'))).toBe('unpausing');
  expect(stateAfter(world, world.report('web', 'running'))).toBe('running');
});

test.each([
  ['Pause', 'running'],
  ['Suspend', 'running'],
  ['Unpause', 'paused'],
] as const)('a %s that hangs goes back to %s, and says so', (verb, state) => {
  const world = running();
  if (state === 'paused') {
    world.act('Pause', 'web');
    world.report('web', 'paused');
  }
  world.act(verb, 'web');
  world.expire('web');
  const reason = expect.stringContaining(
    `the ${verb.toLowerCase()} failed: it ${verb === 'Suspend' ? 'made no progress for' : 'took more than'}`,
  );
  expect(world.instance('web')).toMatchObject({ state, reason, goal: 'running', run: { want: state } });
});

test('a guest that its host has paused shows why, and goes on by itself', () => {
  const world = running();
  world.report('web', 'paused', { reason: 'its disk is full' });
  expect(world.instance('web')).toMatchObject({
    state: 'paused',
    reason: 'its disk is full',
    run: { want: 'running' },
  });
  expect(world.act('Unpause', 'web')).toMatchObject({
    code: 'wrong-state',
    detail: expect.stringContaining('disk is full'),
  });
  expect(stateAfter(world, world.report('web', 'running'))).toBe('running');
});

test('a suspended instance holds no room, and needs a like host to resume on', () => {
  const world = running();
  world.must({ type: 'ChangeHost', host: 'h1', changes: { cpuPool: 'zen' } });
  world.act('Suspend', 'web');
  world.report('web', 'suspended');
  expect(world.instance('web')).toMatchObject({ state: 'suspended', run: null, meter: 'off' });
  expect(world.act('Start', 'web')).toMatchObject({ code: 'wrong-state' });
  expect(demandOf(world.cluster, world.instance('web'))).toMatchObject({ disksOn: null, needs: { cpuPool: 'zen' } });
});

test.each([
  ['exited', 'stopped'],
  ['failed', 'pending'],
] as const)('a run that has %s while suspending is no save, and its file goes', (report, state) => {
  const world = running();
  const { run } = world.instance('web');
  world.act('Suspend', 'web');
  world.report('web', report);
  expect(world.instance('web')).toMatchObject({ state, memory: null });
  expect(world.host('h1').purge).toEqual([`${run!.id}_memory`]);
});

test('the failure of an earlier attempt does not end a later one', () => {
  const world = running();
  world.act('Suspend', 'web');
  const transfer = { attempt: world.instance('web').run!.saveAttempt!, state: 'failed', reason: 'no space' } as const;
  world.report('web', 'running', { transfer });
  expect(world.instance('web')).toMatchObject({ state: 'running', reason: 'the suspend failed: no space' });
  world.act('Suspend', 'web');
  expect(stateAfter(world, world.report('web', 'running', { transfer }))).toBe('suspending');
});

test('memory is kept through a failed resume, and dropped once the guest has run', () => {
  const { world, memory } = suspended();
  world.act('Resume', 'web');
  expect(stateAfter(world, world.place('web', 'h2'))).toBe('resuming');
  world.report('web', 'failed', { reason: 'no memory' });
  expect([world.instance('web').memory?.id, world.host('h1').purge]).toEqual([memory, []]);
  world.expire('web');
  world.place('web');
  world.report('web', 'running');
  expect([world.instance('web').memory, world.host('h1').purge]).toEqual([null, [memory]]);
});

test.each(['Stop', 'Destroy'] as const)('%s needs no host for a suspended instance, and drops its memory', (verb) => {
  const { world, memory } = suspended();
  world.act(verb, 'web');
  expect(world.host('h1').purge).toContain(memory);
});

test('memory is dropped if a resume executed, even though it was never reported running', () => {
  const { world } = suspended();
  world.act('Resume', 'web');
  world.place('web');
  world.expire('web');
  world.report('web', 'exited', { booted: true });
  expect(world.instance('web')).toMatchObject({ state: 'pending', memory: null });
});

test('a shared file is purged by another host once the one that wrote it has been removed', () => {
  const { world, memory } = suspended();
  world.must({ type: 'RemoveHost', host: 'h1' });
  world.act('Stop', 'web');
  expect(world.host('h2').purge).toEqual([memory]);
  world.addHost('h3', world.host('h2').profile!);
  world.must({ type: 'RemoveHost', host: 'h2' });
  expect(world.host('h3').purge).toEqual([memory]);
});

test("a user's pause takes over from the host's, so that an unpause is awaited like any other", () => {
  const world = running();
  world.report('web', 'paused', { reason: 'its disk is full' });
  world.act('Pause', 'web');
  world.report('web', 'paused', { reason: 'its disk is full' });
  expect(world.instance('web')).toMatchObject({ state: 'paused', reason: null });
  expect(stateAfter(world, world.act('Unpause', 'web'))).toBe('unpausing');
});
