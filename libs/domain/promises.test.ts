// Random commands, many of them stale, doubled or senseless, against what must hold after every one.
import assert from 'node:assert/strict';
import fc from 'fast-check';
import {
  type Cluster,
  type Command,
  decide,
  EVENT_TYPES,
  filesOf,
  type Instance,
  INSTANCE_STATES,
  isEventOf,
  KINDS,
  roomOf,
} from '.';
import { ableWorld, ENDPOINT, PROFILE, Replica, type World } from './world.testing';

const HOSTS = ['h1', 'h2'];
const ABLE = {
  ...PROFILE,
  cores: 8,
  memoryMiB: 8192,
  drivers: ['sim', 'qemu'],
  features: ['shared-storage', 'fencing', 'migration', 'jobs'],
};
const MOSTLY_WELL = [
  'starting',
  'running',
  'running',
  'running',
  'running',
  'paused',
  'failed',
  'exited',
  'suspended',
] as const;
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
  request: {
    name: `vm${a % 6}`,
    image: 'tiny',
    ...pick([{ storage: 'local' }, { storage: 'shared' }, { ha: true }] as const, c >> 2),
    cores: 1 + (b % 3),
    memoryMiB: 1500,
    apart: pick([null, null, 'k'], c),
  },
});
const place: Move = (world, a, b) => ({
  type: 'PlaceInstance',
  instance: anyInstance(world, a, 'pending').id,
  host: pick(HOSTS, b),
});
const report: Move = (world, a, b, c) => ({
  type: 'ReportHost',
  host: pick(HOSTS, a),
  profile: ABLE,
  runs: [...world.cluster.instances.on(pick(HOSTS, a)).instances.keys()].slice(c % 2).map((run, index) => ({
    run,
    state: pick(pick(HOSTS, a) === 'h1' ? MOSTLY_WELL : MOSTLY_ILL, b + index),
    addresses: [`10.0.0.${c % 3}`],
    poll: { status: `${c % 2}`, error: null, lastGoodAt: null },
  })),
  purged: world.host(pick(HOSTS, a))?.purge ?? [],
});
/** A host that does as it is told, mostly. */
const obey: Move = (world, a, b, c) => {
  const host = pick(HOSTS, a);
  const { instances, visitors, jobs } = world.cluster.instances.on(host);
  const outcome = b % 5 === 0 ? 'failed' : 'sent';
  const own = [...instances].map(
    ([
      run,
      {
        run: { want, saveAttempt },
        migration,
      },
    ]: any) => ({
      run,
      state: /shutdown|gone/.test(want) ? 'exited' : want === 'suspended' && outcome === 'failed' ? 'running' : want,
      transfer: {
        attempt: migration?.target.id ?? saveAttempt ?? 'none',
        state: migration?.phase === 'preparing' ? 'sending' : outcome,
      },
    }),
  );
  const visiting = [...visitors].map(([run, { migration }]) =>
    migration?.target.id === run
      ? { run, state: 'starting', listening: ENDPOINT, received: c % 2 === 0 }
      : { run, state: 'exited' },
  );
  const ended = [...jobs.keys()].map((job) => ({ job, error: c % 4 === 0 ? 'no space' : null, digests: [] }));
  return { type: 'ReportHost', host, profile: ABLE, runs: [...own, ...visiting], jobs: ended, purged: [] } as Command;
};
const expire: Move = (world, a, b) => {
  const { id, deadline, job } = anyInstance(world, a, pick(['pending', undefined], b));
  return { type: 'ExpireDeadline', instance: id, setAfter: (job?.deadline ?? deadline)?.setAfter ?? 0 };
};
const move: Move = (world, a, b, c) => ({
  type: 'MigrateInstance',
  project: 'default',
  instance: anyInstance(world, a, 'running').id,
  storage: pick([undefined, 'local', 'shared'] as const, b),
  host: pick([undefined, ...HOSTS], c),
});
const freeze: Move = (world, a, b) => ({
  type: pick(['PauseInstance', 'UnpauseInstance', 'SuspendInstance', 'ResumeInstance'] as const, b),
  ...ref(world, a),
});
const snapshot: Move = (world, a, b) => ({
  type: pick(['TakeSnapshot', 'RevertSnapshot', 'DeleteSnapshot', 'CaptureDisks'] as const, b),
  ...ref(world, a),
  snapshot: 's',
  rootOnly: true,
});
const adopt: Move = (world, a, b, c) => {
  const [instance, runs] = pick([...world.pastRuns, [`found${c}`, new Set<string>()] as const], a);
  const run = pick([...runs, `run-of-${instance}-${c % 2}`], c);
  return { type: 'AdoptRun', host: pick(HOSTS, b), instance, report: { run, state: 'running' }, guest: {} };
};

// Mostly the services' routine, or upsets would end every instance before it got far.
const moves: Move[] = [
  ...Array<Move[]>(6).fill([place, place, report, obey, obey, expire]).flat(),
  ...Array<Move[]>(3).fill([move, freeze, snapshot]).flat(),
  (world, a, b) => ({
    type: pick(['CancelMigration', 'NoteMonitorCall'] as const, b),
    ...ref(world, a),
    execute: 'stop',
    arguments: {},
  }),
  (world, a, b) => ({
    type: pick(['BeginMigration', 'EvacuateInstance'] as const, b),
    instance: anyInstance(world, a).id,
  }),
  create,
  create,
  (world, a) => ({ type: 'MarkHostDown', host: pick(HOSTS, a), epoch: world.host(pick(HOSTS, a))?.epoch ?? 0 }),
  (_world, a) => ({ type: 'FenceHost', host: pick(HOSTS, a) }),
  adopt,
  (world, a, b) => ({ type: pick(['StartInstance', 'RestartInstance'] as const, b), ...ref(world, a) }),
  (world, a, b) => ({ type: 'StopInstance', ...ref(world, a), force: b % 2 === 0 }),
  (world, a) => ({ type: 'DestroyInstance', ...ref(world, a) }),
  (world, a, b) => ({ type: 'ChangeInstance', ...ref(world, a), changes: { cores: 1 + (b % 3) } }),
  (world, a) => ({ type: 'MarkHostDown', host: pick(HOSTS, a), epoch: world.host(pick(HOSTS, a))?.epoch ?? 0 }),
  (_world, a, b) => ({
    type: pick(['FenceHost', 'DrainHost', 'UncordonHost', 'UncordonHost'] as const, b),
    host: pick(HOSTS, a),
  }),
  (world, a, b) =>
    world.host('h2')
      ? { type: 'RemoveHost', host: 'h2', force: b % 3 === 0 }
      : { type: 'RegisterHost', name: 'h2', joinHash: `${a}` },
  (_world, a) => ({ type: 'ChangeHost', host: 'h1', changes: { labels: { rack: `${a % 2}` } } }),
  (_world, a) => ({ type: 'Configure', settings: { maxMigrations: 1 + (a % 2) } }),
];

function checkIndexes({ instances, hosts }: Cluster) {
  const all = [...instances.values()];
  for (const state of INSTANCE_STATES) {
    assert.equal(instances.count(state), all.filter((each) => each.state === state).length);
  }
  for (const host of HOSTS) {
    const here = all.filter(({ run }) => run?.host === host);
    const { cores, memoryMiB, apartKeys, instances: byRun } = instances.on(host);
    const holders = [...here, ...all.filter(({ migration }) => migration?.target.host === host)].map(
      ({ spec }) => spec,
    );
    const remnants = all.flatMap((instance) => instance.remnants.filter((remnant) => remnant.host === host));
    const sum = (size: 'cores' | 'memoryMiB') =>
      [...holders, ...remnants].reduce((total, each) => total + each[size], 0);
    const moving = all.filter(
      ({ run, migration }) =>
        migration && migration.phase !== 'queued' && [run!.host, migration.target.host].includes(host),
    );
    assert.deepEqual(
      [cores, memoryMiB, apartKeys.length, byRun.size, instances.on(host).migrations],
      [
        sum('cores'),
        sum('memoryMiB'),
        holders.filter(({ apart }) => apart !== null).length,
        here.length,
        moving.length,
      ],
    );
    for (const instance of here) assert.equal(byRun.get(instance.run!.id), instance);
  }
  for (const instance of all) {
    const { state, run, spec, deadline, meter } = instance;
    assert.deepEqual(
      instances.named(spec.name, 'default').map(({ id }) => id),
      [instance.id],
    );
    if (state === 'destroying') assert(run || instance.remnants.length > 0, 'it waits for nothing');
    else
      assert.equal(
        run === null,
        ['pending', 'held', 'broken', 'stopped', 'suspended'].includes(state),
        `${state} and its run disagree`,
      );
    if (instance.migration) assert.equal(state, 'migrating');
    if (instance.memory) assert.equal(run?.runningSince ?? null, null, 'memory was kept after the guest had run');
    if (!run) assert.equal(meter, 'off');
    else if (hosts.named(run.host)[0]!.liveness !== 'up') assert.match(state, /orphaned|destroying/);
    else
      assert(
        /^(running|paused)$/.test(state) || deadline || run.want === 'gone' || instance.migration?.phase === 'queued',
        `${state} has no way out`,
      );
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
      const isHandedOver = event.type === 'instance.migrated' || /FenceHost|RemoveHost/.test(event.command.type);
      if (!isHandedOver) assert.equal(before, null, 'a run began before the last had ended');
      assert(!used.has(run), `the run id ${run} was used again`);
      used.add(run);
    }
    current.set(event.stream, run);
  }
}

/** No file that an instance has is ever purged, and none that it loses is left behind. */
function checkFiles(before: Cluster, { cluster }: World) {
  const files = ({ instances }: Cluster) => [...instances.values()].flatMap((instance: Instance) => filesOf(instance));
  const kept = new Set(files(cluster).map(({ id }) => id));
  for (const { purge } of cluster.hosts.values())
    assert.deepEqual(
      purge.filter((id) => kept.has(id)),
      [],
    );
  for (const { host, id } of files(before)) {
    assert(kept.has(id) || (cluster.hosts.named(host)[0]?.purge.includes(id) ?? true), `${id} was left on ${host}`);
  }
}

function play(world: World, command: Command) {
  const before = world.cluster.copy();
  const outcome = world.send(command);
  checkIndexes(world.cluster);
  if (!Array.isArray(outcome)) return assert.equal(contents(world.cluster), contents(before));
  checkFiles(before, world);
  const moved =
    outcome.includes('instance.migrating') && 'instance' in command && world.cluster.instances.get(command.instance);
  if (moved) checkRoom(world, moved.migration!.target.host);
  if (command.type === 'PlaceInstance') {
    const apartKeys = checkRoom(world, command.host);
    if (world.cluster.instances.get(command.instance)!.spec.apart) assert.equal(apartKeys.length, 1);
  }
  // Each monitor call is recorded, and a blocked drain takes being asked again as an order to retry.
  if (command.type === 'NoteMonitorCall' || command.type === 'DrainHost') return;
  const again = decide(world.cluster, command, world.context);
  if (again.ok) assert.deepEqual(again.facts, [], `${command.type} changed something when it was repeated`);
  else
    assert.match(
      command.type,
      /Create|Place|Register|Remove|Destroy|Snapshot|Capture|Cancel/,
      `${command.type} was refused when repeated`,
    );
}

/** The simulator's groups reach these. */
const OF_MEMBERS = /checked|enlisted|dismissed|drain/;

const entities = (cluster: Cluster) => [cluster.head, KINDS.map((kind) => [...cluster.all(kind).values()])];
const contents = (cluster: Cluster) => JSON.stringify(entities(cluster));

test('no order of commands breaks an index, overfills a host, doubles a run or leaves state outside the log', () => {
  const die = fc.noBias(fc.nat(999));
  const script = fc.array(fc.tuple(die, die, die, die, die), { maxLength: 600, size: 'max' });
  const seen = new Set<string>();
  const property = fc.property(fc.noBias(script), (rolls) => {
    const world = ableWorld(...HOSTS);
    const content = { digest: 'sha256:0', sizeBytes: 1, virtualMiB: 1, format: 'qcow2' } as const;
    world.must({ type: 'StoreImage', project: 'default', name: 'tiny', content, replace: false });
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
  });
  // The dice must reach every step of an instance's life for that to mean much, so they roll until they have.
  const unseen = () =>
    Object.keys(EVENT_TYPES).filter(
      (type) => type.startsWith('instance.') && !OF_MEMBERS.test(type) && !seen.has(type),
    );
  for (let seed = 1; seed <= 5 && unseen().length > 0; seed++) fc.assert(property, { seed, numRuns: 80 });
  expect(unseen()).toEqual([]);
});
