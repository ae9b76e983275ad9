import { Cluster, type ClusterEvent, erasuresAfter, identityOf, type Origin, originOf, requestOf } from '../..';
import { upcast } from '../../cluster/upcast';
import { World } from '../../world.testing';

const blobs = { root: { digest: 'sha256:0', virtualMiB: 1 } };

function exported() {
  const world = new World();
  world.must({ type: 'CreateNetwork', request: { name: 'lan', bridge: 'br0', cidr: '10.1.0.0/24' } });
  world.create('db', { userData: 'wipe', nics: [{ network: 'lan', address: '10.1.0.9' }] });
  const original = world.instance('db');
  const importAs = (name: string, origin: Origin | undefined) => {
    world.must({
      type: 'ImportInstance',
      project: 'default',
      request: { ...requestOf(original), name },
      blobs,
      origin,
    });
    const { spec, secrets } = world.instance(name);
    return { ...identityOf(world.instance(name)), ...spec.nics[0], userData: secrets.userData };
  };
  return { world, importAs, origin: originOf(original), was: { ...identityOf(original), ...original.spec.nics[0] } };
}

test('an identity that follows from an id never changes', () => {
  expect(identityOf({ id: 'abc', identity: null })).toEqual({
    uuid: 'ba7816bf-8f01-4fea-8141-40de5dae2223',
    cloudInitId: 'abc',
  });
});

test('an import keeps the identity, the MACs, the addresses and the user data of an instance that is gone', () => {
  const { world, importAs, origin, was } = exported();
  world.act('Destroy', 'db');
  expect(importAs('back', origin)).toEqual({ ...was, userData: 'wipe' });
  expect(originOf(world.instance('back'))).toEqual(origin);
});

test('an import whose address is taken keeps its identity, and says what it could not keep', () => {
  const { world, importAs, origin, was } = exported();
  world.act('Destroy', 'db');
  world.create('other', { nics: [{ network: 'lan', address: '10.1.0.9' }] });
  expect(importAs('back', origin)).toMatchObject({ ...was, address: '10.1.0.1' });
  expect(world.instance('back').reason).toMatch(/^another instance has 10.1.0.9 now/);
});

test.each(['the original', 'an earlier import'])('beside %s, an import is a clone, with no user data', (rival) => {
  const { world, importAs, origin, was } = exported();
  if (rival !== 'the original') {
    world.act('Destroy', 'db');
    importAs('back', origin);
  }
  const clone = importAs('copy', origin);
  expect(clone.userData).toBeUndefined();
  for (const key of ['uuid', 'cloudInitId', 'mac', 'address'] as const) expect(clone[key]).not.toBe(was[key]);
});

test('an export of 0.1.0 has no identity, so its import has no user data, and keeps its MACs', () => {
  const { world, importAs, was } = exported();
  world.act('Destroy', 'db');
  expect(importAs('back', undefined)).toMatchObject({ mac: was.mac, address: was.address, userData: undefined });
  expect(world.instance('back').hardware).toEqual({ version: 1 });
});

test('what 0.1.0 imported is read without its user data, and what it created is read with it', () => {
  const { world, importAs, origin } = exported();
  world.act('Destroy', 'db');
  importAs('back', origin);
  const creations = world.log.filter(({ type }) => type === 'instance.created');
  const secrets = creations.map((event): ClusterEvent => upcast({ ...event, schema: 1 })).map((event) => event.private);
  expect(secrets).toEqual([{ userData: 'wipe' }, undefined]);
});

test('the user data that 0.1.0 stored with an import is erased, as nothing reads it', () => {
  const { world, importAs, origin } = exported();
  importAs('back', { ...origin, identity: { ...origin.identity, cloudInitId: 'lost' } });
  const cluster = new Cluster();
  const erasures = world.log
    .map((event) => upcast({ ...event, schema: 1 }))
    .flatMap((event) => {
      const change = cluster.apply(event);
      return change ? erasuresAfter(event, change) : [];
    });
  const { id, position } = world.instance('back');
  expect(erasures).toEqual([{ stream: expect.stringContaining(id), upTo: position, dueAt: 0, field: 'userData' }]);
});
