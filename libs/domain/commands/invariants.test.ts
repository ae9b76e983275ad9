// Random commands, many of them stale, doubled or senseless, against what must hold after every one.
import assert from 'node:assert';
import fc from 'fast-check';
import { DRAWS, HOSTS, pick } from '../draws.testing';
import { filesOfVolume } from '../entities/volume/volume';
import { copiedFilesOf } from '../features/volumes/disks';
import { ableWorld, Replica, type World } from '../world.testing';
import {
  type Cluster,
  type Command,
  decide,
  EVENT_TYPES,
  filesOf,
  fromCompact,
  hasNominalRoot,
  type Instance,
  INSTANCE_STATES,
  isEventOf,
  KINDS,
  nominalRootOf,
  purgeIdOf,
  roomOf,
  toCompact,
} from '..';

function checkIndexes({ instances, hosts }: Cluster) {
  const all = [...instances.values()];
  for (const state of INSTANCE_STATES) {
    assert.equal(instances.count(state), all.filter((each) => each.state === state).length);
  }
  for (const host of HOSTS) {
    const here = all.filter(({ run }) => run?.host === host);
    const { cores, memoryMiB, apartKeys, instances: byRun } = instances.on(host);
    const holders = [...here, ...all.filter(({ migration }) => migration?.target.host === host)].map(
      ({ spec, applied, run }) => {
        const most = (size: 'cores' | 'memoryMiB') =>
          Math.max(spec[size], applied?.[size] ?? 0, run?.change?.value[size] ?? 0);
        return { ...spec, cores: most('cores'), memoryMiB: most('memoryMiB') };
      },
    );
    const remnants = all.flatMap((instance) => instance.remnants.filter((leftover) => leftover.host === host));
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
    if (state === 'destroying') assert(run || instance.job || instance.remnants.length > 0, 'it waits for nothing');
    else
      assert.equal(
        run === null,
        ['pending', 'held', 'broken', 'stopped', 'suspended'].includes(state),
        `${state} and its run disagree`,
      );
    if (instance.migration) assert.equal(state, 'migrating');
    if (instance.memory) assert.equal(run?.runningSince ?? null, null, 'memory was kept after the guest had run');
    if (instance.applied) assert(run ?? instance.memory, 'a change is pending for no guest');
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
function checkFiles(before: Cluster, { cluster, log }: World) {
  const files = (of: Cluster) => [
    ...[...of.instances.values()].flatMap((instance: Instance) => [
      ...filesOf(instance),
      ...copiedFilesOf(of, instance),
    ]),
    ...[...of.volumes.values()].flatMap((volume) => filesOfVolume({ ...volume, formerly: [] })),
  ];
  const kept = new Set([
    ...files(cluster).map(({ id }) => id),
    ...[...cluster.volumes.values()].flatMap(({ formerly }) => formerly),
    // A simulated run that never executed leaves its nominal root disk to the next one.
    ...[...cluster.instances.values()].flatMap((each) =>
      hasNominalRoot(each.spec) ? purgeIdOf(each.spec.storage, nominalRootOf(each)) : [],
    ),
  ]);
  for (const { purge } of cluster.hosts.values())
    assert.deepEqual(
      purge.filter((id) => kept.has(id)),
      [],
    );
  for (const { host, id } of files(before)) {
    assert(
      kept.has(id) || (cluster.hosts.named(host)[0]?.purge.includes(id) ?? true),
      `${id} was left on ${host} by ${log.slice(before.position).map(({ type }) => type)}`,
    );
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
  // A move that has no data to copy is over at once, so to ask for any other host again is to ask for another move.
  if (command.type === 'MigrateInstance' && !command.host && world.log.at(-1)?.type === 'instance.disks-changed')
    return;
  const again = decide(world.cluster, command, world.context);
  if (again.ok) assert.deepEqual(again.facts, [], `${command.type} changed something when it was repeated`);
  else
    assert.match(
      command.type,
      /Create|Place|Register|Remove|Destroy|Snapshot|Capture|Cancel|Volume|Clone|Trash|Migrate/,
      `${command.type} was refused when repeated`,
    );
}

/** The simulator's groups and backups reach the first six. The rest need a clock, a log of 0.1.0, or an upload. */
const OUT_OF_REACH = /checked|enlisted|dismissed|drain|backed-up|restored|scheduled|converted|imported/;

const entities = (cluster: Cluster) => [cluster.head, KINDS.map((kind) => [...cluster.all(kind).values()])];
const stored = (value: object) => JSON.parse(JSON.stringify(value));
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
    const copies: Cluster[] = [];
    for (const [draw, a, b, c, stale] of rolls) {
      const command = (stale % 6 === 0 && pick(sent, a)) || pick(DRAWS, draw)(world, a, b, c);
      sent.push(command);
      world.now += c - 400;
      play(world, command);
      if (sent.length % 25 === 0) copies.push(world.cluster.copy());
    }
    for (const copy of copies) {
      checkIndexes(copy);
      for (const instance of copy.instances.values())
        assert.deepEqual(stored(fromCompact(stored(toCompact(instance)))), stored(instance));
    }
    checkRuns(world);
    expect(entities(new Replica(world).cluster)).toEqual(entities(world.cluster));
    for (const { type } of world.log) seen.add(type);
  });
  // The dice must reach every step of an instance's life for that to mean much, so they roll until they have.
  const unseen = () =>
    Object.keys(EVENT_TYPES).filter(
      (type) => type.startsWith('instance.') && !OUT_OF_REACH.test(type) && !seen.has(type),
    );
  for (let seed = 1; seed <= 5 && unseen().length > 0; seed++)
    fc.assert(property, { seed, numRuns: 80, endOnFailure: true });
  expect(unseen()).toEqual([]);
});
