import { type ClusterEvent, Cluster, decide, isEventOf, record } from '..';
import type { Command } from '../commands/commands';
import { ableWorld, World } from '../world.testing';

function as(world: World, actor: string, command: Command) {
  const decision = decide(world.cluster, command, { ...world.context, actor });
  if (!decision.ok) throw new Error(decision.refusal.detail);
  world.append(record(world.cluster, decision.facts, { command: command.type, actor, now: world.now }));
}

const lastOf = ({ log }: World) => log.findLast((event) => isEventOf('instance', event))!.data;

function renewAnn(world: World): string {
  if (world.cluster.users.named('ann').length > 0) world.must({ type: 'DeleteUser', user: 'ann' });
  world.must({ type: 'CreateUser', request: { name: 'ann' } });
  return world.cluster.users.named('ann')[0].id;
}

/** Its cluster as 0.1.0 would have logged it. */
function asOfOld(world: World): World {
  const cluster = new Cluster();
  const ids = { projectId: undefined, userId: undefined, hostId: undefined };
  for (const event of world.log) cluster.apply({ ...event, data: { ...event.data, ...ids } } as ClusterEvent);
  return Object.assign(world, { cluster });
}

test.each([
  ['this release', (world: World) => world],
  ['0.1.0', asOfOld],
])("an instance or a group that %s made stays its user's, when a namesake follows that user", (_release, stored) => {
  const world = new World('h1');
  const first = renewAnn(world);
  as(world, 'ann', { type: 'CreateInstances', project: 'default', request: { name: 'own', driver: 'sim' } });
  const spec = { size: 1, template: { driver: 'sim' } };
  as(world, 'ann', { type: 'CommitGroup', project: 'default', group: 'web', spec } as Command);
  const second = renewAnn(world);
  const group = world.cluster.groups.named('web', 'default')[0].id;
  as(world, 'orchestrator', { type: 'StepGroup', group } as Command);
  as(world, 'ann', { type: 'CreateInstances', project: 'default', request: { name: 'new', driver: 'sim' } });
  stored(world);

  const owners = { projectId: world.cluster.projects.named('default')[0].id, hostId: world.host('h1').id };
  for (const [name, userId] of Object.entries({ own: first, 'web-1': first, new: second })) {
    world.place(name);
    expect(lastOf(world)).toMatchObject({ name, user: 'ann', userId, host: 'h1', ...owners });
  }
});

function withStoppedGuest() {
  const world = ableWorld('h1', 'h2');
  world.launch('db');
  world.act('Stop', 'db');
  world.report('db', 'exited');
  world.create('pinned', { host: 'h1' });
  return Object.assign(world, { former: world.host('h1') });
}

function expectNothingInherited(world: ReturnType<typeof withStoppedGuest>) {
  const removed = `h1[removed:${world.former.id}]`;
  world.act('Start', 'db');
  for (const name of ['db', 'pinned'])
    expect(world.place(name)).toMatchObject({ code: 'no-room', detail: expect.stringContaining(removed) });
}

test("a removed host's namesake gets neither the instances whose disks it had, nor those pinned to it", () => {
  const world = withStoppedGuest();
  world.must({ type: 'RemoveHost', host: 'h1', force: true });
  world.addHost('h1');
  expectNothingInherited(world);
  world.act('Destroy', 'db');
  expect([world.host('h1').purge.length, world.host('h2').purge.length]).toEqual([0, 1]);
});

test('the same holds once a new writer opens a log in which 0.1.0 removed the host', () => {
  const world = withStoppedGuest();
  const removal = { type: 'host.removed', stream: `host/${world.former.id}`, data: { name: 'h1' } } as const;
  record(world.cluster, [removal], { command: 'RemoveHost', actor: 'admin', now: world.now });
  world.addHost('h1');
  const open = () => world.must({ type: 'OpenLog', release: world.cluster.root.release });
  expect([open(), open()]).toEqual([['cluster.opened', 'instance.rehomed', 'instance.rehomed'], ['cluster.opened']]);
  expectNothingInherited(world);
});

test('a host that was removed by mistake has its disks back when it joins again from its own folder', () => {
  const world = withStoppedGuest();
  world.must({ type: 'RemoveHost', host: 'h1', force: true });
  world.addHost('h1');
  const secrets = { joinHash: 'join-secret-h1', tokenHash: 't', natsKey: 'k' };
  world.must({ type: 'JoinHost', host: world.host('h1').id, previousHost: world.former.id, ...secrets });
  world.act('Start', 'db');
  for (const name of ['db', 'pinned']) expect(world.place(name)).toEqual(['instance.placed']);
});

test("a network that a group's template names cannot be deleted, as its namesake would get the members", () => {
  const world = new World('h1');
  world.must({ type: 'CreateNetwork', request: { name: 'lan' } });
  const spec = { size: 0, template: { driver: 'sim', nics: [{ network: 'LAN' }] } };
  world.must({ type: 'CommitGroup', project: 'default', group: 'web', spec } as Command);
  const remove = () => world.send({ type: 'DeleteNetwork', network: 'lan' });
  expect(remove()).toMatchObject({ code: 'in-use', detail: expect.stringContaining('default/web') });
  world.must({ type: 'FreeGroup', project: 'default', group: 'web' });
  expect(remove()).toEqual(['network.deleted']);
});

describe('a template that is pinned to a host which was removed', () => {
  const template = { driver: 'sim', host: 'h1' };
  const groupOf = ({ cluster }: World) => cluster.groups.named('web', 'default')[0];
  const step = (world: World) => world.must({ type: 'StepGroup', group: groupOf(world).id });
  const pinsOf = ({ cluster }: World) => [...cluster.instances.values()].map(({ spec }) => spec.host);
  const commit = (world: World, size: object) =>
    world.must({ type: 'CommitGroup', project: 'default', group: 'web', spec: { ...size, template } } as Command);

  function replaceHost(world: World): string {
    const { id } = world.host('h1');
    world.must({ type: 'RemoveHost', host: 'h1', force: true });
    world.addHost('h1');
    return `h1[removed:${id}]`;
  }

  test('makes no member for its namesake until the spec is committed again', () => {
    const world = new World('h1');
    commit(world, { size: 1 });
    replaceHost(world);
    expect(step(world)).toEqual(['group.stalled']);
    expect(groupOf(world).obstacle).toContain('h1 was removed');
    commit(world, { size: 1 });
    step(world);
    expect([pinsOf(world), groupOf(world).obstacle]).toEqual([['h1'], null]);
    expect(commit(world, { size: 1 })).toEqual([]);
  });

  test("gives its namesake no logical id's successor", () => {
    const world = new World('h1');
    commit(world, { logicalIds: ['a'] });
    step(world);
    const removed = replaceHost(world);
    world.act('Destroy', 'web-a');
    expect(pinsOf(world)).toEqual([removed]);
  });

  test('gives its namesake no unit', () => {
    const world = new World('h1');
    const charm = { name: 'db', summary: '', description: '', series: [], subordinate: false, endpoints: [] };
    world.must({
      type: 'StoreCharm',
      project: 'default',
      content: { ...charm, options: {}, digest: 'd', sizeBytes: 1 },
    });
    world.must({ type: 'DeployService', project: 'default', request: { charm: 'db', template } } as Command);
    const removed = replaceHost(world);
    world.must({ type: 'AddUnits', project: 'default', service: 'db' });
    expect(pinsOf(world)).toEqual([removed, removed]);
  });
});
