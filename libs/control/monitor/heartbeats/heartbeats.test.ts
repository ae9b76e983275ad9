import type { RunReport } from '#libs/domain';
import { World } from '#libs/domain/world.testing';
import { type OutgoingHeartbeat, ordersSchema } from '../..';
import { MonitorHarness } from '../monitor.testing';

let world: World;
let watch: MonitorHarness;

beforeEach(() => {
  world = new World('h1', 'h2');
  watch = new MonitorHarness(world);
});

function reported(name: string, state: RunReport['state'] = 'running') {
  const { id, run } = world.instance(name);
  return { run: run!.id, instance: id, state };
}

test('a settled host gets orders in answer, and causes no command', () => {
  const { id, run } = world.launch('web');
  watch.work();
  watch.orders.clear();
  watch.beat('h1', { runs: [reported('web')] });
  expect(watch.commands).toEqual([]);
  expect(Object.fromEntries(watch.orders)).toEqual({
    h1: {
      boot: 'a',
      heard: 1,
      protocol: 1,
      generation: 1,
      position: world.cluster.position,
      heartbeatMs: 2000,
      stopGraceMs: 30_000,
      runs: [{ run: run!.id, instance: id, want: 'running' }],
      purge: [],
    },
  });
});

test('a heartbeat needs only the fields of the protocol, and may have others or nulls', () => {
  world.must({ type: 'RegisterHost', name: 'h3', joinHash: 'a' });
  watch.work();
  const least = { protocol: 1, version: '0.3.0', boot: 'a', seq: 0, cores: 1, memoryMiB: 1, drivers: [], runs: [] };
  watch.monitor.hear('h3', { ...least, seen: null, features: null, mood: 'fine' }, 0);
  watch.work();
  expect(world.host('h3')).toMatchObject({ liveness: 'up', profile: { coreRatio: 1, arch: 'amd64', features: [] } });
});

test('a heartbeat that is malformed or from no registered host is dropped and counted', () => {
  const run = { run: '../etc', instance: 'i', state: 'running' } as const;
  const malformed = [undefined, 'text', {}, watch.heartbeat({ cores: -1 }), watch.heartbeat({ runs: [run] })];
  for (const message of malformed) expect(watch.monitor.hear('h1', message, 0)).toBe('malformed');
  expect([watch.beat('nobody'), watch.beat('H1')]).toEqual(['unregistered', 'unregistered']);
  expect(watch.monitor.liveness.dropped).toEqual({ malformed: 5, unregistered: 2 });
  expect([watch.commands, watch.orders.size]).toEqual([[], 0]);
});

test("a host's odd words are cut and cleaned, not refused", () => {
  world.launch('web', { autostart: false });
  watch.beat('h1', { runs: [{ ...reported('web', 'failed'), reason: `\0${'😀'.repeat(1000)}` }] });
  expect(world.instance('web').reason).toBe(`it failed on h1: \ufffd${'😀'.repeat(249)}\ufffd`);
});

test('a heartbeat with a lower seq, or from a superseded boot, is ignored', () => {
  const coresAfter = (boot: string, seq: number, cores: number) => {
    watch.beat('h1', { boot, seq, cores });
    return world.host('h1').profile!.cores;
  };
  expect([coresAfter('a', 5, 1), coresAfter('a', 4, 2), coresAfter('b', 1, 3), coresAfter('a', 6, 4)]).toEqual([
    1, 1, 3, 3,
  ]);
});

test('a missing run has failed only if its host has seen the event of its first report', () => {
  world.create('web');
  world.place('web');
  watch.beat('h1');
  expect(world.instance('web').state).toBe('starting');
  world.report('web', 'running');
  const { position } = world.cluster;
  const earlier: OutgoingHeartbeat['seen'][] = [
    null,
    { generation: 1, position: position - 1 },
    { generation: 0, position },
  ];
  for (const seen of earlier) watch.beat('h1', { seen });
  expect(world.instance('web').state).toBe('running');
  watch.beat('h1', { seen: { generation: 1, position } });
  expect(world.instance('web')).toMatchObject({
    state: 'pending',
    reason: expect.stringContaining('no longer has it'),
  });
});

test('a report whose outcome is unknown is proposed again without another heartbeat', () => {
  watch.stalls = () => true;
  watch.beat('h1', { cores: 8 });
  watch.stalls = () => false;
  watch.monitor.settle(watch.proposals[0]!, [{ outcome: 'unknown', detail: 'no answer' }]);
  watch.work();
  expect(world.host('h1').profile!.cores).toBe(8);
});

test('a stray copy is ordered gone until it ends, and the true run is untouched', () => {
  const web = world.launch('web');
  const copy = reported('web');
  watch.beat('h2', { runs: [copy] });
  watch.beat('h2', { runs: [copy] });
  expect(watch.orders.get('h2')!.runs).toEqual([{ run: copy.run, instance: web.id, want: 'gone' }]);
  watch.beat('h2', { runs: [{ ...copy, state: 'exited' }] });
  expect(watch.orders.get('h2')!.runs).toEqual([]);
  expect(watch.commands).toHaveLength(1);
  expect(world.instance('web')).toBe(web);
});

test('an unknown run is adopted, even in the heartbeat that brings its host back; an ended one is not', () => {
  world.silence('h1');
  const live = { run: 'r1', instance: 'i1', state: 'running', guest: { name: 'found' } } as const;
  watch.beat('h1', { runs: [live, { run: 'r2', instance: 'i2', state: 'exited' }] });
  expect(world.instance('found').state).toBe('running');
  expect(watch.orders.get('h1')!.runs).toEqual([
    { run: 'r1', instance: 'i1', want: 'running', preferences: { autostart: false } },
  ]);
});

test('the disk of an instance with the longest id can be ordered deleted, and confirmed', () => {
  const run = { run: 'r1', instance: 'i'.repeat(64), state: 'running' } as const;
  watch.beat('h1', { runs: [run] });
  world.act('Destroy', run.instance);
  watch.beat('h1', { runs: [{ ...run, state: 'exited' }] });
  const { purge } = ordersSchema.parse(watch.orders.get('h1'));
  expect(purge).toEqual([`${run.instance}-root`]);
  watch.beat('h1', { purged: purge });
  expect(watch.orders.get('h1')!.purge).toEqual([]);
});

test('orders go out as soon as they change, to that host alone, with the spec until the run is reported', () => {
  for (const { name } of world.cluster.hosts.values()) watch.beat(name, { seen: null });
  watch.orders.clear();
  world.create('web', { userData: 'hello' });
  world.place('web');
  watch.work();
  expect([...watch.orders.keys()]).toEqual(['h1']);
  expect(watch.orders.get('h1')!.runs[0]!.spec).toMatchObject({
    name: 'web',
    userData: 'hello',
    disks: [{ exists: false }],
  });
  watch.beat('h1', { runs: [reported('web', 'starting')] });
  expect(watch.orders.get('h1')!.runs[0]).not.toHaveProperty('spec');
});

test('of two agents that claim one host, the orders are for the newer, and the contest is shown', () => {
  const watch = new MonitorHarness(new World('h1'));
  watch.beat('h1', { boot: 'old' });
  for (let second = 0; second <= 6; second++) {
    watch.beat('h1', { boot: 'new' });
    watch.beat('h1', { boot: 'old' });
    watch.pass(1000);
  }
  expect([watch.orders.get('h1')!.boot, watch.monitor.liveness.contested]).toEqual(['new', ['h1']]);
});
