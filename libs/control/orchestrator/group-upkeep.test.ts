import { disksOf, standingOf } from '#libs/domain';
import { Replica } from '#libs/domain/world.testing';
import { Ranch, specOf } from './groups.testing';

let ranch: Ranch;
beforeEach(() => void (ranch = new Ranch()));

const hostOf = (name: string) => ranch.instance(name).run!.host;
const purged = () => [...ranch.cluster.hosts.values()].flatMap(({ purge }) => purge);

describe('repairs', () => {
  test('a converged group appends nothing, and its state follows from the log', () => {
    ranch.apply(specOf('1'));
    const { position } = ranch.cluster;
    ranch.pass(100);
    expect(ranch.cluster.position).toBe(position);
    expect([...new Replica(ranch).cluster.groups.values()]).toEqual([ranch.group]);
  });

  test('a destroyed or unhealthy member is replaced at once, a stopped one after the grace time, a paused one never', () => {
    ranch.apply(specOf('1', { size: 4 }));
    ranch.act('Destroy', 'web-1');
    ranch.sick.add('web-2');
    ranch.act('Stop', 'web-3');
    ranch.act('Pause', 'web-4');
    ranch.pass(19);
    expect(ranch.names).toEqual(['web-3', 'web-4', 'web-5', 'web-6']);
    ranch.pass(1000);
    expect([ranch.names, ranch.standing]).toEqual([['web-4', 'web-5', 'web-6', 'web-7'], 'web-4 is paused']);
  });

  test('an orphaned member is replaced without waiting for its host, unless that returns in time', () => {
    ranch.apply(specOf('1'));
    const host = hostOf('web-1');
    ranch.silence(host);
    ranch.pass(15);
    ranch.beat(host);
    ranch.pass(15);
    ranch.silence(host);
    ranch.pass(15);
    expect(ranch.names).toHaveLength(3);
    ranch.pass(5);
    expect([ranch.instance('web-1').state, ranch.instance('web-4').state, ranch.standing]).toEqual([
      'destroying',
      'running',
      'converged',
    ]);
  });

  test.each(['dud', 'sick'])('a %s template makes a few members, and then none until an operator asks', (acts) => {
    ranch.apply(specOf('1', { acts }));
    ranch.pass(3 * 3600);
    expect(ranch.typesSince(0, /instance.created/)).toHaveLength(9);
    expect(ranch.standing).toMatch(/^it has given up on repairs, as replacements keep failing: web-8 is/);
    expect(ranch.names.slice(0, 2)).toEqual(['web-1', 'web-2']);
    ranch.apply(specOf('2'));
    expect(ranch.standing).toBe('converged');
  });

  test('members that pass their checks and soon fail are not replaced without end', () => {
    ranch.apply(specOf('1', { size: 1 }));
    for (let minute = 0; minute < 20; minute++) {
      for (const name of ranch.names) ranch.sick.add(name);
      ranch.pass(60);
    }
    expect(ranch.names).toEqual(['web-7']);
    ranch.sick.clear();
    ranch.pass(599);
    expect(ranch.typesSince(0, /group\.recovered/)).toEqual([]);
    ranch.pass(1);
    expect(ranch.typesSince(0, /group\.recovered/)).toHaveLength(1);
  });

  test('a group that has given up tries again when it is scaled, even to the size that it has', () => {
    ranch.apply(specOf('1', { acts: 'sick' }));
    ranch.pass(100);
    expect([1, 2].map(() => ranch.tell('ScaleGroup', { size: 3 }))).toEqual([['group.scaled'], []]);
  });

  test('maxParallel limits how many are on their way', () => {
    ranch.apply(specOf('1', { size: 9, acts: 'slow', maxParallel: 4 }));
    expect(ranch.names).toHaveLength(4);
  });

  test('a group that cannot create says why, and goes on once it can', () => {
    ranch.apply(specOf('1', { template: { cores: 2 } }));
    ranch.must({ type: 'Configure', settings: { maxCores: 1 } });
    ranch.tell('ScaleGroup', { size: 4 });
    ranch.pass(10);
    expect(ranch.standing).toBe('no member can be created: template.cores: 2 is more than the maxCores setting, 1');
    ranch.must({ type: 'Configure', settings: { maxCores: 2 } });
    ranch.pass(2);
    expect([ranch.names.length, ranch.standing]).toEqual([4, 'converged']);
  });
});

describe('a logical id', () => {
  const logicalIds = ['a', '10.1.0.7'];
  const template = { nics: [{ network: 'lan' }], disks: [{ name: 'data', sizeMiB: 10 }] };

  beforeEach(() => {
    ranch.must({ type: 'CreateNetwork', request: { name: 'lan', bridge: 'br0', cidr: '10.1.0.0/24' } });
    for (const { name, profile } of ranch.cluster.hosts.values())
      ranch.must({ type: 'ReportHost', host: name, profile: { ...profile!, bridges: ['br0'] }, runs: [], purged: [] });
    ranch.apply(specOf('1', { logicalIds, template }));
  });

  test('keeps its name, address and extra disks through every replacement, and loses them with its group', () => {
    expect(ranch.instance('web-10.1.0.7').spec.nics[0]?.address).toBe('10.1.0.7');
    const old = ranch.instance('web-a');
    const [root, data] = disksOf(old);
    ranch.apply(specOf('2', { logicalIds, template: { ...template, disks: [{ name: 'logs', sizeMiB: 5 }] } }));
    ranch.act('Destroy', 'web-a');
    ranch.settle();
    const heir = ranch.instance('web-a');
    expect([heir.spec.nics, heir.run?.host, heir.spec.labels.v]).toEqual([old.spec.nics, old.run?.host, '2']);
    expect(disksOf(heir).map(({ id }) => id)).toEqual([`${heir.id}-root`, data!.id, `${old.id}-logs`]);
    expect([purged().includes(root!.id), purged().includes(data!.id)]).toEqual([true, false]);
    ranch.tell('DestroyGroup');
    ranch.settle();
    expect([ranch.names, purged()]).toEqual([[], expect.arrayContaining(disksOf(heir).map(({ id }) => id))]);
  });

  test('is rolled back from a new disk that fits nowhere, with the disks that it had', () => {
    for (const { name, profile } of ranch.cluster.hosts.values())
      ranch.must({ type: 'ReportHost', host: name, profile: { ...profile!, diskFreeMiB: 5000 }, runs: [], purged: [] });
    const [, data] = disksOf(ranch.instance('web-a'));
    ranch.apply(specOf('2', { logicalIds, template: { ...template, disks: [{ name: 'logs', sizeMiB: 900_000 }] } }));
    expect(ranch.standing).toMatch(/^web-a is pending: no host fits/);
    ranch.pass(700);
    expect([ranch.standing, disksOf(ranch.instance('web-a'))[1]]).toEqual(['converged', data]);
    expect(purged()).not.toContain(data!.id);
  });

  test('passes on the copy that a migration made of its disks', () => {
    ranch.act('Migrate', 'web-a');
    ranch.settle();
    const moved = ranch.instance('web-a');
    ranch.act('Destroy', 'web-a');
    ranch.settle();
    expect([disksOf(ranch.instance('web-a'))[1], hostOf('web-a')]).toEqual([disksOf(moved)[1], moved.run?.host]);
    expect(purged()).not.toContain(disksOf(moved)[1]!.id);
  });

  test('is not doubled while its member is orphaned, even one that was told to be destroyed', () => {
    const [{ id }, host] = [ranch.instance('web-a'), hostOf('web-a')];
    ranch.silence(host);
    ranch.pass(600);
    expect(ranch.instance('web-a')).toMatchObject({ id, state: 'orphaned' });
    ranch.act('Destroy', 'web-a');
    ranch.pass(600);
    expect([ranch.names.length, ranch.standing]).toEqual([
      2,
      expect.stringMatching(/^web-a is destroying: its host h\d is silent/),
    ]);
    expect(ranch.tell('FreeGroup')).toMatchObject({ code: 'wrong-state' });
    ranch.beat(host);
    ranch.settle();
    expect([ranch.instance('web-a').id === id, ranch.standing]).toEqual([false, 'converged']);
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
    expect(ranch.pretend(specOf('2', more))).toMatchObject({ field });
  });
});

describe('an operator', () => {
  beforeEach(() => ranch.apply(specOf('1')));

  test('who names a member twice, or again, shrinks the group once', () => {
    const instances = ['web-2', 'WEB-2', ranch.instance('web-2').id];
    expect(ranch.tell('DestroyMembers', { instances })).toEqual(['group.scaled', 'instance.dismissed']);
    expect(ranch.tell('DestroyMembers', { instances })).toEqual([]);
    expect(ranch.standing).toBe('web-2 is to be destroyed');
    ranch.settle();
    expect([ranch.names, ranch.group.size]).toEqual([['web-1', 'web-3'], 2]);
  });

  test('who commits a freed group again gets its members back, rolled if they differ', () => {
    ranch.tell('FreeGroup');
    ranch.act('Destroy', 'web-1');
    ranch.pass(60);
    expect(ranch.pretend(specOf('1'))).toMatchObject({
      create: 1,
      destroy: 0,
      replace: 0,
      explanation: 'Managing 3 instances',
    });
    expect(ranch.pretend(specOf('1', { logicalIds: ['a'] }))).toMatchObject({ code: 'conflict' });
    ranch.apply(specOf('2'));
    expect([ranch.names, ranch.standing]).toEqual([['web-4', 'web-5', 'web-6'], 'converged']);
  });

  test('can label an instance into a group, as current with `bootstrap`, and pretending takes none in', () => {
    ranch.launch('seed', { labels: { 'drover.group': 'web', 'drover.config': 'bootstrap' } });
    ranch.launch('stray', { labels: { 'drover.group': 'web' } });
    expect(ranch.pretend(specOf('1', { size: 5 }))).toMatchObject({ create: 0, replace: 1 });
    expect(ranch.names).toHaveLength(3);
    ranch.apply(specOf('1', { size: 5 }));
    expect(ranch.names).toEqual(['seed', 'web-1', 'web-2', 'web-3', 'web-4']);
  });

  test('who destroys a group has it until its last member is gone', () => {
    const host = hostOf('web-1');
    ranch.silence(host);
    ranch.tell('DestroyGroup');
    ranch.pass(60);
    expect([ranch.names, ranch.tell('ScaleGroup', { size: 1 })]).toMatchObject([['web-1'], { code: 'wrong-state' }]);
    ranch.must({ type: 'FenceHost', host });
    ranch.settle();
    expect(ranch.group).toBeUndefined();
  });
});

describe('hosts', () => {
  const drainOf = (name: string) => standingOf(ranch.cluster, ranch.host(name), ranch.host(name).drain!);

  test('members take different ones, even where instances are packed', () => {
    ranch.must({ type: 'Configure', settings: { placement: 'pack' } });
    ranch.apply(specOf('1', { size: 6 }));
    expect(ranch.members.map(({ run }) => run?.host).sort()).toEqual(['h1', 'h1', 'h2', 'h2', 'h3', 'h3']);
  });

  test('a failover goes to the host with the fewest of the group, however busy', () => {
    ranch.apply(specOf('1', { size: 2, template: { ha: true } }));
    for (const name of ['x', 'y', 'z']) ranch.launch(name, {}, 'h3');
    ranch.silence('h1');
    ranch.must({ type: 'FenceHost', host: 'h1' });
    expect([hostOf('web-1'), hostOf('web-2')]).toEqual(['h3', 'h2']);
  });

  test('a drain moves no more members at once than may be unavailable', () => {
    ranch.apply(specOf('1', { size: 9 }));
    ranch.migrationsFinish = false;
    ranch.must({ type: 'DrainHost', host: 'h1' });
    ranch.settle();
    expect([ranch.cluster.instances.count('migrating'), drainOf('h1').state]).toEqual([1, 'draining']);
    ranch.migrationsFinish = true;
    ranch.settle();
    expect([drainOf('h1').state, ranch.standing]).toEqual(['drained', 'converged']);
  });

  test('a drain with `stop` spares the members that the group cannot do without, and says so', () => {
    ranch = new Ranch(1);
    ranch.apply(specOf('1'));
    ranch.must({ type: 'DrainHost', host: 'h1', stop: true });
    ranch.pass(100);
    expect(ranch.cluster.instances.count('running')).toBe(2);
    expect(drainOf('h1')).toMatchObject({
      state: 'blocked',
      blocked: Array(2).fill({ reason: 'its group web has 1 out of service, and its maxUnavailable is 1' }),
    });
  });
});
