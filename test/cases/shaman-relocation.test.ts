// Each case becomes a real cluster state, and its failed node is fenced. A resource's kind and flavor become its `role`,
// and a kind that is not sensitive to CPU features has `anyCpu`. drover has no master node, so `toMaster` has no match.
import { InvalidField, parseBody } from '#libs/contract/shapes';
import { forecast } from '#libs/domain';
import { World } from '#libs/domain/world.testing';
import { testCases } from './cases.testing';

const REASONS: Record<string, RegExp> = {
  'no-node-with-role': /does not take the role/,
  'no-node-in-pool': /is in the CPU pool/,
  'no-room': /too little memory/,
};

const ROOMY = 1 << 20;

function requestFor({ kinds }: any, { name, priority, flavor, memoryMiB = 256 }: any) {
  const kind = Object.entries<any>(kinds).find(([prefix]) => name.startsWith(prefix))?.[1];
  const role = kind?.hasFlavors ? flavor : (kind?.type ?? null);
  return { name, priority, memoryMiB, role, anyCpu: !kind?.cpuSensitive, ha: true, driver: 'sim' };
}

function worldOf(given: any) {
  const world = new World();
  const failed = { ...given.failedNode, roles: ['*'] };
  const listed = given.nodes.some(({ id }: any) => id === failed.id) ? given.nodes : [failed, ...given.nodes];
  for (const { id, roles, pool, freeMemoryMiB = ROOMY, running = {} } of listed) {
    world.addHost(id, { cores: 64, memoryMiB: freeMemoryMiB, features: ['shared-storage', 'fencing'] });
    for (const [role, count] of Object.entries<number>(running))
      for (let n = 1; n <= count; n++) world.launch(`${id}-${role}-${n}`, { role }, id);
    world.must({ type: 'ChangeHost', host: id, changes: { roles, cpuPool: pool } });
  }
  return world;
}

testCases('shaman-relocation.json', (given: any) => {
  const world = worldOf(given);
  const from = given.failedNode.id;
  const verdictOn = (resource: string) => given.expected.find((each: any) => each.resource === resource).broken;
  const admitted = new Set<string>();
  for (const resource of given.resources) {
    const request = requestFor(given, resource);
    if (['unknown-kind', 'no-flavor'].includes(verdictOn(resource.name))) {
      // A role that cannot be read is refused at creation, so no failover ever meets one.
      expect(() => parseBody('CreateInstanceRequest', request)).toThrow(/^role: /);
      continue;
    }
    world.launch(resource.name, parseBody('CreateInstanceRequest', request), from);
    admitted.add(resource.name);
  }
  if (given.poolsKnown === false) {
    // Pools are in the log with all else, and an unreadable one is refused. What the case forbids is ignoring them.
    expect(() => parseBody('ChangeHostRequest', { cpuPool: 'a bad line' })).toThrow(InvalidField);
  }
  const inPool = given.nodes.find(({ pool }: any) => pool === given.failedNode.pool)?.id;
  const expected = given.expected
    .filter(({ resource }: any) => admitted.has(resource))
    .map(({ resource, node, broken }: any) => {
      if (broken === 'pools-unknown') return [resource, inPool];
      return [resource, node ?? expect.stringMatching(REASONS[broken]!)];
    });

  const { moves } = forecast(world.cluster, [world.host(from)]);
  world.silence(from);
  const start = world.log.length;
  world.must({ type: 'FenceHost', host: from });
  const outcome = world.log.slice(start + 1).map(({ data }: any) => [data.name, data.host ?? data.reason]);
  expect(outcome).toEqual(expected);
  expect(outcome).toEqual(expect.arrayContaining(moves.map(({ instance, to }) => [instance.spec.name, to])));
});
