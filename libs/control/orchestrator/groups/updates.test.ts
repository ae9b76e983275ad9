import { currentOf, isHealthy, publicData, rosterOf } from '#libs/domain';
import { GroupHarness, specOf } from './groups.testing';

let harness: GroupHarness;
beforeEach(() => void (harness = new GroupHarness()));

const versions = () => harness.members.map(({ spec }) => spec.labels.v).sort();

/** The fewest healthy members, and the most instances, at any step from now on. */
function watchExtremes() {
  const seen = { fewestHealthy: Infinity, most: 0 };
  harness.onStep = () => {
    const healthy = rosterOf(harness.cluster, harness.group).staying.filter(isHealthy).length;
    seen.fewestHealthy = Math.min(seen.fewestHealthy, healthy);
    seen.most = Math.max(seen.most, harness.members.length);
  };
  return seen;
}

test.each([
  [{}, 5, 6],
  [{ maxUnavailable: 3 }, 3, 6],
  [{ maxSurge: 2 }, 6, 8],
  [{ maxSurge: 1, maxUnavailable: 2 }, 4, 7],
])('an update of six with %j keeps %i healthy, and has %i at most', (update, fewestHealthy, most) => {
  harness.apply(specOf('1', { size: 6 }));
  const seen = watchExtremes();
  harness.apply(specOf('2', { size: 6, update }));
  expect([seen, versions(), harness.standing]).toEqual([{ fewestHealthy, most }, Array(6).fill('2'), 'converged']);
});

test('a group grows only after its roll, so a bad template makes one member', () => {
  harness.apply(specOf('1'));
  harness.apply(specOf('2', { size: 8, acts: 'slow' }));
  expect(versions()).toEqual(['1', '1', '2']);
});

test('destroying a member does not let a group grow before its roll, and scaling does', () => {
  harness.apply(specOf('1'));
  harness.apply(specOf('2', { size: 8, acts: 'slow' }));
  harness.tell('DestroyMembers', { instances: ['web-2'] });
  harness.settle();
  expect([versions(), harness.group.size]).toEqual([['1', '2'], 7]);
  harness.tell('ScaleGroup', { size: 7 });
  harness.settle();
  expect(harness.names).toHaveLength(7);
});

test.each([
  ['sick', 0, /^web-4 is not healthy: HTTP 500$/],
  ['dud', 5, /^web-4 is held: it could not start on h\d: no kernel$/],
  ['slow', 300, /^no progress in 300 s; web-4 is not healthy yet: HTTP 500$/],
])('an update to a %s template rolls back by itself, and costs one member', (acts, seconds, cause) => {
  harness.apply(specOf('1'));
  const seen = watchExtremes();
  harness.apply(specOf('2', { acts }));
  harness.pass(seconds);
  expect(harness.log.find(({ type }) => type === 'group.update-failed')?.data).toMatchObject({
    reason: expect.stringMatching(cause),
  });
  expect([seen.fewestHealthy, harness.names, harness.standing]).toEqual([2, ['web-2', 'web-3', 'web-5'], 'converged']);
  expect(currentOf(harness.group)).toMatchObject({ number: 3, restores: 1 });
  expect(harness.tell('RollBackGroup')).toEqual([]);
});

test('a deadline outlasts a restart, and heeds no jump of the wall clock without one', () => {
  harness.apply(specOf('1'));
  harness.apply(specOf('2', { acts: 'slow', update: { timeoutSeconds: 60, onFailure: 'pause' } }));
  harness.now += 3_600_000;
  harness.pass(20);
  harness.now -= 3_600_000;
  harness.pass(20);
  harness.restartServices();
  harness.pass(19.9);
  expect(harness.group.update?.state).toBe('rolling');
  harness.pass(0.1);
  expect(harness.standing).toMatch(/^its update failed: no progress in 60 s/);
});

test('a failed update keeps its evidence, works toward the stored size, and can be rolled back', () => {
  harness.apply(specOf('1'));
  harness.apply(specOf('2', { size: 4, acts: 'sick', update: { onFailure: 'pause' } }));
  harness.pass(600);
  expect(harness.names).toEqual(['web-2', 'web-3', 'web-4', 'web-5']);
  harness.tell('RollBackGroup');
  harness.settle();
  expect([versions(), harness.standing]).toEqual([['1', '1', '1', '1'], 'converged']);
});

test('a paused update replaces nothing and has no deadline, until it is resumed', () => {
  harness.apply(specOf('1'));
  harness.tell('CommitGroup', { spec: specOf('2') });
  expect([harness.tell('PauseGroup'), harness.tell('PauseGroup')]).toEqual([['group.paused'], []]);
  harness.pass(1000);
  expect([versions(), harness.standing]).toEqual([['1', '1', '1'], 'its update is paused']);
  harness.tell('ResumeGroup');
  harness.settle();
  expect(versions()).toEqual(['2', '2', '2']);
  expect(harness.tell('PauseGroup')).toMatchObject({ code: 'wrong-state' });
});

test('a refused commit leaves an update alone, and a new one takes over and falls back on the last good spec', () => {
  harness.apply(specOf('1'));
  harness.apply(specOf('2', { acts: 'slow' }));
  const { group } = harness;
  expect(harness.tell('CommitGroup', { spec: specOf('3', { template: { image: 'none' } }) })).toMatchObject({
    field: 'template.image',
    detail: 'template.image: there is no image "none"',
  });
  expect(harness.tell('CommitGroup', { spec: specOf('2', { acts: 'slow' }) })).toEqual([]);
  expect(harness.group).toBe(group);
  const seen = watchExtremes();
  harness.apply(specOf('3', { acts: 'sick' }));
  expect([seen.fewestHealthy, versions(), harness.standing]).toEqual([2, ['1', '1', '1'], 'converged']);
});

test('old members that are all unhealthy are replaced one at a time', () => {
  harness.apply(specOf('1', { acts: 'slow' }));
  harness.apply(specOf('2', { acts: 'slow' }));
  expect(versions()).toEqual(['1', '1', '2']);
  harness.apply(specOf('3'));
  expect([versions(), harness.standing]).toEqual([['3', '3', '3'], 'converged']);
});

test('a new check that the members fail is rolled back, and replaces none of them', () => {
  harness.apply(specOf('1'));
  const { position } = harness.cluster;
  harness.sick.add('web-1');
  harness.onStep = () => currentOf(harness.group).restores && harness.sick.clear();
  harness.tell('CommitGroup', { spec: specOf('1', { health: { http: { port: 81 } } }) });
  harness.settle();
  expect(harness.typesSince(position, /created|destroy|fail|rolling/)).toEqual([
    'group.update-failed',
    'group.rolling-back',
  ]);
  expect(harness.standing).toBe('converged');
});

test('a quorum rolls one at a time, with `last` at the end and `never` left out', () => {
  const logicalIds = ['a', 'b', 'c', 'd'];
  harness.apply(specOf('1', { logicalIds }));
  const [{ position }, seen] = [harness.cluster, watchExtremes()];
  harness.apply(specOf('2', { logicalIds, update: { last: 'a', never: 'c' } }));
  const created = harness.log
    .slice(position)
    .flatMap(({ type, data }) => (type === 'instance.created' ? data.name : []));
  expect([created, seen, harness.standing]).toEqual([
    ['web-b', 'web-d', 'web-a'],
    { fewestHealthy: 3, most: 4 },
    'converged',
  ]);
});

test('a member is drained before it is shut down, and a drain that fails blocks that', () => {
  const flavor = { plugin: 'vanilla', properties: { drain: { command: ['leave'] } } } as const;
  harness.apply(specOf('1', { flavor, size: 1 }));
  const { position } = harness.cluster;
  harness.apply(specOf('2', { flavor, size: 1, acts: 'clingy' }));
  expect(harness.typesSince(position, /drain|destroy/)).toEqual(
    ['draining', 'drained', 'destroying', 'destroyed'].map((verb) => `instance.${verb}`),
  );
  harness.apply(specOf('3', { flavor, size: 1, update: { onFailure: 'pause' } }));
  expect([harness.names, harness.standing]).toEqual([
    ['web-2'],
    'its update failed: web-2 could not be drained: it exited 1',
  ]);

  harness.tell('DestroyGroup');
  harness.pass(100);
  expect(harness.standing).toBe('web-2 could not be drained: it exited 1');
  harness.tell('DestroyGroup', { force: true });
  harness.settle();
  expect([harness.group, harness.names]).toEqual([undefined, []]);
});

test('flavors join in order, each member has its own number, and no event shows the script', () => {
  const vanilla = (line: string, tier: string) =>
    ({ plugin: 'vanilla', properties: { init: [line], tags: { tier } } }) as const;
  const flavor = {
    plugin: 'combo',
    properties: { flavors: [vanilla('secret-one', 'a'), vanilla('secret-two', 'b')] },
  } as const;
  harness.apply(specOf('1', { flavor, template: { userData: '#!/bin/sh\nsecret-zero\n' } }));
  const { spec, secrets } = harness.instance('web-2');
  expect(spec.labels).toEqual({ v: '1', tier: 'b' });
  expect(secrets.userData).toBe(
    '#!/bin/sh\nexport DROVER_GROUP=web DROVER_SEQUENCE=2 DROVER_LOGICAL_ID=\nsecret-zero\nsecret-one\nsecret-two\n',
  );
  expect(JSON.stringify(harness.log.map(publicData))).not.toMatch(/secret-(zero|one|two)/);
  expect(harness.pretend(specOf('1', { flavor, template: { userData: '#cloud-config' } }))).toMatchObject({
    field: 'template.userData',
  });
});

test('user data with its init lines is measured in bytes, as it is without them', () => {
  const pretend = (line: string) =>
    harness.pretend(specOf('1', { flavor: { plugin: 'vanilla', properties: { init: [line, line] } } }));
  expect(pretend('e'.repeat(20_000))).toHaveProperty('explanation');
  expect(pretend('é'.repeat(20_000))).toMatchObject({ code: 'too-large', field: 'flavor' });
});

test('no event shows the command of a check or a drain', () => {
  const probe = { exec: { command: ['ping', '-phunter2'] } };
  const flavor = { plugin: 'vanilla', properties: { health: probe, drain: probe.exec } } as const;
  harness.apply(specOf('1', { health: probe, flavor }));
  harness.apply(specOf('2', { acts: 'sick' }));
  expect(harness.typesSince(0, /rolling-back/)).toHaveLength(1);
  expect(JSON.stringify(harness.log.map(publicData))).not.toContain('hunter2');
});

test('only the newest revisions are kept, and the one that a rollback needs', () => {
  harness.apply(specOf('1'));
  for (let v = 2; v <= 14; v++) harness.apply(specOf(`${v}`, { acts: 'slow' }));
  expect(harness.group.history).toEqual([1, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14]);
  expect(harness.tell('RollBackGroup', { revision: 2 })).toMatchObject({ code: 'not-found' });
  harness.tell('RollBackGroup');
  harness.settle();
  expect(versions()).toEqual(['1', '1', '1']);
});

test('an update is not done while its last old member is being drained, since that may fail', () => {
  const flavor = { plugin: 'vanilla', properties: { drain: { command: ['leave'] } } } as const;
  harness.apply(specOf('1', { flavor, size: 1, acts: 'clingy' }));
  harness.drainsFinish = false;
  harness.apply(specOf('2', { flavor, size: 1, update: { maxSurge: 1, onFailure: 'pause' } }));
  expect([harness.group.update?.state, harness.standing]).toEqual(['rolling', 'web-1 is being drained']);
  harness.drainsFinish = true;
  harness.settle();
  expect(harness.standing).toBe('its update failed: web-1 could not be drained: it exited 1');
});
