import { hasGuestsToMove, HOST_SHUTTING_DOWN, stateReasonOf, describeReason } from '../..';
import { ableWorld, type World } from '../../world.testing';

const SHARED = { storage: 'shared' } as const;

function announce(world: World, host: string, shuttingDown: true | undefined) {
  const profile = { ...world.host(host).profile!, shuttingDown };
  return world.must({ type: 'ReportHost', host, profile, runs: [], purged: [] });
}

const shutDown = (world: World, host = 'h1') => announce(world, host, true);
const comeBack = (world: World, host = 'h1') => announce(world, host, undefined);
const evacuate = (world: World, name: string) =>
  world.must({ type: 'EvacuateInstance', instance: world.instance(name).id });
const waits = (world: World) => hasGuestsToMove(world.cluster, world.host('h1'));
const powerOff = (world: World, name: string) =>
  world.report(name, 'failed', { reason: HOST_SHUTTING_DOWN, booted: true });

test('a host that is shutting down takes nothing until it is back', () => {
  const world = ableWorld('h1');
  world.create('web');
  const why = () => describeReason(stateReasonOf(world.cluster, world.instance('web'))!);
  expect(shutDown(world)).toEqual(['host.described']);
  expect(world.place('web')).toMatchObject({ code: 'no-room' });
  expect(why()).toBe('no host fits. h1: shutting down');
  world.silence('h1');
  expect(why()).toBe('no host fits. h1: not up (down), shut down');
  comeBack(world);
  expect(world.place('web')).toEqual(['instance.placed']);
});

test('it waits for guests on shared storage to move, and for no local, paused or pinned one', () => {
  const world = ableWorld('h1', 'h2');
  world.launch('web', SHARED);
  world.launch('pinned', { ...SHARED, host: 'h1' });
  world.launch('paused', SHARED);
  world.act('Pause', 'paused');
  world.report('paused', 'paused');
  world.launch('local');
  shutDown(world);
  expect(['pinned', 'paused', 'local'].flatMap((name) => evacuate(world, name))).toEqual([]);
  expect(evacuate(world, 'web')).toEqual(['instance.migrating']);
  expect(waits(world)).toBe(true);
  world.finishMigration('web');
  expect(waits(world)).toBe(false);
});

test('a move to a host that shuts down too is given up, and nothing is left to wait for', () => {
  const world = ableWorld('h1', 'h2');
  world.launch('web', SHARED);
  shutDown(world);
  evacuate(world, 'web');
  expect(shutDown(world, 'h2')).toEqual(['host.described', 'instance.migration-aborted']);
  world.releaseRemnants('web');
  expect(waits(world)).toBe(false);
});

test("an operator's drain copies and stops nothing meanwhile, and is as it was afterwards", () => {
  const world = ableWorld('h1', 'h2');
  world.launch('local');
  world.must({ type: 'DrainHost', host: 'h1', stop: true });
  const { drain } = world.host('h1');
  shutDown(world);
  expect(evacuate(world, 'local')).toEqual([]);
  comeBack(world);
  expect(world.host('h1')).toMatchObject({ cordoned: true, drain });
  expect(evacuate(world, 'local')).toEqual(['instance.migrating']);
});

test('an uncordon does not drop the moves that a shutdown has queued', () => {
  const world = ableWorld('h1', 'h2');
  const names = ['a', 'b', 'c'];
  for (const name of names) world.launch(name, SHARED);
  world.must({ type: 'CordonHost', host: 'h1' });
  shutDown(world);
  for (const name of names) evacuate(world, name);
  expect(world.instance('c').migration?.phase).toBe('queued');
  expect(world.must({ type: 'UncordonHost', host: 'h1' })).toEqual(['host.uncordoned']);
});

test('a clean shutdown is no crash, however often it comes', () => {
  const world = ableWorld('h1');
  world.launch('web');
  for (let reboot = 0; reboot < 3; reboot++) {
    shutDown(world);
    expect(powerOff(world, 'web')).toEqual(['instance.queued']);
    expect(world.instance('web')).toMatchObject({ crashes: 0, deadline: null, reasonCode: 'host-shut-down' });
    comeBack(world);
    world.place('web');
    world.report('web', 'running');
  }
});

test('without autostart a guest stays stopped, unless it has ha', () => {
  const world = ableWorld('h1');
  world.launch('plain', { autostart: false });
  world.launch('db', { ...SHARED, autostart: false, ha: true });
  shutDown(world);
  expect([powerOff(world, 'plain'), powerOff(world, 'db')]).toEqual([['instance.stopped'], ['instance.queued']]);
  expect(world.instance('plain').reason).toBe('its host h1 was shut down');
});
