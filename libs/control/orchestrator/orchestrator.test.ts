import { drainProgressOf, drainTallyOf } from '#libs/domain';
import { ableWorld, ENDPOINT, Replica, type World } from '#libs/domain/world.testing';
import { Orchestrator } from './orchestrator';

/** Gives a function that carries out the orchestrator's plans until it has none, and says how the drain of h1 stands. */
function orchestrate(world: World) {
  const replica = new Replica(world);
  const orchestrator = new Orchestrator(replica.cluster);
  return () => {
    for (let round = 0; ; round++) {
      expect(round).toBeLessThan(10);
      for (const change of replica.catchUp()) orchestrator.notice(change);
      const plan = orchestrator.plan({ steadyMs: 0, wallMs: world.now });
      if (plan.length === 0) break;
      for (const command of plan) world.must(command);
    }
    const host = world.host('h1');
    return host.drain && drainProgressOf(world.cluster, host, host.drain);
  };
}

const phases = (world: World, ...names: string[]) => names.map((name) => world.instance(name).migration?.phase);
const drain = (world: World, stop = false) => world.must({ type: 'DrainHost', host: 'h1', stop });

test('a drain moves the highest priority soonest, a few at a time, and logs its end once', () => {
  const world = ableWorld('h1', 'h2');
  const step = orchestrate(world);
  for (const [priority, name] of ['a', 'b', 'c'].entries()) world.launch(name, { priority });
  drain(world);
  expect(step()).toMatchObject({ state: 'draining' });
  expect(phases(world, 'a', 'b', 'c')).toEqual(['queued', 'preparing', 'preparing']);
  world.finishMigration('c');
  step();
  expect(phases(world, 'a', 'b')).toEqual(['preparing', 'preparing']);
  world.finishMigration('a');
  world.finishMigration('b');
  expect(step()).toMatchObject({ state: 'drained', blocked: [] });
  expect(world.log.filter(({ type }) => type === 'host.drained')).toHaveLength(1);
  expect(drain(world)).toEqual([]);
});

test.each([
  ['runs', 'running', (world: World) => world.report('web', 'running')],
  ['fails', 'pending', (world: World) => world.report('web', 'failed', { reason: 'no memory' })],
  ['is overdue', 'starting', (world: World) => world.expire('web')],
])('an empty host is drained only once the guest that left it %s on its new host', (_, state, end) => {
  const world = ableWorld('h1', 'h2');
  const step = orchestrate(world);
  world.launch('web');
  drain(world);
  step();
  world.reportTarget('web', 'starting', { listening: ENDPOINT, received: true });
  world.reportTransfer('web', 'sent');
  world.releaseRemnants('web');
  expect(world.cluster.instances.on('h1').cores).toBe(0);
  expect([step()!.state, world.instance('web').state]).toEqual(['draining', 'migrating']);
  expect(world.log.map(({ type }) => type)).not.toContain('host.drained');
  end(world);
  expect([step()!.state, world.instance('web').state]).toEqual(['drained', state]);
});

test('what cannot move is listed with its reason, and moves as soon as it can', () => {
  const world = ableWorld('h1');
  const step = orchestrate(world);
  world.launch('web');
  world.launch('pinned', { host: 'h1' });
  drain(world);
  const pinned = { instance: 'pinned', reason: 'it is pinned to h1; name a host to move it' };
  expect(step()).toMatchObject({
    state: 'blocked',
    blocked: [{ instance: 'web', reason: 'there is no other host' }, pinned],
  });
  world.addHost('h2', world.host('h1').profile!);
  expect(step()).toMatchObject({ state: 'draining', blocked: [pinned] });
});

test('with stop, what cannot move is stopped, but only after the rest has moved', () => {
  const world = ableWorld('h1', 'h2');
  const step = orchestrate(world);
  world.launch('pinned', { host: 'h1' });
  world.launch('web');
  drain(world, true);
  step();
  expect(world.instance('pinned').state).toBe('running');
  world.finishMigration('web');
  step();
  world.report('pinned', 'exited');
  expect([step()!.state, world.instance('pinned').state]).toEqual(['drained', 'stopped']);
});

test('a drain gives up on an instance after three failures, or a cancel, until it is asked again', () => {
  const world = ableWorld('h1', 'h2');
  const step = orchestrate(world);
  world.launch('web');
  drain(world);
  for (let attempt = 0; attempt < 3; attempt++) {
    step();
    world.reportTarget('web', 'failed', { reason: 'no memory' });
  }
  expect(step()).toMatchObject({ state: 'blocked', blocked: [{ reason: expect.stringContaining('no memory') }] });
  drain(world);
  step();
  world.must({ type: 'CancelMigration', project: 'default', instance: 'web' });
  world.releaseRemnants('web');
  expect(step()).toMatchObject({ state: 'blocked', blocked: [{ reason: expect.stringContaining('cancelled') }] });
});

test('an uncordon ends the drain, and drops what it had only queued', () => {
  const world = ableWorld('h1', 'h2');
  const step = orchestrate(world);
  for (const name of ['a', 'b', 'c']) world.launch(name);
  drain(world);
  step();
  world.must({ type: 'UncordonHost', host: 'h1' });
  expect([step(), phases(world, 'a', 'b', 'c')]).toEqual([null, ['preparing', 'preparing', undefined]]);
  expect(world.cluster.instances.on('h2').cores).toBe(2);
});

test('a drain with stop waits for the room that a failed migration gives back, and tries again', () => {
  const world = ableWorld('h1', 'h2');
  const step = orchestrate(world);
  world.launch('web', { memoryMiB: 4096 });
  drain(world, true);
  step();
  world.expire('web');
  expect([step()!.state, world.instance('web').state]).toEqual(['draining', 'running']);
  world.releaseRemnants('web');
  step();
  expect(phases(world, 'web')).toEqual(['preparing']);
});

test('after a failure a drain prefers another target', () => {
  const world = ableWorld('h1', 'h2', 'h3');
  const step = orchestrate(world);
  world.launch('web');
  drain(world);
  step();
  world.reportTarget('web', 'failed');
  step();
  expect(world.instance('web').migration!.target.host).toBe('h3');
});

test('a queued migration does not begin toward a host that has been cordoned since', () => {
  const world = ableWorld('h1', 'h2');
  const step = orchestrate(world);
  for (const name of ['a', 'b', 'c']) {
    world.launch(name);
    world.act('Migrate', name);
  }
  world.must({ type: 'CordonHost', host: 'h2' });
  world.finishMigration('a');
  step();
  expect(world.instance('c')).toMatchObject({
    state: 'running',
    reason: expect.stringContaining('cordoned'),
    run: { host: 'h1' },
  });
});

test('a drain counts what it moved apart from what it stopped, and the disks that stay', () => {
  const world = ableWorld('h1', 'h2');
  const step = orchestrate(world);
  world.launch('idle');
  world.act('Stop', 'idle');
  world.report('idle', 'exited');
  world.launch('pinned', { host: 'h1' });
  world.launch('web');
  drain(world);
  step();
  world.finishMigration('web');
  drain(world, true);
  step();
  world.report('pinned', 'exited');
  const host = world.host('h1');
  expect([step()!.state, host.drain!.total]).toEqual(['drained', 2]);
  expect(drainTallyOf(world.cluster, host, host.drain!)).toEqual({ remaining: 0, moved: 1, stopped: 1, disksLeft: 2 });
  expect(world.instance('pinned').reason).toBe('the drain of h1 could not move it');
});
