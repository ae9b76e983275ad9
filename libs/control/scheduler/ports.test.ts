// A fixed host port is room, for all who choose a host.
import { describeReason, drainProgressOf, explainPlacement, forecast, stateReasonOf } from '#libs/domain';
import { Replica, World } from '#libs/domain/world.testing';
import { Scheduler } from '..';

const features = ['shared-storage', 'fencing', 'migration'];
const TAKEN = 'another instance has the host port 18099/tcp';
const onPort = (protocol: 'tcp' | 'udp' = 'tcp') => ({ forwards: [{ guestPort: 80, hostPort: 18099, protocol }] });

let world: World;
let replica: Replica;
let scheduler: Scheduler;

/** Each host is given with the machine that it is on. */
function given(hosts: Record<string, string>): void {
  world = new World();
  for (const [host, portSpace] of Object.entries(hosts)) world.addHost(host, { features, portSpace });
  world.must({ type: 'ClaimStorage', id: 'nfs' });
  replica = new Replica(world);
  scheduler = new Scheduler(replica.cluster);
}

function settle(): void {
  for (let round = 0; round < 5; round++) {
    for (const change of replica.catchUp()) scheduler.notice(change);
    const plan = scheduler.plan();
    if (plan.length === 0) return;
    for (const placement of plan) world.send(placement);
  }
  throw new Error('the scheduler does not rest');
}

const hostsOf = (...names: string[]) => names.map((name) => world.instance(name).run?.host);
function stateOf(name: string) {
  const instance = world.instance(name);
  const reason = stateReasonOf(world.cluster, instance);
  return reason ? `${instance.state}: ${describeReason(reason)}` : instance.state;
}

test('pack puts two instances with one host port on two hosts, and a third waits and says why', () => {
  given({ h1: 'a', h2: 'b' });
  world.must({ type: 'Configure', settings: { placement: 'pack' } });
  world.create('web', { ...onPort(), count: 3 });
  world.create('dns', onPort('udp'));
  settle();
  expect(hostsOf('web-1', 'web-2', 'web-3', 'dns')).toEqual(['h1', 'h2', undefined, 'h1']);
  expect(stateOf('web-3')).toContain(TAKEN);
  expect(explainPlacement(world.cluster, world.instance('web-1')).map(({ reason }) => reason)).toEqual([null, TAKEN]);

  world.report('web-2', 'exited');
  settle();
  expect(hostsOf('web-3')).toEqual(['h2']);
});

test('hosts that listen on one address have a port only once, and what one frees serves the other', () => {
  given({ h1: 'a', h2: 'a' });
  world.create('first', onPort());
  world.create('second', { ...onPort(), host: 'h2' });
  settle();
  expect(hostsOf('first', 'second')).toEqual(['h1', undefined]);
  expect(stateOf('second')).toContain(`h2: ${TAKEN}`);

  world.report('first', 'exited');
  expect(stateOf('second')).toBe('pending');
  settle();
  expect(hostsOf('second')).toEqual(['h2']);
});

test('a port that the kernel picked for another instance is taken too', () => {
  given({ h1: 'a' });
  world.launch('any', { forwards: [{ guestPort: 80 }] });
  settle();
  world.report('any', 'running', { forwards: [{ ...onPort().forwards[0]!, hostAddress: '127.0.0.1' }] });
  world.create('fixed', onPort());
  for (const change of replica.catchUp()) scheduler.notice(change);
  expect(scheduler.plan()).toEqual([]);
  expect(stateOf('fixed')).toContain(TAKEN);
});

test('neither a migration nor a drain takes a guest to where its port is taken', () => {
  given({ h1: 'a', h2: 'b' });
  world.launch('web', onPort(), 'h1');
  world.launch('other', onPort(), 'h2');
  const refusal = { code: 'no-room', detail: expect.stringContaining(`h2: ${TAKEN}`) };
  expect([{}, { host: 'h2' }].map((body) => world.act('Migrate', 'web', body))).toMatchObject([refusal, refusal]);

  world.must({ type: 'DrainHost', host: 'h1' });
  const standing = () => drainProgressOf(world.cluster, world.host('h1'), world.host('h1').drain!);
  expect(standing()).toMatchObject({ state: 'blocked', blocked: [{ reason: expect.stringContaining(TAKEN) }] });
  world.report('other', 'exited');
  expect(standing().state).toBe('draining');
});

test('a guest takes its own port along to a host on the same address, and holds it at both ends of a move', () => {
  given({ h1: 'a', h2: 'a', h3: 'b' });
  world.launch('web', onPort(), 'h1');
  expect(world.act('Migrate', 'web', { host: 'h2' })).toEqual(['instance.migrating']);
  world.finishMigration('web');
  world.act('Migrate', 'web', { host: 'h3' });
  world.create('other', onPort());
  settle();
  expect(hostsOf('other')).toEqual([undefined]);
  world.finishMigration('web');
  settle();
  expect(hostsOf('web', 'other')).toEqual(['h3', 'h1']);
});

test('a forecast and a failover give a port once, even where two hosts share it', () => {
  given({ h1: 'a', h2: 'b', h3: 'c', h4: 'c' });
  world.launch('one', { ...onPort(), ha: true }, 'h1');
  world.launch('two', { ...onPort(), ha: true }, 'h2');
  const { moves, broken } = forecast(world.cluster, [world.host('h1'), world.host('h2')]);
  expect(moves.map(({ to }) => to)).toEqual(['h3']);
  expect(broken.map(({ reason }) => describeReason(reason))).toEqual([expect.stringContaining(TAKEN)]);

  for (const host of ['h1', 'h2']) world.silence(host);
  for (const host of ['h1', 'h2']) world.must({ type: 'FenceHost', host });
  settle();
  expect([world.instance('two').state, ...hostsOf('one')]).toEqual(['broken', 'h3']);
});
