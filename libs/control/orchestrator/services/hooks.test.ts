import { type HookContext, KINDS, publicData, reasonFields, unitReasonOf } from '#libs/domain';
import { Replica } from '#libs/domain/world.testing';
import { charmOf, ServiceHarness } from './services.testing';

const options = { title: { type: 'string', default: 'Hello', description: '' } } as const;
const BLOG = charmOf('blog', ['requirer db store'], { options });
const DB = charmOf('db', ['provider server store', 'peer ring ring']);
const LOGGER = charmOf('logger', ['requirer host juju-info container'], { subordinate: true });

let harness: ServiceHarness;
beforeEach(() => void (harness = new ServiceHarness()));

afterEach(() => {
  const entities = (cluster: ServiceHarness['cluster']) => KINDS.map((kind) => [...cluster.all(kind).values()]);
  expect(entities(new Replica(harness).cluster)).toEqual(entities(harness.cluster));
});

const setting = ({ relationId }: HookContext, key: string, value: string) => ({
  effects: { settings: [{ relation: relationId!, key, value }] },
});
const failing = (name: string) =>
  (harness.script = ({ hook }) => (hook === name ? { error: 'it exited 1' } : undefined));
const reasonOf = (name: string) => reasonFields(unitReasonOf(harness.cluster, harness.unit(name))).reason;
const upgrade = (force = false) => {
  harness.must({ type: 'StoreCharm', project: 'default', content: { ...BLOG, digest: `${harness.cluster.position}` } });
  return harness.ask('UpgradeService', { service: 'blog', force });
};

function related() {
  harness.deploy(BLOG);
  harness.deploy(DB);
  harness.relate('blog', 'db');
  harness.ran.length = 0;
}

test('a unit is told of its whole life in order, and leaves nothing behind', () => {
  harness.deploy(BLOG);
  harness.deploy(DB, { units: 2 });
  harness.relate('blog', 'db');
  harness.ask('ChangeService', { service: 'blog', changes: { config: { title: 'New' } } });
  upgrade();
  harness.askUnit('RemoveUnit', 'db/0');
  for (const service of ['blog', 'db']) harness.ask('RemoveService', { service });
  expect(harness.hooksOf('blog/0')).toEqual([
    ...['install', 'config-changed', 'start'],
    ...['db-joined db/0', 'db-changed db/0', 'db-joined db/1', 'db-changed db/1'],
    ...['config-changed', 'upgrade-charm', 'config-changed'],
    ...['db-departed db/0', 'db-departed db/1', 'db-broken', 'stop'],
  ]);
  const { services, units, relations, instances } = harness.cluster;
  expect([services, units, relations, instances].map(({ size }) => size)).toEqual([0, 0, 0, 0]);
});

test('what a hook sets wakes the other side only if it exits 0 and changes something, and is never public', () => {
  related();
  const [{ serial: relation }] = harness.cluster.relations.of(harness.unit('blog/0').service);
  const sets = (value: string, error: string | null) => {
    harness.script = ({ hook }) =>
      hook === 'config-changed' ? { error, effects: { settings: [{ relation, key: '__proto__', value }] } } : undefined;
    harness.ask('ChangeService', {
      service: 'blog',
      changes: { config: { title: `hush ${harness.cluster.position}` } },
    });
    return harness.ran
      .splice(0)
      .flatMap(({ unit, relations }) =>
        unit === 'db/0' ? JSON.stringify(relations.find(({ id }) => id === relation)!.settings['blog/0']) : [],
      );
  };
  expect(sets('hush', null)).toEqual(['{"private-address":"blog-0","__proto__":"hush"}']);
  expect(sets('hush', null)).toEqual([]);
  expect(sets('', null)).toEqual(['{"private-address":"blog-0"}']);
  expect(sets('hush', 'it exited 1')).toEqual([]);
  expect(JSON.stringify(harness.log.map(publicData))).not.toContain('hush');
});

test("a departed unit's settings stay readable, though it is no member", () => {
  harness.script = (context) => (context.hook === 'server-relation-joined' ? setting(context, 'user', 'u') : undefined);
  related();
  harness.askUnit('RemoveUnit', 'db/0', { force: true });
  expect(harness.ran).toMatchObject([
    { hook: 'db-relation-departed', relations: [{ members: [], settings: { 'db/0': { user: 'u' } } }] },
  ]);
});

test.each([
  ['x', 65_536],
  ['界', 22_000],
])('settings past the limit fail the hook: %s, %i times', (letter, times) => {
  harness.script = (context) =>
    context.hook === 'db-relation-joined' ? setting(context, 'k', letter.repeat(times)) : undefined;
  related();
  expect(reasonOf('blog/0')).toMatch(/would be over 64 KiB/);
});

test('the middle of a chain and one end are removed together', () => {
  for (const name of ['a', 'b', 'c'])
    harness.deploy(charmOf(name, [name === 'b' ? 'provider link x' : 'requirer link x']), { units: 2 });
  for (const end of ['a', 'c']) harness.relate(end, 'b');
  for (const service of ['b', 'c']) harness.must({ type: 'RemoveService', project: 'default', service });
  harness.settle();
  const ids = [...new Set(harness.ran.flatMap(({ relationId }) => relationId ?? []))].sort((x, y) => x - y);
  const parties = [
    ['a', 'b', 0],
    ['b', 'a', 0],
    ['b', 'c', 1],
    ['c', 'b', 1],
  ] as const;
  for (const [own, other, index] of parties) {
    for (const unit of [`${own}/0`, `${own}/1`]) {
      const hooks = harness.ran.filter((each) => each.unit === unit && each.relationId === ids[index]);
      expect(hooks.map(({ hook, remoteUnit }) => `${hook.slice(14)} ${remoteUnit}`)).toEqual([
        ...[0, 1].flatMap((n) => [`joined ${other}/${n}`, `changed ${other}/${n}`]),
        ...[`departed ${other}/0`, `departed ${other}/1`, 'broken null'],
      ]);
    }
  }
  expect(['a/0', 'b/0', 'b/1', 'c/0', 'c/1'].map((unit) => harness.hooksOf(unit).at(-1))).toEqual([
    'link-broken',
    ...Array(4).fill('stop'),
  ]);
  expect([harness.unitNames, reasonOf('a/0'), reasonOf('a/1')]).toEqual([['a/0', 'a/1'], null, null]);
});

describe('a failed hook', () => {
  test('holds the unit until it is retried or skipped', () => {
    failing('config-changed');
    harness.deploy(BLOG);
    expect(reasonOf('blog/0')).toBe('hook failed: "config-changed": it exited 1');
    expect(harness.askUnit('ResolveUnit', 'blog/0', { relation: 'db' })).toMatchObject({ field: 'relation' });
    harness.askUnit('ResolveUnit', 'blog/0', { retry: true });
    harness.askUnit('ResolveUnit', 'blog/0');
    expect(harness.hooksOf('blog/0')).toEqual(['install', 'config-changed', 'config-changed', 'start']);
    expect(harness.askUnit('ResolveUnit', 'blog/0')).toMatchObject({ detail: 'blog/0 is not in error' });
  });

  test('of a relation is resolved by its name, and a skipped `broken` leaves it', () => {
    related();
    failing('db-relation-broken');
    harness.ask('RemoveRelation', { relation: harness.cluster.relations.of(harness.unit('blog/0').service)[0]!.id });
    expect(harness.relate('blog', 'db')).toMatchObject({ detail: expect.stringMatching(/still being removed/) });
    harness.askUnit('ResolveUnit', 'blog/0', { relation: 'db' });
    expect(harness.relate('blog', 'db')).toEqual(['relation.created']);
  });

  test('keeps its charm unless the upgrade is forced, and is then retried with the new one', () => {
    failing('start');
    harness.deploy(BLOG);
    const { charm } = harness.unit('blog/0');
    upgrade();
    expect(harness.unit('blog/0').charm).toBe(charm);
    upgrade(true);
    expect(harness.unit('blog/0').charm).not.toBe(charm);
    failing('none');
    harness.askUnit('ResolveUnit', 'blog/0', { retry: true });
    expect(harness.hooksOf('blog/0').slice(2)).toEqual(['start', 'start', 'config-changed']);
  });

  test('blocks a removal, until that is forced', () => {
    failing('stop');
    harness.deploy(BLOG);
    harness.ask('RemoveService', { service: 'blog' });
    expect(harness.unitNames).toEqual(['blog/0']);
    harness.ask('RemoveService', { service: 'blog', force: true });
    expect([harness.cluster.services.size, harness.cluster.instances.size]).toEqual([0, 0]);
  });
});

test('a subordinate runs beside each principal, sees only that, and goes before it', () => {
  harness.deploy(BLOG, { units: 2 });
  harness.deploy(LOGGER);
  harness.relate('logger', 'blog');
  expect([harness.unit('logger/1').container, harness.unit('logger/1').instance]).toEqual([
    'blog/1',
    harness.unit('blog/1').instance,
  ]);
  expect(harness.ask('AddUnits', { service: 'logger' })).toMatchObject({
    detail: expect.stringMatching(/is subordinate/),
  });
  expect(harness.askUnit('RemoveUnit', 'logger/1')).toMatchObject({ detail: expect.stringMatching(/is subordinate/) });
  harness.askUnit('RemoveUnit', 'blog/1');
  expect(harness.ran.flatMap(({ unit, hook }) => (hook === 'stop' ? unit : []))).toEqual(['logger/1', 'blog/1']);
  expect(harness.hooksOf('logger/1').slice(3)).toEqual([
    'host-joined blog/1',
    'host-changed blog/1',
    'host-departed blog/1',
    'host-broken',
    'stop',
  ]);
  harness.ask('RemoveRelation', { relation: [...harness.cluster.relations.values()][0]!.id });
  expect([harness.unitNames, harness.cluster.instances.size]).toEqual([['blog/0'], 1]);
  harness.relate('logger', 'blog');
  expect(harness.unitNames).toEqual(['blog/0', 'logger/2']);
});

test('a new address reaches the unit and those related to it', () => {
  related();
  harness.addresses.set('db-0', '10.0.0.9');
  harness.settle();
  expect(harness.ran.find(({ unit }) => unit === 'blog/0')?.relations[0]?.settings['db/0']).toEqual({
    'private-address': '10.0.0.9',
  });
  expect([harness.hooksOf('db/0'), harness.hooksOf('blog/0')]).toEqual([['config-changed'], ['db-changed db/0']]);
});

test('a debugging session holds its hooks, admits one user, and ends when its client is quiet', () => {
  harness.deploy(BLOG);
  expect(harness.askUnit('DebugUnit', 'blog/0', { hooks: ['*', 'stop'] })).toMatchObject({ field: 'hooks' });
  harness.askUnit('DebugUnit', 'blog/0', { hooks: ['config-changed'] });
  expect(harness.askUnit('DebugUnit', 'blog/0')).toMatchObject({ detail: 'admin is already debugging blog/0' });
  harness.ask('ChangeService', { service: 'blog', changes: { config: { title: 'New' } } });
  harness.pass(20);
  harness.askUnit('DebugUnit', 'blog/0', { session: harness.unit('blog/0').debug!.session });
  harness.pass(20);
  expect(reasonOf('blog/0')).toBe('holding config-changed for admin');
  harness.pass(10);
  expect([harness.unit('blog/0').debug, reasonOf('blog/0')]).toEqual([null, null]);
});

test('a unit that waits for its turn in a guest says whose hook is in the way', () => {
  harness.deploy(BLOG);
  harness.askUnit('DebugUnit', 'blog/0');
  harness.ask('ChangeService', { service: 'blog', changes: { config: { title: 'New' } } });
  harness.deploy(DB, { to: 'blog-0' });
  expect(reasonOf('db/0')).toBe('waiting to run install, after config-changed of blog/0 in the same guest');
});

test('a unit that is assigned elsewhere leaves its relations, and joins them anew', () => {
  related();
  harness.launch('spare');
  harness.must({ type: 'UnassignUnit', project: 'default', service: 'db', unit: '0' });
  harness.askUnit('AssignUnit', 'db/0', { instance: 'spare' });
  expect(harness.hooksOf('blog/0')).toEqual(['db-departed db/0', 'db-joined db/0', 'db-changed db/0']);
  expect(harness.hooksOf('db/0').slice(3, 7)).toEqual(['stop', 'install', 'config-changed', 'start']);
});

test('a unit whose instance is destroyed departs, and says that it needs another', () => {
  related();
  harness.act('Destroy', 'db-0');
  harness.settle();
  expect([harness.hooksOf('blog/0'), reasonOf('db/0')]).toEqual([
    ['db-departed db/0'],
    'its instance was destroyed; assign it an instance',
  ]);
  harness.askUnit('AssignUnit', 'db/0');
  expect(reasonOf('db/0')).toBeNull();
});
