// Random commands, many of them stale, doubled or senseless, against what must hold after every one.
import assert from 'node:assert/strict';
import fc from 'fast-check';
import { type Cluster, type Command, decide, EVENT_TYPES, INSTANCE_STATES, isEventOf, KINDS, roomOf } from '.';
import { PROFILE, Replica, World } from './world.testing';

const HOSTS = ['h1', 'h2'];
const MOSTLY_WELL = ['starting', 'running', 'running', 'failed', 'exited'] as const;
const MOSTLY_ILL = ['failed', 'failed', 'failed', 'failed', 'starting', 'running'] as const;

/** Each draws a command from the world as it is, and three dice. */
type Move = (world: World, a: number, b: number, c: number) => Command;

const pick = <T>(items: readonly T[], die: number) => items[die % items.length]!;
const anyInstance = (world: World, die: number, state?: string) =>
  pick(
    [...world.cluster.instances.values()].filter((each) => !state || each.state === state),
    die,
  ) ?? { id: 'none' };
const ref = (world: World, die: number) => ({ project: 'default', instance: anyInstance(world, die).id });

const create: Move = (_world, a, b, c) => ({
  type: 'CreateInstances',
  project: 'default',
  request: { name: `vm${a % 6}`, driver: 'sim', cores: 1 + (b % 3), memoryMiB: 1500, apart: pick([null, 'k'], c) },
});
const place: Move = (world, a, b) => ({
  type: 'PlaceInstance',
  instance: anyInstance(world, a, 'pending').id,
  host: pick(HOSTS, b),
});
const report: Move = (world, a, b, c) => ({
  type: 'ReportHost',
  host: pick(HOSTS, a),
  profile: PROFILE,
  runs: [...world.cluster.instances.on(pick(HOSTS, a)).instances.keys()].slice(c % 2).map((run, index) => ({
    run,
    state: pick(pick(HOSTS, a) === 'h1' ? MOSTLY_WELL : MOSTLY_ILL, b + index),
    addresses: [`10.0.0.${c % 3}`],
  })),
  purged: world.host(pick(HOSTS, a))?.purge ?? [],
});
const expire: Move = (world, a, b) => {
  const { id, deadline } = anyInstance(world, a, pick(['pending', undefined], b));
  return { type: 'ExpireDeadline', instance: id, setAfter: deadline?.setAfter ?? 0 };
};
const adopt: Move = (world, a, b, c) => {
  const [instance, runs] = pick([...world.pastRuns, [`found${c}`, new Set<string>()] as const], a);
  const run = pick([...runs, `run-of-${instance}-${c % 2}`], c);
  return { type: 'AdoptRun', host: pick(HOSTS, b), instance, report: { run, state: 'running' }, guest: {} };
};

// Mostly the services' routine, or upsets would end every instance before it got far.
const moves: Move[] = [
  ...Array<Move[]>(12).fill([place, report, expire]).flat(),
  create,
  create,
  adopt,
  (world, a, b) => ({ type: pick(['StartInstance', 'RestartInstance'] as const, b), ...ref(world, a) }),
  (world, a, b) => ({ type: 'StopInstance', ...ref(world, a), force: b % 2 === 0 }),
  (world, a) => ({ type: 'DestroyInstance', ...ref(world, a) }),
  (world, a, b) => ({ type: 'ChangeInstance', ...ref(world, a), changes: { cores: 1 + (b % 3) } }),
  (world, a) => ({ type: 'MarkHostDown', host: pick(HOSTS, a), epoch: world.host(pick(HOSTS, a))?.epoch ?? 0 }),
  (_world, a, b) => ({ type: pick(['FenceHost', 'CordonHost', 'UncordonHost'] as const, b), host: pick(HOSTS, a) }),
  (world, a, b) =>
    world.host('h2')
      ? { type: 'RemoveHost', host: 'h2', force: b % 3 === 0 }
      : { type: 'RegisterHost', name: 'h2', joinHash: `${a}` },
  (_world, a) => ({ type: 'ChangeHost', host: 'h1', changes: { labels: { rack: `${a % 2}` } } }),
  (_world, a) => ({ type: 'Configure', settings: { stopGraceMs: 1000 + (a % 2) } }),
];

function checkIndexes({ instances, hosts }: Cluster) {
  const all = [...instances.values()];
  for (const state of INSTANCE_STATES) {
    assert.equal(instances.count(state), all.filter((each) => each.state === state).length);
  }
  for (const host of HOSTS) {
    const here = all.filter(({ run }) => run?.host === host);
    const { cores, memoryMiB, apartKeys, instances: byRun } = instances.on(host);
    const sum = (size: 'cores' | 'memoryMiB') => here.reduce((total, { spec }) => total + spec[size], 0);
    assert.deepEqual(
      [cores, memoryMiB, apartKeys.length, byRun.size],
      [sum('cores'), sum('memoryMiB'), here.filter(({ spec }) => spec.apart !== null).length, here.length],
    );
    for (const instance of here) assert.equal(byRun.get(instance.run!.id), instance);
  }
  for (const instance of all) {
    const { state, run, spec, deadline, meter } = instance;
    assert.deepEqual(
      instances.named(spec.name, 'default').map(({ id }) => id),
      [instance.id],
    );
    assert.equal(run === null, ['pending', 'held', 'stopped'].includes(state), `${state} and its run disagree`);
    if (!run) assert.equal(meter, 'off');
    else if (hosts.named(run.host)[0]!.liveness !== 'up') assert.match(state, /orphaned|destroying/);
    else assert(state === 'running' || deadline !== null || run.want === 'gone', `${state} has no way out`);
  }
}

/** An adopted guest is there whether it fits or not, so it is placement that must never overfill a host. */
function checkRoom(world: World, host: string) {
  const { freeCores, freeMiB, apartKeys, state } = roomOf(world.cluster, world.host(host));
  assert(state === 'up' && freeCores >= 0 && freeMiB >= 0, `${host} was given what it has no room for`);
  return apartKeys;
}

function checkRuns({ log }: World) {
  const current = new Map<string, string | null>();
  const used = new Set<string>();
  for (const event of log) {
    if (!isEventOf('instance', event)) continue;
    const { run } = event.data;
    const before = current.get(event.stream) ?? null;
    if (run !== null && run !== before) {
      assert.equal(before, null, 'a run began before the last had ended');
      assert(!used.has(run), `the run id ${run} was used again`);
      used.add(run);
    }
    current.set(event.stream, run);
  }
}

function play(world: World, command: Command) {
  const before = world.cluster.copy();
  const outcome = world.send(command);
  checkIndexes(world.cluster);
  if (!Array.isArray(outcome)) return assert.equal(contents(world.cluster), contents(before));
  if (command.type === 'PlaceInstance') {
    const apartKeys = checkRoom(world, command.host);
    if (world.cluster.instances.get(command.instance)!.spec.apart) assert.equal(apartKeys.length, 1);
  }
  const again = decide(world.cluster, command, world.context);
  if (again.ok) assert.deepEqual(again.facts, [], `${command.type} changed something when it was repeated`);
  else assert.match(command.type, /Create|Place|Register|Remove|Destroy/, `${command.type} was refused when repeated`);
}

const entities = (cluster: Cluster) => [cluster.head, KINDS.map((kind) => [...cluster.all(kind).values()])];
const contents = (cluster: Cluster) => JSON.stringify(entities(cluster));

test('no order of commands breaks an index, overfills a host, doubles a run or leaves state outside the log', () => {
  const die = fc.noBias(fc.nat(999));
  const script = fc.array(fc.tuple(die, die, die, die, die), { maxLength: 400, size: 'max' });
  const seen = new Set<string>();
  fc.assert(
    fc.property(fc.noBias(script), (rolls) => {
      const world = new World(...HOSTS);
      const sent: Command[] = [];
      for (const [move, a, b, c, stale] of rolls) {
        const command = (stale % 6 === 0 && pick(sent, a)) || pick(moves, move)(world, a, b, c);
        sent.push(command);
        world.now += c - 400;
        play(world, command);
      }
      checkRuns(world);
      expect(entities(new Replica(world).cluster)).toEqual(entities(world.cluster));
      for (const { type } of world.log) seen.add(type);
    }),
    { seed: 1, numRuns: 100 },
  );
  // The dice must reach every step of an instance's life for the above to mean much.
  expect(Object.keys(EVENT_TYPES).filter((type) => type.startsWith('instance.') && !seen.has(type))).toEqual([]);
});
