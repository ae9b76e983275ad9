import { drainProgressOf } from '#libs/domain';
import { Replica } from '#libs/domain/world.testing';
import { GroupHarness, specOf } from './groups.testing';

let harness: GroupHarness;
beforeEach(() => void (harness = new GroupHarness()));

const hostOf = (name: string) => harness.instance(name).run!.host;
const purged = () => [...harness.cluster.hosts.values()].flatMap(({ purge }) => purge);

describe('repairs', () => {
  test('a converged group appends nothing, and its state follows from the log', () => {
    harness.apply(specOf('1'));
    const { position } = harness.cluster;
    harness.pass(100);
    expect(harness.cluster.position).toBe(position);
    expect([...new Replica(harness).cluster.groups.values()]).toEqual([harness.group]);
  });

  test('a destroyed or unhealthy member is replaced at once, a stopped one after the grace time, a paused one never', () => {
    harness.apply(specOf('1', { size: 4 }));
    harness.act('Destroy', 'web-1');
    harness.sick.add('web-2');
    harness.act('Stop', 'web-3');
    harness.act('Pause', 'web-4');
    harness.pass(19);
    expect(harness.names).toEqual(['web-3', 'web-4', 'web-5', 'web-6']);
    harness.pass(1000);
    expect([harness.names, harness.standing]).toEqual([['web-4', 'web-5', 'web-6', 'web-7'], 'web-4 is paused']);
  });

  test('an orphaned member is replaced without waiting for its host, unless that returns in time', () => {
    harness.apply(specOf('1'));
    const host = hostOf('web-1');
    harness.silence(host);
    harness.pass(15);
    harness.beat(host);
    harness.pass(15);
    harness.silence(host);
    harness.pass(15);
    expect(harness.names).toHaveLength(3);
    harness.pass(5);
    expect([harness.instance('web-1').state, harness.instance('web-4').state, harness.standing]).toEqual([
      'destroying',
      'running',
      'converged',
    ]);
  });

  test.each(['dud', 'sick'])('a %s template makes a few members, and then none until an operator asks', (acts) => {
    harness.apply(specOf('1', { acts }));
    harness.pass(3 * 3600);
    expect(harness.typesSince(0, /instance.created/)).toHaveLength(9);
    expect(harness.standing).toMatch(/^it has given up on repairs, as replacements keep failing: web-8 is/);
    expect(harness.names.slice(0, 2)).toEqual(['web-1', 'web-2']);
    harness.apply(specOf('2'));
    expect(harness.standing).toBe('converged');
  });

  test('members that pass their checks and soon fail are not replaced without end', () => {
    harness.apply(specOf('1', { size: 1 }));
    for (let minute = 0; minute < 20; minute++) {
      for (const name of harness.names) harness.sick.add(name);
      harness.pass(60);
    }
    expect(harness.names).toEqual(['web-7']);
    harness.sick.clear();
    harness.pass(599);
    expect(harness.typesSince(0, /group\.recovered/)).toEqual([]);
    harness.pass(1);
    expect(harness.typesSince(0, /group\.recovered/)).toHaveLength(1);
  });

  test('a group that has given up tries again when it is scaled, even to the size that it has', () => {
    harness.apply(specOf('1', { acts: 'sick' }));
    harness.pass(100);
    expect([1, 2].map(() => harness.tell('ScaleGroup', { size: 3 }))).toEqual([['group.scaled'], []]);
  });

  test('maxParallel limits how many are on their way', () => {
    harness.apply(specOf('1', { size: 9, acts: 'slow', maxParallel: 4 }));
    expect(harness.names).toHaveLength(4);
  });

  test('a group that cannot create says why, and goes on once it can', () => {
    harness.apply(specOf('1', { template: { cores: 2 } }));
    harness.must({ type: 'Configure', settings: { maxCores: 1 } });
    harness.tell('ScaleGroup', { size: 4 });
    harness.pass(10);
    expect(harness.standing).toBe('no member can be created: template.cores: 2 is more than the maxCores setting, 1');
    harness.must({ type: 'Configure', settings: { maxCores: 2 } });
    harness.pass(2);
    expect([harness.names.length, harness.standing]).toEqual([4, 'converged']);
  });
});

describe('a logical id', () => {
  const logicalIds = ['a', '10.1.0.7'];
  const template = { nics: [{ network: 'lan' }], diskMiB: 10, disks: [{ name: 'data', sizeMiB: 10 }] };

  beforeEach(() => {
    harness.must({ type: 'CreateNetwork', request: { name: 'lan', bridge: 'br0', cidr: '10.1.0.0/24' } });
    for (const { name, profile } of harness.cluster.hosts.values())
      harness.must({
        type: 'ReportHost',
        host: name,
        profile: { ...profile!, bridges: ['br0'] },
        runs: [],
        purged: [],
      });
    harness.apply(specOf('1', { logicalIds, template }));
  });

  test('keeps its name, address and extra disks through every replacement, and loses them with its group', () => {
    expect(harness.instance('web-10.1.0.7').spec.nics[0]?.address).toBe('10.1.0.7');
    const old = harness.instance('web-a');
    const [root, data] = harness.disks('web-a');
    harness.apply(specOf('2', { logicalIds, template: { ...template, disks: [{ name: 'logs', sizeMiB: 5 }] } }));
    harness.act('Destroy', 'web-a');
    harness.settle();
    const heir = harness.instance('web-a');
    expect([heir.spec.nics, heir.run?.host, heir.spec.labels.v]).toEqual([old.spec.nics, old.run?.host, '2']);
    const disks = harness.disks('web-a').map(({ disk }) => disk);
    expect(disks).toEqual([`${heir.id}-root`, data!.disk, expect.stringMatching(/-logs$/)]);
    expect([purged().includes(root!.disk), purged().includes(data!.disk)]).toEqual([true, false]);
    harness.tell('DestroyGroup');
    harness.settle();
    expect([harness.names, purged()]).toEqual([[], expect.arrayContaining(disks)]);
  });

  test('is rolled back from a new disk that fits nowhere, with the disks that it had', () => {
    for (const { name, profile } of harness.cluster.hosts.values())
      harness.must({
        type: 'ReportHost',
        host: name,
        profile: { ...profile!, diskFreeMiB: 5000 },
        runs: [],
        purged: [],
      });
    const [, { id, disk, sizeMiB }] = harness.disks('web-a');
    harness.apply(specOf('2', { logicalIds, template: { ...template, disks: [{ name: 'logs', sizeMiB: 900_000 }] } }));
    expect(harness.standing).toMatch(/^web-a is pending: no host fits/);
    harness.pass(700);
    expect([harness.standing, harness.disks('web-a')[1]]).toMatchObject([
      'converged',
      { id, disk, sizeMiB, made: true },
    ]);
    expect(purged()).not.toContain(disk);
  });

  test('passes on the copy that a migration made of its disks', () => {
    harness.act('Migrate', 'web-a');
    harness.settle();
    const [moved, [, { id, disk }]] = [harness.instance('web-a'), harness.disks('web-a')];
    harness.act('Destroy', 'web-a');
    harness.settle();
    expect([harness.disks('web-a')[1], hostOf('web-a')]).toMatchObject([{ id, disk }, moved.run?.host]);
    expect(purged()).not.toContain(disk);
  });

  test('is not doubled while its member is orphaned, even one that was told to be destroyed', () => {
    const [{ id }, host] = [harness.instance('web-a'), hostOf('web-a')];
    harness.silence(host);
    harness.pass(600);
    expect(harness.instance('web-a')).toMatchObject({ id, state: 'orphaned' });
    harness.act('Destroy', 'web-a');
    harness.pass(600);
    expect([harness.names.length, harness.standing]).toEqual([
      2,
      expect.stringMatching(/^web-a is destroying: its host h\d is silent/),
    ]);
    expect(harness.tell('FreeGroup')).toMatchObject({ code: 'wrong-state' });
    harness.beat(host);
    harness.settle();
    expect([harness.instance('web-a').id === id, harness.standing]).toEqual([false, 'converged']);
  });

  test.each([
    [{ logicalIds: ['a', 'A'] }, 'logicalIds'],
    [{ logicalIds, update: { maxSurge: 1 } }, 'update.maxSurge'],
    [{ logicalIds, update: { last: 'z' } }, 'update.last'],
    [{ logicalIds, update: { maxUnavailable: 0 } }, 'update.maxUnavailable'],
    [{ logicalIds, template: { ha: true } }, 'template.ha'],
    [{ logicalIds, template: { protected: true } }, 'template.protected'],
    [{ logicalIds, template: { nics: [{ network: 'lan', address: '10.1.0.9' }] } }, 'template.nics[0].address'],
    [{ logicalIds, template: { nics: [{ network: 'wan' }] } }, 'template.nics[0].network'],
  ])('refuses %j', (more, field) => {
    expect(harness.pretend(specOf('2', more))).toMatchObject({ field });
  });
});

describe('an operator', () => {
  beforeEach(() => harness.apply(specOf('1')));

  test('who names a member twice, or again, shrinks the group once', () => {
    const instances = ['web-2', 'WEB-2', harness.instance('web-2').id];
    expect(harness.tell('DestroyMembers', { instances })).toEqual(['group.scaled', 'instance.dismissed']);
    expect(harness.tell('DestroyMembers', { instances })).toEqual([]);
    expect(harness.standing).toBe('web-2 is to be destroyed');
    harness.settle();
    expect([harness.names, harness.group.size]).toEqual([['web-1', 'web-3'], 2]);
  });

  test('who commits a freed group again gets its members back, rolled if they differ', () => {
    harness.tell('FreeGroup');
    harness.act('Destroy', 'web-1');
    harness.pass(60);
    expect(harness.pretend(specOf('1'))).toMatchObject({
      create: 1,
      destroy: 0,
      replace: 0,
      explanation: 'Managing 3 instances',
    });
    expect(harness.pretend(specOf('1', { logicalIds: ['a'] }))).toMatchObject({ code: 'conflict' });
    harness.apply(specOf('2'));
    expect([harness.names, harness.standing]).toEqual([['web-4', 'web-5', 'web-6'], 'converged']);
  });

  test('can label an instance into a group, as current with `bootstrap`, and pretending takes none in', () => {
    harness.launch('seed', { labels: { 'drover.group': 'web', 'drover.config': 'bootstrap' } });
    harness.launch('stray', { labels: { 'drover.group': 'web' } });
    expect(harness.pretend(specOf('1', { size: 5 }))).toMatchObject({ create: 0, replace: 1 });
    expect(harness.names).toHaveLength(3);
    harness.apply(specOf('1', { size: 5 }));
    expect(harness.names).toEqual(['seed', 'web-1', 'web-2', 'web-3', 'web-4']);
  });

  test('who destroys a group has it until its last member is gone', () => {
    const host = hostOf('web-1');
    harness.silence(host);
    harness.tell('DestroyGroup');
    harness.pass(60);
    expect([harness.names, harness.tell('ScaleGroup', { size: 1 })]).toMatchObject([
      ['web-1'],
      { code: 'wrong-state' },
    ]);
    harness.must({ type: 'FenceHost', host });
    harness.settle();
    expect(harness.group).toBeUndefined();
  });
});

describe('hosts', () => {
  const drainOf = (name: string) => drainProgressOf(harness.cluster, harness.host(name), harness.host(name).drain!);

  test('members take different ones, even where instances are packed', () => {
    harness.must({ type: 'Configure', settings: { placement: 'pack' } });
    harness.apply(specOf('1', { size: 6 }));
    expect(harness.members.map(({ run }) => run?.host).sort()).toEqual(['h1', 'h1', 'h2', 'h2', 'h3', 'h3']);
  });

  test('a failover goes to the host with the fewest of the group, however busy', () => {
    harness.apply(specOf('1', { size: 2, template: { ha: true } }));
    for (const name of ['x', 'y', 'z']) harness.launch(name, {}, 'h3');
    harness.silence('h1');
    harness.must({ type: 'FenceHost', host: 'h1' });
    expect([hostOf('web-1'), hostOf('web-2')]).toEqual(['h3', 'h2']);
  });

  test('a drain moves no more members at once than may be unavailable', () => {
    harness.apply(specOf('1', { size: 9 }));
    harness.migrationsFinish = false;
    harness.must({ type: 'DrainHost', host: 'h1' });
    harness.settle();
    expect([harness.cluster.instances.count('migrating'), drainOf('h1').state]).toEqual([1, 'draining']);
    harness.migrationsFinish = true;
    harness.settle();
    expect([drainOf('h1').state, harness.standing]).toEqual(['drained', 'converged']);
  });

  test('a drain with `stop` spares the members that the group cannot do without, and says so', () => {
    harness = new GroupHarness(1);
    harness.apply(specOf('1'));
    harness.must({ type: 'DrainHost', host: 'h1', stop: true });
    harness.pass(100);
    expect(harness.cluster.instances.count('running')).toBe(2);
    expect(drainOf('h1')).toMatchObject({
      state: 'blocked',
      blocked: Array(2).fill({ reason: 'its group web has 1 out of service, and its maxUnavailable is 1' }),
    });
  });
});
