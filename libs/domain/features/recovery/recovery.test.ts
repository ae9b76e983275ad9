import {
  admittedKeys,
  barredKeys,
  endOf,
  generationAt,
  type GuestSummary,
  isInForce,
  Outage,
  resumePoint,
  type RunReport,
} from '../..';
import { ableWorld, ENDPOINT, PROFILE, type World } from '../../world.testing';

let world: World;

beforeEach(() => {
  world = ableWorld('h1', 'h2');
});

const restore = () => world.must({ type: 'BeginGeneration', seen: endOf(world.cluster), branched: true });

const adopt = (host: string, instance: string, report: string | RunReport, guest: GuestSummary = {}) =>
  world.send({
    type: 'AdoptRun',
    host,
    instance,
    report: typeof report === 'string' ? { run: report, state: 'running' } : report,
    guest,
  });

const recover = (host: string, ...runs: RunReport[]) => world.must({ type: 'RecoverHost', host, runs });

const finish = () => [recover('h1'), recover('h2'), world.must({ type: 'EndRecovery' })].flat();

const purges = () => world.log.filter(({ type }) => type === 'host.purging');

test('a generation begins only for a witness who is ahead of the log, and once', () => {
  const { position } = world.cluster;
  const begin = (seen: number) => world.must({ type: 'BeginGeneration', seen: { generation: 1, position: seen } });
  expect([begin(position), begin(position + 1), begin(position + 100)]).toEqual([
    [],
    ['cluster.restored', 'host.awaited', 'host.awaited', 'host.uninvited', 'host.uninvited'],
    [],
  ]);
  const { root } = world.cluster;
  expect([position, position + 1].map((at) => generationAt(root, at))).toEqual([1, root.generation]);
  expect([resumePoint(root, 1, 3), resumePoint(root, 1, 99), resumePoint(root, 7, 99)]).toEqual([3, position, 0]);
});

test('a new generation honours no token or NATS login until it is confirmed, and each one asks again', () => {
  for (const natsKey of ['kept', 'lost'])
    world.must({ type: 'CreateToken', role: 'accountant', secretHash: 'h', natsKey });
  const { cluster } = world;
  const [kept, lost] = cluster.tokens.values();
  const standing = () => [
    [kept, lost].map((token) => isInForce(cluster, token, 0)),
    admittedKeys(cluster),
    barredKeys(cluster),
  ];
  for (let round = 0; round < 2; round++) {
    restore();
    finish();
    expect(standing()).toEqual([[false, false], [], ['kept', 'lost']]);
    const confirm = () => world.must({ type: 'ConfirmToken', token: kept.id });
    expect([confirm(), confirm()]).toEqual([['token.confirmed'], []]);
    expect(standing()).toEqual([[true, false], ['kept'], ['lost']]);
  }
});

test('a join token from before a new generation is void, and a new one works', () => {
  const join = (joinHash: string) =>
    world.send({ type: 'JoinHost', host: world.host('h1').id, joinHash, tokenHash: 't', natsKey: 'k' });
  restore();
  expect(join('join-secret-h1')).toMatchObject({ code: 'unauthenticated' });
  world.must({ type: 'InviteHost', host: 'h1', joinHash: 'new' });
  expect(join('new')).toEqual(['host.joined']);
});

test('a stop or a pause that the roll call could undo is refused, and one of a reported guest stands', () => {
  world.launch('web', {}, 'h1');
  world.launch('db', {}, 'h2');
  restore();
  for (const verb of ['Stop', 'Pause', 'Unpause', 'Restart'] as const)
    expect(world.act(verb, 'web')).toMatchObject({
      code: 'wrong-state',
      detail: expect.stringContaining('reported web'),
    });
  recover('h1', { run: world.instance('web').run!.id, state: 'running' });
  world.act('Pause', 'web');
  finish();
  expect(world.instance('web').state).toBe('pausing');
});

test('two restores of one backup are two generations', () => {
  const other = ableWorld('h1', 'h2');
  other.now += 5000;
  other.must({ type: 'BeginGeneration', seen: endOf(other.cluster), branched: true });
  restore();
  expect(other.cluster.root.generation).toBeGreaterThan(world.cluster.root.generation);
});

test('nothing is placed or fenced until every host has reported, or is waived', () => {
  world.launch('db', { ha: true }, 'h2');
  restore();
  world.create('web');
  world.silence('h2');
  recover('h1');
  const held = [world.place('web'), world.send({ type: 'FenceHost', host: 'h2' }), world.send({ type: 'EndRecovery' })];
  expect(held).toMatchObject(Array(3).fill({ code: 'wrong-state' }));
  world.must({ type: 'EndRecovery', waive: true });
  expect(world.log.at(-1)!.data).toEqual({ waived: ['h2'] });
  expect(world.place('web')).toEqual(['instance.placed']);
  expect(new Outage(world.cluster, [], []).whyNotFence(world.host('h2'))).toMatch(/not been heard/);
  expect(world.send({ type: 'FenceHost', host: 'h2' })).toEqual(['host.fenced', 'instance.placed']);
});

test('a guest that its host no longer has is stopped, and one that was paused meanwhile stays paused', () => {
  world.launch('gone');
  const { run } = world.launch('still');
  restore();
  recover('h1', { run: run!.id, state: 'paused' });
  expect(world.instance('gone')).toMatchObject({ state: 'stopped', reason: expect.stringMatching(/restore/) });
  expect(world.instance('still').run!.want).toBe('paused');
});

test.each([
  ['before', true],
  ['after', false],
])('a guest that was moved and resized is found, when its old host reports %s its new one', (_when, oldFirst) => {
  const { id } = world.launch('web', { diskMiB: 10 });
  restore();
  if (oldFirst) recover('h1');
  adopt('h2', id, 'r2', { cores: 3, volume: 'r2' });
  recover('h1');
  expect(world.instance('web')).toMatchObject({ state: 'running', home: 'h2', spec: { cores: 3 } });
  expect(world.disks('web')).toMatchObject([{ disk: 'r2-root', host: 'h2' }]);
  expect([world.cluster.instances.on('h1').cores, world.cluster.instances.on('h2').cores]).toEqual([0, 3]);
  expect(purges()).toEqual([]);
});

test('a migration that the backup has as under way loses no disk, whichever end won', () => {
  const targets = ['won', 'lost'].map((name) => {
    world.launch(name);
    world.act('Migrate', name, { host: 'h2' });
    return { id: world.instance(name).id, run: world.instance(name).migration!.target.id };
  });
  const source = world.instance('lost').run!.id;
  restore();
  recover('h1', { run: source, state: 'running' });
  adopt('h2', targets[0]!.id, targets[0]!.run, { volume: targets[0]!.run });
  adopt('h2', targets[1]!.id, { run: targets[1]!.run, state: 'starting' }, { incoming: true });
  recover('h2', { run: targets[0]!.run, state: 'running' }, { run: targets[1]!.run, state: 'starting' });
  finish();
  world.releaseRemnants('lost');
  expect(world.instance('won')).toMatchObject({ state: 'running', run: { host: 'h2' }, remnants: [] });
  expect(world.instance('lost')).toMatchObject({ state: 'running', run: { host: 'h1' }, remnants: [] });
  expect(purges()).toEqual([]);
});

test('of the two ends of a migration that the log lost, the one that may execute is kept', () => {
  const sent = { run: 'source', state: 'running', transfer: { attempt: 'target', state: 'sent' } } as const;
  restore();
  adopt('h2', 'i1', 'target', { name: 'web' });
  const waiting = { run: 'waiting', state: 'starting', listening: ENDPOINT } as const;
  expect([adopt('h1', 'i1', sent), adopt('h1', 'i2', waiting, { incoming: true })]).toMatchObject([
    { code: 'conflict' },
    { code: 'conflict' },
  ]);
});

test('work on disks and drains are not taken up again', () => {
  world.launch('web');
  world.act('Stop', 'web');
  world.report('web', 'exited');
  world.must({ type: 'TakeSnapshot', project: 'default', instance: 'web', snapshot: 's' });
  world.must({ type: 'DrainHost', host: 'h2', stop: true });
  restore();
  expect(world.instance('web').job).toBeNull();
  expect(world.host('h2')).toMatchObject({ cordoned: true, drain: null });
});

test('a new guest keeps its name and owner, and takes over from the one whose name and disks it has', () => {
  const old = world.launch('db', { disks: [{ name: 'data', sizeMiB: 5 }] });
  restore();
  const disks = [{ name: 'data', sizeMiB: 5 }];
  adopt('h1', 'heir', 'r1', {
    name: 'db',
    project: 'default',
    volume: 'heir',
    extraVolume: old.id,
    diskMiB: 10,
    disks,
  });
  adopt('h1', 'other', 'r2', { name: 'db', project: 'shop', user: 'ada', ha: true, storage: 'shared' });
  recover('h1', { run: 'r1', state: 'running' }, { run: 'r2', state: 'running' });
  finish();
  expect(world.cluster.instances.get(old.id)).toBeUndefined();
  expect(world.disks('db').map(({ disk }) => disk)).toEqual(['heir-root', `${old.id}-data`]);
  expect(world.cluster.instances.named('db', 'shop')).toMatchObject([{ user: 'ada', run: { guarded: true } }]);
  expect([world.cluster.projects.named('shop').length, world.cluster.users.named('ada').length]).toEqual([1, 1]);
  expect(purges()).toEqual([]);
});

test('a guest of a project or user that the lost events made is not given to an earlier namesake', () => {
  world.must({ type: 'CreateProject', request: { name: 'shop' } });
  world.must({ type: 'CreateUser', request: { name: 'ada' } });
  const [{ id: projectId }] = world.cluster.projects.named('shop');
  restore();
  const lost = { project: 'shop', projectId: 'abcdef0123', user: 'ada', userId: 'fedcba9876' };
  const guests = [lost, lost, { project: 'shop', projectId }, { ...lost, project: 'lab' }, { ...lost, project: 'lab' }];
  guests.forEach((guest, index) => adopt('h1', `i${index}`, `r${index}`, { name: `vm${index}`, ...guest }));
  expect([...world.cluster.instances.values()].map(({ project, user }) => `${project} ${user}`)).toEqual([
    ...Array(2).fill('shop-abcdef01 ada-fedcba98'),
    'shop admin',
    ...Array(2).fill('lab ada-fedcba98'),
  ]);
});

test("outside a roll call a host's word puts no guest in another project", () => {
  adopt('h1', 'i1', 'r1', { name: 'found', project: 'shop', user: 'ada' });
  expect(world.instance('found')).toMatchObject({ user: 'admin' });
});

test("a host's epoch rises above the marks and epochs that the log has lost", () => {
  restore();
  const report = { type: 'ReportHost', host: 'h1', profile: PROFILE, runs: [], purged: [], minEpoch: 7 } as const;
  expect([world.must(report), world.must(report)]).toEqual([['host.up'], []]);
  expect(world.host('h1').epoch).toBe(7);
});

test('a host that has seen the lost events is taken back, and one that was removed before them is not', () => {
  const { position } = world.cluster;
  restore();
  world.must({ type: 'RecallHost', name: 'removed', seen: { generation: 1, position } });
  world.must({ type: 'RecallHost', name: 'newer', seen: { generation: 1, position: position + 1 } });
  expect(world.host('removed')).toBeUndefined();
  expect(world.host('newer')).toMatchObject({ cordoned: true, awaited: true });
});

test('a member that may have left its disks to a newer one cannot be destroyed until the roll call ends', () => {
  const disks = [{ name: 'data', sizeMiB: 5 }];
  const ref = { project: 'default', group: 'db' };
  world.must({ type: 'CommitGroup', ...ref, spec: { logicalIds: ['a'], template: { driver: 'sim', disks } } });
  world.must({ type: 'StepGroup', group: world.cluster.groups.named('db', 'default')[0]!.id });
  world.place('db-a');
  world.report('db-a', 'running');
  const { id } = world.instance('db-a');
  world.launch('plain', { disks });
  const destroy = () => [
    world.act('Destroy', id),
    world.send({ type: 'DestroyInstances', project: 'default', name: 'db-*' }),
  ];
  const refusals = Array(2).fill({ code: 'wrong-state', detail: expect.stringContaining('the disks of db-a') });
  restore();
  expect(destroy()).toMatchObject(refusals);
  expect(world.act('Destroy', 'plain')).toEqual(['instance.destroying']);
  adopt('h1', 'heir', 'r1', { name: 'db-a', project: 'default', volume: 'heir', extraVolume: id, disks });
  recover('h1', { run: 'r1', state: 'running' });
  expect(destroy()).toMatchObject(refusals);
  finish();
  expect(world.instance('db-a')).toMatchObject({ id: 'heir', member: { logicalId: 'a' } });
  expect(purges()).toEqual([]);
  expect(world.act('Destroy', 'db-a')).toEqual(['instance.destroying']);
});
