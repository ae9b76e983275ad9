import type { InstanceRequest } from '../..';
import { ableWorld, ENDPOINT, type World } from '../../world.testing';
import { explainMigration } from './plan';

function migrating(request: Partial<InstanceRequest> = {}, options: object = {}) {
  const world = ableWorld('h1', 'h2');
  const before = world.launch('web', { diskMiB: 10, ...request });
  world.act('Migrate', 'web', options);
  return { world, before };
}

function sending(request: Partial<InstanceRequest> = {}) {
  const given = migrating(request);
  given.world.reportTarget('web', 'starting', { listening: ENDPOINT });
  return given;
}

const held = (world: World) => ['h1', 'h2'].map((host) => world.cluster.instances.on(host).memoryMiB);
const purges = (world: World) => ['h1', 'h2'].map((host) => world.host(host).purge);
const cancel = (world: World) => world.send({ type: 'CancelMigration', project: 'default', instance: 'web' });

test.each([
  ['source', 'target'],
  ['target', 'source'],
])('the switch-over needs the word of the %s and then the %s', (...ends) => {
  const { world, before } = sending();
  const speak = (end: string) =>
    end === 'source' ? world.reportTransfer('web', 'sent') : world.reportTarget('web', 'starting', { received: true });
  expect(speak(ends[0])).toEqual(['instance.migration-progressed']);
  expect(world.instance('web').run).toMatchObject({ id: before.run!.id, host: 'h1' });
  expect(speak(ends[1])).toEqual(['instance.migrated']);
  expect(world.instance('web')).toMatchObject({ state: 'migrating', meter: 'on', run: { host: 'h2' } });
  world.report('web', 'running');
  expect(world.instance('web')).toMatchObject({ state: 'running', reason: null, deadline: null });
});

test('the log accepts a switch-over or an abort, never both', () => {
  const { world, before } = sending();
  const { target } = world.instance('web').migration!;
  world.reportTransfer('web', 'sent');
  cancel(world);
  expect(world.beat('h2', [{ run: target.id, state: 'starting', received: true }])).toEqual([]);
  expect(world.instance('web').run!.id).toBe(before.run!.id);

  const late = sending().world;
  late.reportTransfer('web', 'sent');
  late.reportTarget('web', 'starting', { received: true });
  expect(cancel(late)).toMatchObject({ code: 'wrong-state' });
});

test('room is held on both hosts until the run that lost is seen to end, and its disks go only then', () => {
  const { world, before } = sending();
  world.reportTransfer('web', 'sent');
  world.reportTarget('web', 'starting', { received: true });
  expect([held(world), purges(world)]).toEqual([
    [256, 256],
    [[], []],
  ]);
  world.releaseRemnants('web');
  expect([held(world), purges(world)]).toEqual([
    [0, 256],
    [[`${before.id}-root`], []],
  ]);
  expect(world.disks('web')).toMatchObject([{ disk: `${world.instance('web').run!.id}-root`, host: 'h2' }]);
});

describe.each(['local', 'shared'] as const)(
  'with %s disks, a failure leaves it running at its source, with the reason',
  (storage) => {
    test.each<[string, (world: World) => unknown]>([
      ['no memory', (world) => world.reportTarget('web', 'failed', { reason: 'no memory' })],
      ['wire cut', (world) => world.reportTransfer('web', 'failed', 'wire cut')],
      ['h2 fell silent', (world) => world.silence('h2')],
      ['it made no progress for 600 s', (world) => world.expire('web')],
    ])('%s', (reason, fail) => {
      const { world, before } = sending({ storage });
      const { target } = world.instance('web').migration!;
      fail(world);
      expect(world.instance('web')).toMatchObject({
        state: 'running',
        reason: `the migration to h2 failed: ${reason}`,
        run: { id: before.run!.id },
      });
      world.releaseRemnants('web');
      expect([held(world), purges(world)]).toEqual([
        [256, 0],
        [[], storage === 'local' ? [`${target.id}-root`] : []],
      ]);
    });
  },
);

test('when the source falls silent, the target is told to go, and the instance is orphaned', () => {
  const { world } = sending();
  world.silence('h1');
  expect(world.instance('web')).toMatchObject({ state: 'orphaned', migration: null, remnants: [{ host: 'h2' }] });
});

test('a migrating instance is destroyed only once both of its runs have ended', () => {
  const { world } = sending();
  world.act('Destroy', 'web');
  world.report('web', 'exited');
  expect(world.instance('web')).toMatchObject({
    state: 'destroying',
    reason: expect.stringContaining('waiting for h2'),
  });
  expect(world.releaseRemnants('web')).toContain('instance.destroyed');
});

test.each<[string, string, (world: World) => unknown]>([
  ['no-room', 'not up (down)', (world) => world.silence('h2')],
  ['no-room', 'cordoned', (world) => world.must({ type: 'CordonHost', host: 'h2' })],
  ['no-room', 'too little memory', (world) => world.launch('big', { memoryMiB: 4000 }, 'h2')],
  [
    'no-room',
    'in the CPU pool b, not a',
    (world) =>
      ['a', 'b'].map((cpuPool, n) => world.must({ type: 'ChangeHost', host: `h${n + 1}`, changes: { cpuPool } })),
  ],
  [
    'conflict',
    'lose its snapshots',
    (world) => [
      world.must({ type: 'TakeSnapshot', project: 'default', instance: 'web', snapshot: 's' }),
      world.endJob('web'),
    ],
  ],
  ['wrong-state', 'it must be running', (world) => world.act('Pause', 'web')],
])('a migration is refused as %s: %s', (code, words, spoil) => {
  const world = ableWorld('h1', 'h2');
  world.launch('web');
  spoil(world);
  for (const host of ['h2', undefined]) {
    expect(world.act('Migrate', 'web', { host })).toMatchObject({ code, detail: expect.stringContaining(words) });
  }
});

test('its own host is no target', () => {
  const world = ableWorld('h1');
  world.launch('web');
  expect(world.act('Migrate', 'web', { host: 'h1' })).toMatchObject({ code: 'conflict', field: 'host' });
});

test('with no host named it goes where there are fewest of its type, counting those on their way', () => {
  const world = ableWorld('h1', 'h2', 'h3');
  world.launch('other', { role: 'ct' }, 'h2');
  const targets = ['a', 'b', 'c'].map((name) => {
    world.launch(name, { role: `vm:${name}` });
    world.act('Migrate', name);
    return world.instance(name).migration!;
  });
  expect(targets.map(({ target, phase }) => `${target.host} ${phase}`)).toEqual([
    'h2 preparing',
    'h3 preparing',
    'h2 queued',
  ]);
});

test('a pin moves only with a named host, and disks can change storage on the way', () => {
  const { world } = migrating({ host: 'h1' }, { host: 'h2', storage: 'shared' });
  world.finishMigration('web');
  expect(world.instance('web').spec).toMatchObject({ host: 'h2', storage: 'shared' });
  expect(world.act('Migrate', 'web')).toMatchObject({
    code: 'no-room',
    detail: expect.stringContaining('pinned to h2'),
  });
});

test('the key is new for each migration, and is private', () => {
  const { world } = migrating();
  const { migrationKey } = world.instance('web').secrets;
  cancel(world);
  world.act('Migrate', 'web');
  expect(migrationKey).toHaveLength(64);
  expect(world.instance('web').secrets.migrationKey).not.toBe(migrationKey);
  expect(JSON.stringify(world.log.map(({ data }) => data))).not.toContain(migrationKey);
});

test('ha cannot be turned on while the disks are moving to local storage', () => {
  const { world } = migrating({ storage: 'shared' }, { storage: 'local' });
  expect(world.act('Change', 'web', { changes: { ha: true } })).toMatchObject({ field: 'ha' });
});

test('the target of an aborted migration is a stray for ever, and is never adopted', () => {
  const { world, before } = sending();
  const { target } = world.instance('web').migration!;
  world.silence('h2');
  world.must({ type: 'FenceHost', host: 'h2' });
  world.act('Stop', 'web');
  world.report('web', 'exited');
  world.beat('h2');
  const report = { run: target.id, state: 'starting' } as const;
  expect(world.send({ type: 'AdoptRun', host: 'h2', instance: before.id, report, guest: {} })).toMatchObject({
    code: 'conflict',
  });
});

test('asking again for the migration that is under way changes nothing, and asking for another is refused', () => {
  const { world } = migrating({ storage: 'shared' }, { storage: 'local' });
  expect(world.act('Migrate', 'web', { host: 'h2', storage: 'local' })).toEqual([]);
  expect(world.act('Migrate', 'web', { storage: 'shared' })).toMatchObject({ code: 'wrong-state' });
});

test('the hosts that are said to take a migration are those that do, whatever ties its starts to its own', () => {
  const world = ableWorld('h1', 'h2', 'h3');
  world.addHost('old');
  world.launch('web', { host: 'h1' });
  world.must({ type: 'CordonHost', host: 'h3' });
  expect(explainMigration(world.cluster, world.instance('web'))).toEqual([
    { host: 'h1', fits: false, reason: 'it is already on h1', reasonCode: 'already-there' },
    { host: 'h2', fits: true, reason: null, reasonCode: null },
    { host: 'h3', fits: false, reason: 'cordoned', reasonCode: 'cordoned' },
    { host: 'old', fits: false, reason: 'lacks the feature migration', reasonCode: 'feature-missing' },
  ]);
  expect(world.act('Migrate', 'web', { host: 'old' })).toMatchObject({ detail: 'old: lacks the feature migration' });
  expect(world.act('Migrate', 'web', { host: 'h2' })).toEqual(['instance.migrating']);
});
