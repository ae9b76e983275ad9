import { type HostProfile, hostState, JOIN_TOKEN_LIFE_MS } from '../..';
import { PROFILE, World } from '../../world.testing';

const stateOf = (world: World) => hostState(world.host('h1'), world.cluster.root);

const describeAs = (world: World, profile: Partial<HostProfile>) =>
  world.must({ type: 'ReportHost', host: 'h1', profile: { ...PROFILE, ...profile }, runs: [], purged: [] });

test('a registered host is new, takes every role and owns its name', () => {
  const world = new World();
  world.must({ type: 'RegisterHost', name: 'h1', joinHash: 'a' });
  expect(world.host('h1')).toMatchObject({ liveness: 'new', roles: ['*'], cpuPool: null, labels: {} });
  expect(world.send({ type: 'RegisterHost', name: 'H1', joinHash: 'b' })).toMatchObject({ code: 'name-taken' });
});

test('only the newest join token works, once, and within a day', () => {
  const world = new World();
  const join = (joinHash: string) =>
    world.send({ type: 'JoinHost', host: world.host('h1').id, joinHash, tokenHash: 't', natsKey: 'U1' });
  const refused = { code: 'unauthenticated' };
  world.must({ type: 'RegisterHost', name: 'h1', joinHash: 'old' });
  world.must({ type: 'InviteHost', host: 'h1', joinHash: 'new' });
  expect([join('old'), join('new'), join('new')]).toMatchObject([refused, ['host.joined'], refused]);
  world.must({ type: 'InviteHost', host: 'h1', joinHash: 'late' });
  world.now += JOIN_TOKEN_LIFE_MS + 1;
  expect(join('late')).toMatchObject(refused);
  expect(world.host('h1').secrets.tokenHash).toBe('t');
});

test('a change touches only the fields that it gives', () => {
  const world = new World('h1');
  world.must({ type: 'ChangeHost', host: 'h1', changes: { cpuPool: 'zen', roles: ['db'] } });
  world.must({ type: 'ChangeHost', host: 'h1', changes: { cpuPool: null, roles: undefined } });
  expect(world.host('h1')).toMatchObject({ cpuPool: null, roles: ['db'] });
});

test('a host is logged when it describes itself anew, and not otherwise', () => {
  const world = new World('h1');
  expect([describeAs(world, {}), describeAs(world, { cores: 8 })]).toEqual([[], ['host.described']]);
});

test.each<[Partial<HostProfile>, string, string]>([
  [{ version: '0.3.9' }, 'up', 'up'],
  [{ version: '0.2.0-rc1' }, 'up', 'up'],
  [{ version: '0.1.0' }, 'version-mismatch', 'up'],
  [{ version: '0.4.0' }, 'version-mismatch', 'up'],
  [{ version: '1.3.0' }, 'version-mismatch', 'up'],
  [{ version: 'dev' }, 'version-mismatch', 'up'],
  [{ protocol: 2 }, 'version-mismatch', 'version-mismatch'],
])('in a 0.3 cluster a host with %j is %s, and %s if mismatches are allowed', (profile, strict, lenient) => {
  const world = new World();
  world.addHost('h1', profile);
  expect(stateOf(world)).toBe(strict);
  world.must({ type: 'Configure', settings: { allowMismatchedVersions: true } });
  expect(stateOf(world)).toBe(lenient);
});

test('a version mismatch clears by itself, and leaves a cordon in place', () => {
  const world = new World('h1');
  world.create('web');
  world.must({ type: 'CordonHost', host: 'h1' });
  describeAs(world, { version: '9.0.0' });
  expect(world.place('web')).toMatchObject({ detail: 'h1: not up (version-mismatch), cordoned' });
  describeAs(world, {});
  expect(world.place('web')).toMatchObject({ detail: 'h1: cordoned' });
  world.must({ type: 'UncordonHost', host: 'h1' });
  expect(world.place('web')).toEqual(['instance.placed']);
});

test('a host that has guests is joined again only from the folder that knows them', () => {
  const world = new World('h1');
  const join = (tokenHash: string, previousHash?: string) => {
    world.must({ type: 'InviteHost', host: 'h1', joinHash: 'j' });
    return world.send({
      type: 'JoinHost',
      host: world.host('h1').id,
      joinHash: 'j',
      tokenHash,
      natsKey: `U${tokenHash}`,
      previousHash,
    });
  };
  expect(join('one')).toEqual(['host.joined']);
  world.launch('web');
  expect(join('two')).toMatchObject({ code: 'in-use' });
  expect(join('two', 'one')).toEqual(['host.joined', 'cluster.keys-revoked']);
});
