import { currentOf, isHealthy, publicData, rosterOf } from '#libs/domain';
import { Ranch, specOf } from './groups.testing';

let ranch: Ranch;
beforeEach(() => void (ranch = new Ranch()));

const versions = () => ranch.members.map(({ spec }) => spec.labels.v).sort();

/** The fewest healthy members, and the most instances, at any step from now on. */
function watchExtremes() {
  const seen = { fewestHealthy: Infinity, most: 0 };
  ranch.onStep = () => {
    const healthy = rosterOf(ranch.cluster, ranch.group).staying.filter(isHealthy).length;
    seen.fewestHealthy = Math.min(seen.fewestHealthy, healthy);
    seen.most = Math.max(seen.most, ranch.members.length);
  };
  return seen;
}

test.each([
  [{}, 5, 6],
  [{ maxUnavailable: 3 }, 3, 6],
  [{ maxSurge: 2 }, 6, 8],
  [{ maxSurge: 1, maxUnavailable: 2 }, 4, 7],
])('an update of six with %j keeps %i healthy, and has %i at most', (update, fewestHealthy, most) => {
  ranch.apply(specOf('1', { size: 6 }));
  const seen = watchExtremes();
  ranch.apply(specOf('2', { size: 6, update }));
  expect([seen, versions(), ranch.standing]).toEqual([{ fewestHealthy, most }, Array(6).fill('2'), 'converged']);
});

test('a group grows only after its roll, so a bad template makes one member', () => {
  ranch.apply(specOf('1'));
  ranch.apply(specOf('2', { size: 8, acts: 'slow' }));
  expect(versions()).toEqual(['1', '1', '2']);
});

test('destroying a member does not let a group grow before its roll, and scaling does', () => {
  ranch.apply(specOf('1'));
  ranch.apply(specOf('2', { size: 8, acts: 'slow' }));
  ranch.tell('DestroyMembers', { instances: ['web-2'] });
  ranch.settle();
  expect([versions(), ranch.group.size]).toEqual([['1', '2'], 7]);
  ranch.tell('ScaleGroup', { size: 7 });
  ranch.settle();
  expect(ranch.names).toHaveLength(7);
});

test.each([
  ['sick', 0, /^web-4 is not healthy: HTTP 500$/],
  ['dud', 5, /^web-4 is held: it could not start on h\d: no kernel$/],
  ['slow', 300, /^no progress in 300 s; web-4 is not healthy yet: HTTP 500$/],
])('an update to a %s template rolls back by itself, and costs one member', (acts, seconds, cause) => {
  ranch.apply(specOf('1'));
  const seen = watchExtremes();
  ranch.apply(specOf('2', { acts }));
  ranch.pass(seconds);
  expect(ranch.log.find(({ type }) => type === 'group.update-failed')?.data).toMatchObject({
    reason: expect.stringMatching(cause),
  });
  expect([seen.fewestHealthy, ranch.names, ranch.standing]).toEqual([2, ['web-2', 'web-3', 'web-5'], 'converged']);
  expect(currentOf(ranch.group)).toMatchObject({ number: 3, restores: 1 });
  expect(ranch.tell('RollBackGroup')).toEqual([]);
});

test('a deadline outlasts a restart, and heeds no jump of the wall clock without one', () => {
  ranch.apply(specOf('1'));
  ranch.apply(specOf('2', { acts: 'slow', update: { timeoutSeconds: 60, onFailure: 'pause' } }));
  ranch.now += 3_600_000;
  ranch.pass(20);
  ranch.now -= 3_600_000;
  ranch.pass(20);
  ranch.restartServices();
  ranch.pass(19.9);
  expect(ranch.group.update?.state).toBe('rolling');
  ranch.pass(0.1);
  expect(ranch.standing).toMatch(/^its update failed: no progress in 60 s/);
});

test('a failed update keeps its evidence, works toward the stored size, and can be rolled back', () => {
  ranch.apply(specOf('1'));
  ranch.apply(specOf('2', { size: 4, acts: 'sick', update: { onFailure: 'pause' } }));
  ranch.pass(600);
  expect(ranch.names).toEqual(['web-2', 'web-3', 'web-4', 'web-5']);
  ranch.tell('RollBackGroup');
  ranch.settle();
  expect([versions(), ranch.standing]).toEqual([['1', '1', '1', '1'], 'converged']);
});

test('a paused update replaces nothing and has no deadline, until it is resumed', () => {
  ranch.apply(specOf('1'));
  ranch.tell('CommitGroup', { spec: specOf('2') });
  expect([ranch.tell('PauseGroup'), ranch.tell('PauseGroup')]).toEqual([['group.paused'], []]);
  ranch.pass(1000);
  expect([versions(), ranch.standing]).toEqual([['1', '1', '1'], 'its update is paused']);
  ranch.tell('ResumeGroup');
  ranch.settle();
  expect(versions()).toEqual(['2', '2', '2']);
  expect(ranch.tell('PauseGroup')).toMatchObject({ code: 'wrong-state' });
});

test('a refused commit leaves an update alone, and a new one takes over and falls back on the last good spec', () => {
  ranch.apply(specOf('1'));
  ranch.apply(specOf('2', { acts: 'slow' }));
  const { group } = ranch;
  expect(ranch.tell('CommitGroup', { spec: specOf('3', { template: { image: 'none' } }) })).toMatchObject({
    field: 'template.image',
    detail: 'template.image: there is no image "none"',
  });
  expect(ranch.tell('CommitGroup', { spec: specOf('2', { acts: 'slow' }) })).toEqual([]);
  expect(ranch.group).toBe(group);
  const seen = watchExtremes();
  ranch.apply(specOf('3', { acts: 'sick' }));
  expect([seen.fewestHealthy, versions(), ranch.standing]).toEqual([2, ['1', '1', '1'], 'converged']);
});

test('old members that are all unhealthy are replaced one at a time', () => {
  ranch.apply(specOf('1', { acts: 'slow' }));
  ranch.apply(specOf('2', { acts: 'slow' }));
  expect(versions()).toEqual(['1', '1', '2']);
  ranch.apply(specOf('3'));
  expect([versions(), ranch.standing]).toEqual([['3', '3', '3'], 'converged']);
});

test('a new check that the members fail is rolled back, and replaces none of them', () => {
  ranch.apply(specOf('1'));
  const { position } = ranch.cluster;
  ranch.sick.add('web-1');
  ranch.onStep = () => currentOf(ranch.group).restores && ranch.sick.clear();
  ranch.tell('CommitGroup', { spec: specOf('1', { health: { http: { port: 81 } } }) });
  ranch.settle();
  expect(ranch.typesSince(position, /created|destroy|fail|rolling/)).toEqual([
    'group.update-failed',
    'group.rolling-back',
  ]);
  expect(ranch.standing).toBe('converged');
});

test('a quorum rolls one at a time, with `last` at the end and `never` left out', () => {
  const logicalIds = ['a', 'b', 'c', 'd'];
  ranch.apply(specOf('1', { logicalIds }));
  const [{ position }, seen] = [ranch.cluster, watchExtremes()];
  ranch.apply(specOf('2', { logicalIds, update: { last: 'a', never: 'c' } }));
  const created = ranch.log.slice(position).flatMap(({ type, data }) => (type === 'instance.created' ? data.name : []));
  expect([created, seen, ranch.standing]).toEqual([
    ['web-b', 'web-d', 'web-a'],
    { fewestHealthy: 3, most: 4 },
    'converged',
  ]);
});

test('a member is drained before it is shut down, and a drain that fails blocks that', () => {
  const flavor = { plugin: 'vanilla', properties: { drain: { command: ['leave'] } } } as const;
  ranch.apply(specOf('1', { flavor, size: 1 }));
  const { position } = ranch.cluster;
  ranch.apply(specOf('2', { flavor, size: 1, acts: 'clingy' }));
  expect(ranch.typesSince(position, /drain|destroy/)).toEqual(
    ['draining', 'drained', 'destroying', 'destroyed'].map((verb) => `instance.${verb}`),
  );
  ranch.apply(specOf('3', { flavor, size: 1, update: { onFailure: 'pause' } }));
  expect([ranch.names, ranch.standing]).toEqual([
    ['web-2'],
    'its update failed: web-2 could not be drained: it exited 1',
  ]);

  ranch.tell('DestroyGroup');
  ranch.pass(100);
  expect(ranch.standing).toBe('web-2 could not be drained: it exited 1');
  ranch.tell('DestroyGroup', { force: true });
  ranch.settle();
  expect([ranch.group, ranch.names]).toEqual([undefined, []]);
});

test('flavors join in order, each member has its own number, and no event shows the script', () => {
  const vanilla = (line: string, tier: string) =>
    ({ plugin: 'vanilla', properties: { init: [line], tags: { tier } } }) as const;
  const flavor = {
    plugin: 'combo',
    properties: { flavors: [vanilla('secret-one', 'a'), vanilla('secret-two', 'b')] },
  } as const;
  ranch.apply(specOf('1', { flavor, template: { userData: '#!/bin/sh\nsecret-zero\n' } }));
  const { spec, secrets } = ranch.instance('web-2');
  expect(spec.labels).toEqual({ v: '1', tier: 'b' });
  expect(secrets.userData).toBe(
    '#!/bin/sh\nexport DROVER_GROUP=web DROVER_SEQUENCE=2 DROVER_LOGICAL_ID=\nsecret-zero\nsecret-one\nsecret-two\n',
  );
  expect(JSON.stringify(ranch.log.map(publicData))).not.toMatch(/secret-(zero|one|two)/);
  expect(ranch.pretend(specOf('1', { flavor, template: { userData: '#cloud-config' } }))).toMatchObject({
    field: 'template.userData',
  });
});

test('user data with its init lines is measured in bytes, as it is without them', () => {
  const pretend = (line: string) =>
    ranch.pretend(specOf('1', { flavor: { plugin: 'vanilla', properties: { init: [line, line] } } }));
  expect(pretend('e'.repeat(20_000))).toHaveProperty('explanation');
  expect(pretend('é'.repeat(20_000))).toMatchObject({ code: 'too-large', field: 'flavor' });
});

test('no event shows the command of a check or a drain', () => {
  const probe = { exec: { command: ['ping', '-phunter2'] } };
  const flavor = { plugin: 'vanilla', properties: { health: probe, drain: probe.exec } } as const;
  ranch.apply(specOf('1', { health: probe, flavor }));
  ranch.apply(specOf('2', { acts: 'sick' }));
  expect(ranch.typesSince(0, /rolling-back/)).toHaveLength(1);
  expect(JSON.stringify(ranch.log.map(publicData))).not.toContain('hunter2');
});

test('only the newest revisions are kept, and the one that a rollback needs', () => {
  ranch.apply(specOf('1'));
  for (let v = 2; v <= 14; v++) ranch.apply(specOf(`${v}`, { acts: 'slow' }));
  expect(ranch.group.history).toEqual([1, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14]);
  expect(ranch.tell('RollBackGroup', { revision: 2 })).toMatchObject({ code: 'not-found' });
  ranch.tell('RollBackGroup');
  ranch.settle();
  expect(versions()).toEqual(['1', '1', '1']);
});

test('an update is not done while its last old member is being drained, since that may fail', () => {
  const flavor = { plugin: 'vanilla', properties: { drain: { command: ['leave'] } } } as const;
  ranch.apply(specOf('1', { flavor, size: 1, acts: 'clingy' }));
  ranch.drainsFinish = false;
  ranch.apply(specOf('2', { flavor, size: 1, update: { maxSurge: 1, onFailure: 'pause' } }));
  expect([ranch.group.update?.state, ranch.standing]).toEqual(['rolling', 'web-1 is being drained']);
  ranch.drainsFinish = true;
  ranch.settle();
  expect(ranch.standing).toBe('its update failed: web-1 could not be drained: it exited 1');
});
