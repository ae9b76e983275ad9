import { type HookContext, KINDS, publicData, unitReasonOf } from '#libs/domain';
import { Replica } from '#libs/domain/world.testing';
import { charmOf, Stable } from './services.testing';

const options = { title: { type: 'string', default: 'Hello', description: '' } } as const;
const BLOG = charmOf('blog', ['requirer db store'], { options });
const DB = charmOf('db', ['provider server store', 'peer ring ring']);
const LOGGER = charmOf('logger', ['requirer host juju-info container'], { subordinate: true });

let stable: Stable;
beforeEach(() => void (stable = new Stable()));

afterEach(() => {
  const entities = (cluster: Stable['cluster']) => KINDS.map((kind) => [...cluster.all(kind).values()]);
  expect(entities(new Replica(stable).cluster)).toEqual(entities(stable.cluster));
});

const setting = ({ relationId }: HookContext, key: string, value: string) => ({
  effects: { settings: [{ relation: relationId!, key, value }] },
});
const failing = (name: string) =>
  (stable.script = ({ hook }) => (hook === name ? { error: 'it exited 1' } : undefined));
const reasonOf = (name: string) => unitReasonOf(stable.cluster, stable.unit(name));
const upgrade = (force = false) => {
  stable.must({ type: 'StoreCharm', project: 'default', content: { ...BLOG, digest: `${stable.cluster.position}` } });
  return stable.ask('UpgradeService', { service: 'blog', force });
};

function related() {
  stable.deploy(BLOG);
  stable.deploy(DB);
  stable.relate('blog', 'db');
  stable.ran.length = 0;
}

test('a unit is told of its whole life in order, and leaves nothing behind', () => {
  stable.deploy(BLOG);
  stable.deploy(DB, { units: 2 });
  stable.relate('blog', 'db');
  stable.ask('ChangeService', { service: 'blog', changes: { config: { title: 'New' } } });
  upgrade();
  stable.askUnit('RemoveUnit', 'db/0');
  for (const service of ['blog', 'db']) stable.ask('RemoveService', { service });
  expect(stable.hooksOf('blog/0')).toEqual([
    ...['install', 'config-changed', 'start'],
    ...['db-joined db/0', 'db-changed db/0', 'db-joined db/1', 'db-changed db/1'],
    ...['config-changed', 'upgrade-charm', 'config-changed'],
    ...['db-departed db/0', 'db-departed db/1', 'db-broken', 'stop'],
  ]);
  const { services, units, relations, instances } = stable.cluster;
  expect([services, units, relations, instances].map(({ size }) => size)).toEqual([0, 0, 0, 0]);
});

test('what a hook sets wakes the other side only if it exits 0 and changes something, and is never public', () => {
  related();
  const [{ serial: relation }] = stable.cluster.relations.of(stable.unit('blog/0').service);
  const sets = (value: string, error: string | null) => {
    stable.script = ({ hook }) =>
      hook === 'config-changed' ? { error, effects: { settings: [{ relation, key: '__proto__', value }] } } : undefined;
    stable.ask('ChangeService', { service: 'blog', changes: { config: { title: `hush ${stable.cluster.position}` } } });
    return stable.ran
      .splice(0)
      .flatMap(({ unit, relations }) =>
        unit === 'db/0' ? JSON.stringify(relations.find(({ id }) => id === relation)!.settings['blog/0']) : [],
      );
  };
  expect(sets('hush', null)).toEqual(['{"private-address":"blog-0","__proto__":"hush"}']);
  expect(sets('hush', null)).toEqual([]);
  expect(sets('', null)).toEqual(['{"private-address":"blog-0"}']);
  expect(sets('hush', 'it exited 1')).toEqual([]);
  expect(JSON.stringify(stable.log.map(publicData))).not.toContain('hush');
});

test("a departed unit's settings stay readable, though it is no member", () => {
  stable.script = (context) => (context.hook === 'server-relation-joined' ? setting(context, 'user', 'u') : undefined);
  related();
  stable.askUnit('RemoveUnit', 'db/0', { force: true });
  expect(stable.ran).toMatchObject([
    { hook: 'db-relation-departed', relations: [{ members: [], settings: { 'db/0': { user: 'u' } } }] },
  ]);
});

test.each([
  ['x', 65_536],
  ['界', 22_000],
])('settings past the limit fail the hook: %s, %i times', (letter, times) => {
  stable.script = (context) =>
    context.hook === 'db-relation-joined' ? setting(context, 'k', letter.repeat(times)) : undefined;
  related();
  expect(reasonOf('blog/0')).toMatch(/would be over 64 KiB/);
});

test('the middle of a chain and one end are removed together', () => {
  for (const name of ['a', 'b', 'c'])
    stable.deploy(charmOf(name, [name === 'b' ? 'provider link x' : 'requirer link x']), { units: 2 });
  for (const end of ['a', 'c']) stable.relate(end, 'b');
  for (const service of ['b', 'c']) stable.must({ type: 'RemoveService', project: 'default', service });
  stable.settle();
  const ids = [...new Set(stable.ran.flatMap(({ relationId }) => relationId ?? []))].sort((x, y) => x - y);
  const parties = [
    ['a', 'b', 0],
    ['b', 'a', 0],
    ['b', 'c', 1],
    ['c', 'b', 1],
  ] as const;
  for (const [own, other, index] of parties) {
    for (const unit of [`${own}/0`, `${own}/1`]) {
      const hooks = stable.ran.filter((each) => each.unit === unit && each.relationId === ids[index]);
      expect(hooks.map(({ hook, remoteUnit }) => `${hook.slice(14)} ${remoteUnit}`)).toEqual([
        ...[0, 1].flatMap((n) => [`joined ${other}/${n}`, `changed ${other}/${n}`]),
        ...[`departed ${other}/0`, `departed ${other}/1`, 'broken null'],
      ]);
    }
  }
  expect(['a/0', 'b/0', 'b/1', 'c/0', 'c/1'].map((unit) => stable.hooksOf(unit).at(-1))).toEqual([
    'link-broken',
    ...Array(4).fill('stop'),
  ]);
  expect([stable.unitNames, reasonOf('a/0'), reasonOf('a/1')]).toEqual([['a/0', 'a/1'], null, null]);
});

describe('a failed hook', () => {
  test('holds the unit until it is retried or skipped', () => {
    failing('config-changed');
    stable.deploy(BLOG);
    expect(reasonOf('blog/0')).toBe('hook failed: "config-changed": it exited 1');
    expect(stable.askUnit('ResolveUnit', 'blog/0', { relation: 'db' })).toMatchObject({ field: 'relation' });
    stable.askUnit('ResolveUnit', 'blog/0', { retry: true });
    stable.askUnit('ResolveUnit', 'blog/0');
    expect(stable.hooksOf('blog/0')).toEqual(['install', 'config-changed', 'config-changed', 'start']);
    expect(stable.askUnit('ResolveUnit', 'blog/0')).toMatchObject({ detail: 'blog/0 is not in error' });
  });

  test('of a relation is resolved by its name, and a skipped `broken` leaves it', () => {
    related();
    failing('db-relation-broken');
    stable.ask('RemoveRelation', { relation: stable.cluster.relations.of(stable.unit('blog/0').service)[0]!.id });
    expect(stable.relate('blog', 'db')).toMatchObject({ detail: expect.stringMatching(/still being removed/) });
    stable.askUnit('ResolveUnit', 'blog/0', { relation: 'db' });
    expect(stable.relate('blog', 'db')).toEqual(['relation.created']);
  });

  test('keeps its charm unless the upgrade is forced, and is then retried with the new one', () => {
    failing('start');
    stable.deploy(BLOG);
    const { charm } = stable.unit('blog/0');
    upgrade();
    expect(stable.unit('blog/0').charm).toBe(charm);
    upgrade(true);
    expect(stable.unit('blog/0').charm).not.toBe(charm);
    failing('none');
    stable.askUnit('ResolveUnit', 'blog/0', { retry: true });
    expect(stable.hooksOf('blog/0').slice(2)).toEqual(['start', 'start', 'config-changed']);
  });

  test('blocks a removal, until that is forced', () => {
    failing('stop');
    stable.deploy(BLOG);
    stable.ask('RemoveService', { service: 'blog' });
    expect(stable.unitNames).toEqual(['blog/0']);
    stable.ask('RemoveService', { service: 'blog', force: true });
    expect([stable.cluster.services.size, stable.cluster.instances.size]).toEqual([0, 0]);
  });
});

test('a subordinate runs beside each principal, sees only that, and goes before it', () => {
  stable.deploy(BLOG, { units: 2 });
  stable.deploy(LOGGER);
  stable.relate('logger', 'blog');
  expect([stable.unit('logger/1').container, stable.unit('logger/1').instance]).toEqual([
    'blog/1',
    stable.unit('blog/1').instance,
  ]);
  expect(stable.ask('AddUnits', { service: 'logger' })).toMatchObject({
    detail: expect.stringMatching(/is subordinate/),
  });
  expect(stable.askUnit('RemoveUnit', 'logger/1')).toMatchObject({ detail: expect.stringMatching(/is subordinate/) });
  stable.askUnit('RemoveUnit', 'blog/1');
  expect(stable.ran.flatMap(({ unit, hook }) => (hook === 'stop' ? unit : []))).toEqual(['logger/1', 'blog/1']);
  expect(stable.hooksOf('logger/1').slice(3)).toEqual([
    'host-joined blog/1',
    'host-changed blog/1',
    'host-departed blog/1',
    'host-broken',
    'stop',
  ]);
  stable.ask('RemoveRelation', { relation: [...stable.cluster.relations.values()][0]!.id });
  expect([stable.unitNames, stable.cluster.instances.size]).toEqual([['blog/0'], 1]);
  stable.relate('logger', 'blog');
  expect(stable.unitNames).toEqual(['blog/0', 'logger/2']);
});

test('a new address reaches the unit and those related to it', () => {
  related();
  stable.addresses.set('db-0', '10.0.0.9');
  stable.settle();
  expect(stable.ran.find(({ unit }) => unit === 'blog/0')?.relations[0]?.settings['db/0']).toEqual({
    'private-address': '10.0.0.9',
  });
  expect([stable.hooksOf('db/0'), stable.hooksOf('blog/0')]).toEqual([['config-changed'], ['db-changed db/0']]);
});

test('a debugging session holds its hooks, admits one user, and ends when its client is quiet', () => {
  stable.deploy(BLOG);
  expect(stable.askUnit('DebugUnit', 'blog/0', { hooks: ['*', 'stop'] })).toMatchObject({ field: 'hooks' });
  stable.askUnit('DebugUnit', 'blog/0', { hooks: ['config-changed'] });
  expect(stable.askUnit('DebugUnit', 'blog/0')).toMatchObject({ detail: 'admin is already debugging blog/0' });
  stable.ask('ChangeService', { service: 'blog', changes: { config: { title: 'New' } } });
  stable.pass(20);
  stable.askUnit('DebugUnit', 'blog/0', { session: stable.unit('blog/0').debug!.session });
  stable.pass(20);
  expect(reasonOf('blog/0')).toBe('holding config-changed for admin');
  stable.pass(10);
  expect([stable.unit('blog/0').debug, reasonOf('blog/0')]).toEqual([null, null]);
});

test('a unit that waits for its turn in a guest says whose hook is in the way', () => {
  stable.deploy(BLOG);
  stable.askUnit('DebugUnit', 'blog/0');
  stable.ask('ChangeService', { service: 'blog', changes: { config: { title: 'New' } } });
  stable.deploy(DB, { to: 'blog-0' });
  expect(reasonOf('db/0')).toBe('waiting to run install, after config-changed of blog/0 in the same guest');
});

test('a unit that is assigned elsewhere leaves its relations, and joins them anew', () => {
  related();
  stable.launch('spare');
  stable.must({ type: 'UnassignUnit', project: 'default', service: 'db', unit: '0' });
  stable.askUnit('AssignUnit', 'db/0', { instance: 'spare' });
  expect(stable.hooksOf('blog/0')).toEqual(['db-departed db/0', 'db-joined db/0', 'db-changed db/0']);
  expect(stable.hooksOf('db/0').slice(3, 7)).toEqual(['stop', 'install', 'config-changed', 'start']);
});

test('a unit whose instance is destroyed departs, and says that it needs another', () => {
  related();
  stable.act('Destroy', 'db-0');
  stable.settle();
  expect([stable.hooksOf('blog/0'), reasonOf('db/0')]).toEqual([
    ['db-departed db/0'],
    'its instance was destroyed; assign it an instance',
  ]);
  stable.askUnit('AssignUnit', 'db/0');
  expect(reasonOf('db/0')).toBeNull();
});
