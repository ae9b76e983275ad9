import { ableWorld, overTheWire, PROFILE, type World } from '#libs/domain/world.testing';
import { heartbeatSchema } from '../..';
import { Leases } from './leases';

let world: World;
let leases: Leases;

beforeEach(() => {
  world = ableWorld('h1', 'h2');
  leases = new Leases(world.cluster);
});

function ask(seq: number, more: object = {}, now = 0) {
  const seen = { generation: 1, position: world.cluster.position };
  leases.ask(
    'h1',
    heartbeatSchema.parse(overTheWire({ ...PROFILE, features: ['fencing'], boot: 'a', seq, seen, runs: [], ...more })),
    now,
  );
}

const lease = () => leases.termsFor(world.host('h1'), 'a').lease;

function granted(seq: number, more: object = {}) {
  ask(seq, more);
  leases.beginConfirming();
  leases.endConfirming(true);
  return lease()?.seq === seq;
}

test('a check serves only the heartbeats that came before it began', () => {
  ask(1);
  expect(leases.beginConfirming()).toBe(true);
  ask(2);
  expect(leases.beginConfirming()).toBe(false);
  leases.endConfirming(true);
  expect(lease()).toEqual({ boot: 'a', seq: 1, epoch: 1, ms: 12_000 });
});

test('a check that fails is answered, with no lease', () => {
  ask(1);
  leases.beginConfirming();
  expect([...leases.endConfirming(false).keys()]).toEqual(['h1']);
  expect(lease()).toBeUndefined();
});

test('a fenced host gets no lease until it has heard of the fence and its fenced runs are gone', () => {
  const { id: instance, run } = world.launch('web', { ha: true });
  const before = { generation: 1, position: world.cluster.position };
  world.silence('h1');
  expect(granted(1)).toBe(false);
  world.must({ type: 'FenceHost', host: 'h1' });
  world.beat('h1');
  expect(granted(2, { seen: before })).toBe(false);
  expect(granted(3, { runs: [{ run: run!.id, instance, state: 'running' }] })).toBe(false);
  expect(granted(4, { runs: [{ run: run!.id, instance, state: 'failed' }] })).toBe(true);
});

test('a fence waits out the former, longer lease until the host is known to have let it go', () => {
  expect(leases.lapsedAt('h1', 100_000)).toBe(115_000);
  world.must({ type: 'Configure', settings: { leaseMs: 4000 } });
  expect(leases.lapsedAt('h1', 100_000)).toBe(115_000);
  ask(1, {}, 95_000);
  ask(2, {}, 99_000);
  expect([leases.lapsedAt('h1', 100_000), leases.lapsedAt('h1', 200_000)]).toEqual([110_000, 205_000]);
});

test('a host that was registered after the lease was shortened has never held the former one', () => {
  world.must({ type: 'Configure', settings: { leaseMs: 4000 } });
  world.addHost('h3');
  expect([leases.lapsedAt('h2', 100_000), leases.lapsedAt('h3', 100_000)]).toEqual([115_000, 105_000]);
});
