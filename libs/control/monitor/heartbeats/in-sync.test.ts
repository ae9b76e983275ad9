// The real agent and the real monitor, talking in the short forms.
import { PROFILE, World } from '#libs/domain/world.testing';
import { Agent } from '../..';
import { MonitorHarness } from '../monitor.testing';

let world: World;
let watch: MonitorHarness;
let agent: Agent;
let run: string;

/** One heartbeat and its answer. Says in which form each went. */
function exchange({ isLost = false } = {}) {
  const heartbeat = agent.shorten(agent.heartbeat(watch.now));
  watch.work();
  watch.orders.clear();
  if (!isLost) watch.monitor.hear('h1', heartbeat, watch.now);
  watch.work();
  const [whole, short] = [watch.orders.get('h1'), watch.shortOrders.pop()];
  if (whole) agent.obey(whole, watch.now);
  if (short?.resend) agent.resend(short);
  const answer = whole ? 'whole' : short ? (short.resend ? 'resend' : 'brief') : 'none';
  return { forms: `${'same' in heartbeat ? 'brief' : 'whole'}, ${answer}`, heartbeat, whole, short };
}

const forms = (count: number) => Array.from({ length: count }, () => exchange().forms);

beforeEach(() => {
  world = new World('h1');
  const instance = world.launch('web');
  run = instance.run!.id;
  watch = new MonitorHarness(world);
  const found = [{ run, instance: instance.id, status: { state: 'running', forwards: [] } }];
  agent = new Agent({ ...PROFILE, boot: 'a', features: ['shared-storage', 'fencing'] }, null, found);
  forms(4);
});

test('a settled host and its monitor use the short forms, and each answer renews the lease', () => {
  const { forms, heartbeat, short } = exchange();
  expect(forms).toBe('brief, brief');
  expect(short!.lease).toMatchObject({ boot: 'a', seq: heartbeat.seq });
});

test('a short heartbeat earns no lease while Postgres is away', () => {
  const { seq } = exchange().heartbeat;
  watch.reachesPostgres = false;
  expect(exchange().short!.lease!.seq).toBe(seq);
});

test('news goes whole until it has been acknowledged', () => {
  agent.observe(run, { state: 'exited' });
  expect(exchange({ isLost: true }).forms).toBe('whole, none');
  expect(exchange().forms).toBe('whole, whole');
  expect(world.instance('web').state).toBe('stopped');
});

test('new orders that were lost come again in answer to a short heartbeat', () => {
  world.must({ type: 'PauseInstance', instance: 'web', project: 'default' });
  const { forms: used, whole } = exchange();
  expect([used, whole!.runs[0]!.want]).toEqual(['brief, whole', 'paused']);
});

test('a changed setting reaches a host that is in sync, which is then in sync again', () => {
  world.must({ type: 'Configure', settings: { heartbeatMs: 500 } });
  expect(exchange().whole!.heartbeatMs).toBe(500);
  expect(forms(1)).toEqual(['brief, brief']);
});

test('a new monitor asks for the whole heartbeat', () => {
  watch = new MonitorHarness(world);
  expect(forms(3)).toEqual(['brief, resend', 'whole, whole', 'brief, brief']);
});

test('a run that vanishes is missed, though only `seen` has changed since the last whole heartbeat', () => {
  world.launch('db');
  forms(2);
  expect(world.instance('db')).toMatchObject({ run: null, reason: expect.stringContaining('no longer has it') });
});

test('even a host that is in sync gets whole orders now and then', () => {
  expect(forms(60).filter((each) => each !== 'brief, brief')).toEqual(['brief, whole']);
});

test('an agent that sends whole heartbeats never gets short orders', () => {
  const { id } = world.instance('web');
  for (let beat = 0; beat < 5; beat++) watch.beat('h1', { boot: 'b', runs: [{ run, instance: id, state: 'running' }] });
  watch.work();
  expect([watch.shortOrders, watch.orders.get('h1')!.boot]).toEqual([[], 'b']);
});
