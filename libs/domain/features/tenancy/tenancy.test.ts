import { checkRole, type Command, isInForce, isOfProject, type Quota } from '../..';
import { ableWorld, World } from '../../world.testing';

let world: World;

beforeEach(() => {
  world = new World('h1', 'h2');
  world.must({ type: 'CreateProject', request: { name: 'shop' } });
});

const limit = (quota: Quota) => world.must({ type: 'ChangeProject', project: 'default', quota });

const tokenFor = (more: object = {}) =>
  world.send({ type: 'CreateToken', role: 'member', project: 'SHOP', secretHash: 'hash', ...more });

describe('a quota', () => {
  test.each([
    [{ instances: 2 }, {}],
    [{ cores: 5 }, { cores: 2 }],
    [{ memoryMiB: 600 }, {}],
    [{ diskMiB: 50 }, { diskMiB: 10, disks: [{ name: 'data', sizeMiB: 10 }] }],
  ])('of %j admits two, and a third once one is destroyed', (quota, request) => {
    limit(quota);
    const refused = { code: 'quota-exceeded' };
    expect(world.create('many', { ...request, count: 3 })).toMatchObject(refused);
    expect(['a', 'b', 'c'].map((name) => world.create(name, request))).toMatchObject([
      ['instance.created'],
      ['instance.created'],
      refused,
    ]);
    expect(world.create('c', request, 'shop')).toEqual(['instance.created']);
    world.place('a');
    world.act('Destroy', 'a');
    expect(world.create('c', request)).toMatchObject(refused);
    world.report('a', 'exited');
    expect(world.create('c', request)).toEqual(['instance.created']);
  });

  test('bounds a resize, and lets a project that is over it shrink', () => {
    world.create('web', { cores: 3 });
    world.act('Stop', 'web');
    limit({ cores: 1 });
    expect(world.act('Change', 'web', { changes: { cores: 4 } })).toEqual({
      code: 'quota-exceeded',
      detail: 'the project default may have 1 cores. It has 3, and this needs 1 more',
      reason: { code: 'over-quota', project: 'default', unit: 'cores', quota: 1, used: 3, more: 1 },
    });
    expect(world.act('Change', 'web', { changes: { cores: 2, memoryMiB: 512 } })).toEqual(['instance.changed']);
    expect(world.cluster.instances.usedBy('default')).toEqual({ instances: 1, cores: 2, memoryMiB: 512, diskMiB: 0 });
  });

  test('is changed limit by limit, and null lifts one', () => {
    limit({ cores: 1, instances: 2 });
    world.must({ type: 'ChangeProject', project: 'default', quota: { cores: null, diskMiB: 0 } });
    expect(world.cluster.projects.named('default')[0]!.quota).toEqual({ instances: 2, diskMiB: 0 });
  });

  const commit = (spec: object, cores = 1) =>
    world.send({
      type: 'CommitGroup',
      project: 'default',
      group: 'g',
      spec: { template: { driver: 'sim', cores }, ...spec },
    });
  const group = () => world.cluster.groups.named('g', 'default')[0]!;
  const step = () => world.must({ type: 'StepGroup', group: group().id });

  test('refuses a group that cannot fit, and stalls one whose room was taken', () => {
    limit({ instances: 3 });
    expect(commit({ size: 4 })).toMatchObject({ code: 'quota-exceeded' });
    commit({ size: 3 });
    expect(world.send({ type: 'ScaleGroup', project: 'default', group: 'g', size: 4 })).toMatchObject({
      code: 'quota-exceeded',
    });
    world.create('rival');
    expect([step(), step(), step()]).toEqual([
      ['group.grew', 'instance.created', 'instance.created'],
      ['group.stalled'],
      [],
    ]);
    world.act('Destroy', 'rival');
    expect(step()).toEqual(['group.grew', 'instance.created']);
  });

  test('refuses a rollback to a template that no longer fits', () => {
    commit({ size: 2 }, 2);
    commit({ size: 2 });
    const rollBack = () => world.send({ type: 'RollBackGroup', project: 'default', group: 'g', revision: 1 });
    limit({ cores: 3 });
    expect(rollBack()).toMatchObject({ code: 'quota-exceeded' });
    limit({ cores: 4 });
    expect(rollBack()).toEqual(['group.rolling-back']);
  });

  test('counts the disks that a logical id keeps, though its new template leaves them out', () => {
    const withDisk = (name: string) =>
      commit({ logicalIds: ['a'], template: { driver: 'sim', disks: [{ name, sizeMiB: 10 }] } });
    limit({ diskMiB: 19 });
    withDisk('old');
    step();
    world.place('g-a');
    world.report('g-a', 'running');
    expect(withDisk('new')).toMatchObject({ code: 'quota-exceeded' });
    limit({ diskMiB: 20 });
    expect(withDisk('new')).toEqual(['group.committed']);
  });

  test('leaves a member with a logical id at its old size, if the new one no longer fits', () => {
    limit({ cores: 2 });
    commit({ logicalIds: ['a'] });
    step();
    commit({ logicalIds: ['a'] }, 2);
    world.create('rival');
    expect(step()).toEqual([]);
    world.act('Destroy', 'g-a');
    expect(world.instance('g-a').spec.cores).toBe(1);
    world.act('Destroy', 'rival');
    step();
    expect(world.instance('g-a').spec.cores).toBe(2);
  });
});

test('a reserved host takes the instances of its projects alone', () => {
  world.must({ type: 'ChangeHost', host: 'h1', changes: { projects: ['SHOP'] } });
  world.create('web');
  world.create('web', {}, 'shop');
  const [own] = world.cluster.instances.named('web', 'shop');
  expect(world.place('web')).toMatchObject({ code: 'no-room', detail: 'h1: reserved for other projects' });
  expect(world.send({ type: 'PlaceInstance', instance: own!.id, host: 'h1' })).toEqual(['instance.placed']);
});

test("a reserved host does no work on another project's disks, unless they are there already", () => {
  world = ableWorld('h1', 'h2');
  world.must({ type: 'CreateProject', request: { name: 'shop' } });
  world.launch('earlier');
  world.must({ type: 'ChangeHost', host: 'h1', changes: { projects: ['shop'] } });
  const requests = { free: {}, shared: { storage: 'shared' }, pinned: { host: 'h1' } } as const;
  for (const [name, request] of Object.entries(requests)) {
    world.create(name, request);
    world.act('Stop', name);
  }
  const workers = ['earlier', ...Object.keys(requests)].map((instance) => {
    world.send({ type: 'TakeSnapshot', project: 'default', instance, snapshot: 'one' });
    return world.instance(instance).job?.host;
  });
  expect(workers).toEqual(['h1', 'h2', 'h2', undefined]);
});

test("a flavor's tags cannot pass a group's members off as made for units", () => {
  const flavor = { plugin: 'vanilla', properties: { tags: { 'drover.service': 'db' } } } as const;
  const spec = { size: 1, template: { driver: 'sim' }, flavor };
  expect(world.send({ type: 'CommitGroup', project: 'shop', group: 'g', spec })).toMatchObject({
    code: 'invalid',
    field: 'flavor',
  });
});

test('a token needs a project for its role, and lasts until it expires or its user is disabled', () => {
  world.must({ type: 'CreateUser', request: { name: 'ci' } });
  expect([{ project: null }, { expiresAt: world.now }, { user: 'nobody' }].map(tokenFor)).toMatchObject([
    { code: 'invalid', field: 'project' },
    { code: 'invalid', field: 'expiresAt' },
    { code: 'not-found', field: 'user' },
  ]);
  tokenFor({ user: 'ci', expiresAt: world.now + 10 });
  const [token] = world.cluster.tokens.values();
  const works = (inMs: number) => isInForce(world.cluster, token!, world.now + inMs);
  expect([token!.project, works(9), works(10)]).toEqual(['shop', true, false]);
  world.must({ type: 'ChangeUser', user: 'ci', changes: { disabled: true } });
  expect(works(0)).toBe(false);
  expect(world.must({ type: 'DeleteUser', user: 'ci' })).toEqual(['token.revoked', 'user.deleted']);
});

test('no user can pass for a service, and admin and default stay', () => {
  const commands: Command[] = [
    { type: 'CreateUser', request: { name: 'Scheduler' } },
    { type: 'DeleteUser', user: 'admin' },
    { type: 'ChangeUser', user: 'admin', changes: { disabled: true } },
    { type: 'DeleteProject', project: 'default' },
  ];
  expect(commands.map((command) => world.send(command))).toMatchObject(
    ['name-taken', 'conflict', 'conflict', 'conflict'].map((code) => ({ code })),
  );
});

test('a project is deleted only when it is empty, and leaves nothing to the next of its name', () => {
  tokenFor();
  world.must({ type: 'ChangeHost', host: 'h1', changes: { projects: ['shop'] } });
  world.must({ type: 'CreateNetwork', request: { name: 'lan', projects: ['shop', 'default'] } });
  world.create('web', {}, 'shop');
  const remove = () => world.send({ type: 'DeleteProject', project: 'shop' });
  expect(remove()).toEqual({ code: 'in-use', detail: 'shop still has instances: web' });
  world.must({ type: 'DestroyInstance', project: 'shop', instance: 'web' });
  expect(remove()).toEqual(['token.revoked', 'network.changed', 'host.changed', 'project.deleted']);
  expect([world.host('h1').projects, world.cluster.networks.named('lan')[0]!.projects]).toEqual([[], ['default']]);
  expect(world.create('late', {}, 'shop')).toMatchObject({ code: 'not-found' });
  expect(world.log.filter((event) => isOfProject(event, 'shop')).map(({ type }) => type)).toEqual([
    'project.created',
    'instance.created',
    'instance.destroyed',
    'project.deleted',
  ]);
});

test('a member gets no low port, and no bridge that does not name its project', () => {
  world.must({ type: 'CreateNetwork', request: { name: 'wire', bridge: 'br0' } });
  world.must({ type: 'CreateNetwork', request: { name: 'given', bridge: 'br1', projects: ['shop'] } });
  const asks = (template: object) => {
    const commands: Command[] = [
      { type: 'CreateInstances', project: 'shop', request: { name: 'web', ...template } },
      { type: 'CommitGroup', project: 'shop', group: 'g', spec: { template } },
      { type: 'DeployService', project: 'shop', request: { charm: 'c', template } },
    ];
    return [...new Set(commands.map((command) => checkRole(world.cluster, 'member', command)?.refusal.code))];
  };
  expect([80, 1024].map((hostPort) => asks({ forwards: [{ guestPort: 80, hostPort }] }))).toEqual([
    ['forbidden'],
    [undefined],
  ]);
  expect(['wire', 'given'].map((network) => asks({ nics: [{ network }] }))).toEqual([['not-found'], [undefined]]);
});

test("another project's image can be booted only while it is shared", () => {
  const content = { digest: 'sha256:a', sizeBytes: 1, virtualMiB: 1, format: 'raw' } as const;
  world.must({ type: 'StoreImage', project: 'default', name: 'base', content, replace: false });
  expect(world.create('web', { image: 'base' }, 'shop')).toMatchObject({ code: 'not-found' });
  world.must({ type: 'ChangeImage', project: 'default', image: 'base', shared: true });
  expect(world.create('web', { image: 'base' }, 'shop')).toEqual(['instance.created']);
  expect(world.send({ type: 'DeleteImage', project: 'shop', image: 'base' })).toMatchObject({ code: 'not-found' });
  expect(
    checkRole(world.cluster, 'member', { type: 'DeleteImage', project: 'default', image: 'base' })?.refusal.code,
  ).toBe('forbidden');
});
