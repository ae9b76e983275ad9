import { World } from '#libs/domain/world.testing';
import { MonitorHarness } from '../monitor.testing';

let world: World;
let watch: MonitorHarness;
const liveness = (host = 'h1') => world.host(host).liveness;

beforeEach(() => {
  world = new World('h1', 'h2');
  watch = new MonitorHarness(world);
});

describe('silence', () => {
  test('a silent host is overdue, then probed once, then down, and up again when it is heard', () => {
    world.launch('web');
    watch.pass(3800, 'h2');
    expect(watch.monitor.liveness.overdue).toEqual([]);
    watch.pass(2000, 'h2');
    expect([watch.monitor.liveness.overdue, watch.probes]).toEqual([['h1'], []]);
    watch.pass(200, 'h2');
    expect([watch.probes, liveness()]).toEqual([['h1'], 'up']);
    watch.pass(200, 'h2');
    expect([liveness(), liveness('h2'), world.instance('web').state]).toEqual(['down', 'up', 'orphaned']);
    watch.pass(10_000, 'h2');
    expect([watch.probes.length, watch.commands.length]).toEqual([1, 1]);
    watch.pass(200, 'h1');
    expect([liveness(), world.instance('web').state]).toEqual(['up', 'running']);
  });

  test('a host that answers its probe stays up', () => {
    watch.pass(6000, 'h2');
    watch.monitor.hear('h1', watch.heartbeat(), watch.now, true);
    watch.monitor.probeEnded('h1', watch.now);
    watch.pass(5000, 'h2');
    expect([watch.probes, liveness()]).toEqual([['h1'], 'up']);
  });

  test('a live agent that a late heartbeat displaced is restored by its answer to the probe', () => {
    watch.beat('h1', { boot: 'live' });
    watch.beat('h1', { boot: 'dead' });
    watch.pass(6000, 'h2');
    watch.monitor.hear('h1', watch.heartbeat({ boot: 'live' }), watch.now, true);
    watch.pass(1000, 'h2');
    watch.beat('h1', { boot: 'live', cores: 8 });
    watch.beat('h1', { boot: 'dead', cores: 2 });
    expect(world.host('h1')).toMatchObject({ liveness: 'up', epoch: 1, profile: { cores: 8 } });
  });

  test.each<[string, () => unknown]>([
    ['a lost connection', () => watch.monitor.connectionInterrupted()],
    ['a minute with no echo', () => (watch.now += 60_000)],
    ['a change of pace', () => world.must({ type: 'Configure', settings: { heartbeatMs: 1000 } })],
  ])('silence counts from nothing after %s, even if a probe has failed', (_cause, deafen) => {
    watch.pass(6000);
    deafen();
    watch.pass(6000);
    expect(liveness()).toBe('up');
    watch.pass(400);
    expect(liveness()).toBe('down');
  });

  test('a jump of the wall clock neither downs a live host nor hides a silent one', () => {
    for (const jumpMs of [3_600_000, -7_200_000]) {
      world.now += jumpMs;
      world.create(`at${jumpMs}`);
      watch.pass(10_000, 'h1', 'h2');
    }
    expect(watch.commands).toEqual([]);
    watch.pass(6400, 'h2');
    expect([liveness(), liveness('h2')]).toEqual(['down', 'up']);
  });

  test('a host whose proposal hangs has only that one, and holds up no other host', () => {
    watch.stalls = ({ host }) => host === 'h1';
    watch.beat('h1', { cores: 8 });
    watch.beat('h1', { cores: 16 });
    watch.pass(7000);
    expect(watch.proposals.map(({ host }) => host)).toEqual(['h1', 'h2']);
    expect(liveness('h2')).toBe('down');
  });

  test('a removed host is watched no more', () => {
    watch.beat('h1');
    world.must({ type: 'RemoveHost', host: 'h1' });
    watch.pass(10_000, 'h2');
    expect([watch.probes, watch.commands, watch.monitor.liveness.overdue]).toEqual([[], [], []]);
  });
});

describe('deadlines', () => {
  const want = () => world.instance('web').run!.want;
  const pass = (ms: number) => watch.pass(ms, 'h1', 'h2');

  beforeEach(() => {
    world.must({ type: 'Configure', settings: { startTimeoutMs: 3000 } });
    world.create('web');
    world.place('web');
  });

  test('a run that misses its deadline is ordered gone, once', () => {
    pass(2800);
    expect(want()).toBe('running');
    pass(2000);
    expect(watch.orders.get('h1')!.runs).toMatchObject([{ want: 'gone' }]);
    expect(watch.commands).toHaveLength(1);
  });

  test('a deadline that is met causes nothing', () => {
    pass(1000);
    world.report('web', 'running');
    pass(5000);
    expect(watch.commands).toEqual([]);
  });

  test.each<[string, () => unknown, number]>([
    ['time in which nothing could be heard does not count', () => (watch.now += 60_000), 1000],
    ['a new monitor gives it its whole length again', () => (watch = new MonitorHarness(world)), 2800],
  ])('%s', (_rule, interrupt, leftMs) => {
    pass(2000);
    interrupt();
    pass(leftMs);
    expect(want()).toBe('running');
    pass(200);
    expect(want()).toBe('gone');
  });

  test("a host's report goes ahead of the deadline that it meets", () => {
    pass(2800);
    const { id, run } = world.instance('web');
    watch.monitor.hear('h1', watch.heartbeat({ runs: [{ run: run!.id, instance: id, state: 'running' }] }), 3000);
    watch.monitor.echo(3000, 3000);
    watch.work();
    expect(world.instance('web').state).toBe('running');
  });

  test('a back-off ends, though it concerns no host', () => {
    world.report('web', 'failed');
    pass(800);
    expect(world.instance('web').deadline).not.toBeNull();
    pass(200);
    expect(world.instance('web')).toMatchObject({ state: 'pending', deadline: null });
  });
});
