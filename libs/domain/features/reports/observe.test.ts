import type { RunReport } from '../..';
import { World } from '../../world.testing';

let world: World;
const web = () => world.instance('web');

beforeEach(() => {
  world = new World('h1', 'h2');
});

function failOn(host: string, more: Partial<RunReport> = {}) {
  if (web().deadline) world.expire('web');
  world.place('web', host);
  return world.report('web', 'failed', { reason: 'no such device', ...more });
}

test('the meter runs from the report of running until the run ends, and orphaned time is apart', () => {
  world.create('web');
  world.place('web');
  world.report('web', 'starting');
  world.report('web', 'running');
  world.silence('h1');
  world.report('web', 'running');
  world.act('Stop', 'web');
  world.report('web', 'exited');
  const steps = world.log.flatMap(({ type, data }) => ('meter' in data ? `${type} ${data.state} ${data.meter}` : []));
  expect(steps).toEqual([
    'instance.created pending off',
    'instance.placed starting off',
    'instance.launching starting off',
    'instance.running running on',
    'instance.orphaned orphaned orphaned',
    'instance.returned running on',
    'instance.stopping stopping on',
    'instance.stopped stopped off',
  ]);
});

test('a run that never ran is not metered when its host falls silent', () => {
  world.create('web');
  world.place('web');
  world.silence('h1');
  expect(web()).toMatchObject({ state: 'orphaned', meter: 'off', deadline: null });
});

test("a failed start backs off and avoids its host; the third is held in the driver's words, until a start", () => {
  world.create('web');
  failOn('h1');
  expect(web()).toMatchObject({ state: 'pending', failedOn: ['h1'], home: null, deadline: { ms: 1000 } });
  failOn('h2');
  expect(web()).toMatchObject({ state: 'pending', failedOn: ['h1', 'h2'], deadline: { ms: 2000 } });
  failOn('h1');
  expect(web()).toMatchObject({ state: 'held', reason: 'it could not start on h1: no such device', deadline: null });
  world.act('Start', 'web');
  expect(failOn('h1')).toEqual(['instance.failed']);
});

test('a guest that boots wipes out its failed starts, even if it crashes before it is seen running', () => {
  world.create('web');
  failOn('h1');
  failOn('h1');
  failOn('h2', { booted: true });
  expect(web()).toMatchObject({ home: 'h2', crashes: 1 });
  expect(failOn('h2')).toEqual(['instance.failed']);
});

test('crashes back off by doubling up to five minutes, and afresh after a stable run', () => {
  world.launch('web');
  const crashAfter = (upMs: number) => {
    world.now += upMs;
    world.report('web', 'failed');
    const { ms } = web().deadline!;
    world.expire('web');
    world.place('web');
    world.report('web', 'running');
    return ms / 1000;
  };
  const waits = [...Array(10).fill(599_999), 600_000].map(crashAfter);
  expect(waits).toEqual([1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 1]);
});

test.each<[RunReport['state'], boolean, string, string | undefined, string]>([
  ['exited', true, 'stopped', undefined, 'the guest powered itself off'],
  ['failed', true, 'pending', 'signal 9', 'it failed on h1: signal 9; trying again after 1 s'],
  ['failed', false, 'stopped', 'signal 9', 'it failed on h1: signal 9'],
  ['suspended', false, 'stopped', undefined, 'it failed on h1: its host reported it suspended, with no reason'],
])('an unasked "%s" with autostart %s leaves it %s, and keeps the reason', (end, autostart, state, said, reason) => {
  world.launch('web', { autostart });
  world.report('web', end, { reason: said });
  expect(web()).toMatchObject({ state, reason, run: null, meter: 'off' });
});

test('a restart ends the run and makes a new one', () => {
  const { run } = world.launch('web');
  world.act('Restart', 'web');
  expect(world.report('web', 'exited')).toEqual(['instance.queued']);
  world.place('web');
  expect(web().run!.id).not.toBe(run!.id);
});

test('a guest that ignores the power button is killed after the grace time', () => {
  world.launch('web');
  world.act('Stop', 'web');
  expect(web().deadline).toMatchObject({ kind: 'shutdown', ms: 30_000 });
  world.expire('web');
  expect(web()).toMatchObject({ state: 'stopping', run: { want: 'gone' }, meter: 'on' });
  world.report('web', 'exited');
  expect(web()).toMatchObject({ state: 'stopped', reason: 'killed, as it ignored the power button' });
});

test('a start that is overdue keeps its room until the run is seen to end, and then counts as failed', () => {
  world.create('web');
  world.place('web');
  const { deadline } = web();
  world.report('web', 'starting');
  expect(web().deadline).toEqual({ ...deadline, kind: 'start', ms: 120_000 });
  world.expire('web');
  expect(world.report('web', 'running')).toEqual([]);
  expect(world.cluster.instances.on('h1').cores).toBe(1);
  world.report('web', 'exited');
  expect(web()).toMatchObject({ state: 'pending', failedOn: ['h1'], reason: expect.stringContaining('in time') });
});

test('the expiry of an earlier deadline changes nothing', () => {
  world.create('web');
  world.place('web');
  const { id, deadline } = web();
  world.report('web', 'running');
  world.act('Stop', 'web');
  expect(world.must({ type: 'ExpireDeadline', instance: id, setAfter: deadline!.setAfter })).toEqual([]);
});

test('a report that is late, doubled, from another host or about an ended run changes nothing', () => {
  const run = world.launch('web').run!.id;
  expect(world.report('web', 'starting')).toEqual([]);
  expect(world.report('web', 'running')).toEqual([]);
  expect(world.beat('h2', [{ run, state: 'exited' }])).toEqual([]);
  world.report('web', 'exited');
  world.act('Start', 'web');
  world.place('web');
  expect(world.beat('h1', [{ run, state: 'running' }])).toEqual([]);
});

test('addresses are logged when they change, not when they are reordered or left out', () => {
  world.launch('web');
  const said = [['a', 'b'], ['b', 'a'], undefined, []].map((addresses) =>
    world.report('web', 'running', { addresses }),
  );
  expect(said).toEqual([['instance.addressed'], [], [], ['instance.addressed']]);
});

test('a wait for the lock on its disk has a reason and no deadline, and the start then has its whole time again', () => {
  world.create('web');
  world.place('web');
  const { deadline } = web();
  world.report('web', 'starting', { awaitsLock: true });
  expect(web()).toMatchObject({ state: 'starting', reasonCode: 'waiting-for-disk-lock', deadline: null });
  const { length } = world.log;
  world.report('web', 'starting', { awaitsLock: true });
  expect(world.log).toHaveLength(length);
  world.report('web', 'starting');
  expect(web()).toMatchObject({ reasonCode: 'waiting-to-start', deadline: { kind: 'start', ms: deadline!.ms } });
  expect(web().deadline!.setAfter).toBeGreaterThan(deadline!.setAfter);
});

test('a wait for a lock that its agent cut short is no failed start', () => {
  world.create('web');
  failOn('h1', { awaitsLock: true });
  expect(web()).toMatchObject({ state: 'pending', failedOn: [], deadline: null });
});
