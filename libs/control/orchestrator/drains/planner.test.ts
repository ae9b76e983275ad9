import { demandOf, drainProgressOf, reasonFields, whyUnplaced } from '#libs/domain';
import { Replica, World } from '#libs/domain/world.testing';
import { Orchestrator } from '../orchestrator';

let hostsAsked = 0;

// Every question to a host goes through one of these.
jest.mock('../../../placement/filters', () =>
  Object.fromEntries(
    Object.entries(jest.requireActual('../../../placement/filters')).map(([name, filter]: [string, any]) => [
      name,
      (...args: unknown[]) => ((hostsAsked += 1), filter(...args)),
    ]),
  ),
);

function askedBy(work: () => unknown): number {
  const before = hostsAsked;
  work();
  return hostsAsked - before;
}

const [HOSTS, DRAINED, EACH] = [60, 30, 4];

/** Full hosts, half of them draining, with guests of two sizes. */
function stuckWorld() {
  const world = new World();
  for (let host = 1; host <= HOSTS; host++) {
    world.addHost(`h${host}`, { cores: EACH, features: ['migration'] });
    for (let n = 0; n < EACH; n++) world.launch(`g${host}-${n}`, { memoryMiB: 256 << (n % 2) }, `h${host}`);
  }
  for (let host = 1; host <= DRAINED; host++) world.must({ type: 'DrainHost', host: `h${host}` });
  const replica = new Replica(world);
  const orchestrator = new Orchestrator(replica.cluster);
  const plan = () => {
    for (const change of replica.catchUp()) orchestrator.notice(change);
    return orchestrator.plan({ steadyMs: 0, wallMs: world.now });
  };
  const read = () =>
    [...world.cluster.hosts.values()].flatMap((host) =>
      host.drain ? drainProgressOf(world.cluster, host, host.drain).blocked : [],
    );
  return { world, replica, plan, read };
}

test('after a restart, blocked drains ask each host once for each size of guest, and not for each guest', () => {
  const { plan, read } = stuckWorld();
  expect(askedBy(() => expect(plan()).toEqual([]))).toBe(2 * HOSTS);
  expect(askedBy(() => expect(read()).toHaveLength(DRAINED * EACH))).toBeLessThan(4 * HOSTS);
});

test('a blocked drain costs a plan or a read nothing while no host changes', () => {
  const { world, replica, plan, read } = stuckWorld();
  plan();
  read();
  world.act('Change', `g${HOSTS}-0`, { changes: { labels: { tier: 'web' } } });
  const looks = jest.spyOn(replica.cluster.instances, 'on');
  expect([askedBy(plan), askedBy(read)]).toEqual([0, 0]);
  expect(looks.mock.calls.flat()).toEqual([`h${HOSTS}`]);
});

test('a host that changes is the only one that blocked drains ask', () => {
  const { world, plan } = stuckWorld();
  plan();
  world.must({ type: 'CordonHost', host: `h${HOSTS}` });
  expect(askedBy(() => expect(plan()).toEqual([]))).toBe(2);
});

test('room for one guest moves one, and the manager does not plan for all that would like it', () => {
  const { world, plan, read } = stuckWorld();
  plan();
  world.act('Destroy', `g${HOSTS}-1`);
  world.report(`g${HOSTS}-1`, 'exited');
  const proposed = plan();
  expect(askedBy(() => proposed.forEach((command) => world.must(command)))).toBeLessThan(5 * HOSTS);
  expect(plan()).toEqual([]);
  expect(world.instance('g1-0').migration?.target.host).toBe(`h${HOSTS}`);
  expect(read()).toHaveLength(DRAINED * EACH - 1);
});

test('among many hosts, a reason names the nearest miss and the hosts of the wrong kind', () => {
  const { world, read } = stuckWorld();
  expect(read()[0]!.reason).toBe(
    'no other host fits. h31 (the emptiest of 30 that lack the room): too few cores (needs 1, has 0 free); ' +
      'h1 (and 29 more like it): cordoned',
  );
  world.create('tied', { host: 'h40' });
  expect(reasonFields(whyUnplaced(world.cluster, demandOf(world.cluster, world.instance('tied')))).reason).toBe(
    'no host fits. h40, which it is pinned to: too few cores (needs 1, has 0 free)',
  );
});
