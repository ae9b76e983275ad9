import { type GroupSpec, MAX_LISTED_MEMBERS, type Template } from '#libs/domain';
import { GroupHarness } from './groups.testing';

let harness: GroupHarness;
beforeEach(() => void (harness = new GroupHarness()));

const withData = (template: Template = {}, more: Partial<GroupSpec> = {}): GroupSpec => ({
  ...(more.logicalIds ? {} : { size: 3 }),
  template: { driver: 'sim', diskMiB: 64, disks: [{ name: 'data', sizeMiB: 8 }], storage: 'shared', ...template },
  ...more,
});

const vanilla = (properties: object) => ({ flavor: { plugin: 'vanilla', properties } }) as const;
const runs = () => harness.members.map(({ id, run }) => [id, run?.id]);
const latestPlan = () => harness.group.committed?.plan;
const going = (fate: string, disks: string[], ...names: string[]) => names.map((name) => ({ name, fate, disks }));

describe('a change that a running instance can take on', () => {
  test.each<[string, Template]>([
    ['labels', { labels: { team: 'shop' } }],
    ['priority', { priority: 5 }],
    ['ha', { ha: true }],
    ['autostart', { autostart: false }],
    ['retryBroken', { retryBroken: false }],
    ['anyCpu', { anyCpu: true }],
  ])('is made in place, and so is its rollback: %s', (field, template) => {
    harness.apply(withData());
    const [before, specs] = [runs(), harness.members.map(({ spec }) => spec)];
    const pretended = harness.pretend(withData(template));
    harness.apply(withData(template));
    expect([runs(), harness.standing]).toEqual([before, 'converged']);
    expect(harness.members).toMatchObject(Array(3).fill({ spec: template }));
    expect(pretended).toEqual({
      ...{ create: 0, destroy: 0, replace: 0, change: 3, members: [], extraDisks: 0 },
      explanation: 'Changing 3 instances in place',
      fields: [{ field: `template.${field}`, replaces: false }],
    });
    harness.tell('RollBackGroup');
    harness.settle();
    expect([runs(), harness.members.map(({ spec }) => spec), latestPlan()]).toEqual([before, specs, pretended]);
  });

  test("covers a flavor's tags, check and drain, and not its init lines", () => {
    harness.apply(withData({}, vanilla({ init: ['a'], tags: { tier: 'old' } })));
    const before = runs();
    const properties = { init: ['a'], tags: { tier: 'new' }, health: { tcp: { port: 1 } }, drain: { command: ['x'] } };
    harness.apply(withData({}, vanilla(properties)));
    expect([runs(), latestPlan()?.fields]).toEqual([before, [{ field: 'flavor', replaces: false }]]);
    expect(harness.instance('web-1')).toMatchObject({ spec: { labels: { tier: 'new' } }, run: { health: {} } });
    expect(harness.pretend(withData({}, vanilla({ ...properties, init: ['b'] })))).toMatchObject({
      replace: 3,
      fields: [{ field: 'flavor', replaces: true }],
    });
  });

  test('keeps what an operator has set on one member', () => {
    harness.apply(withData({ labels: { old: '1', same: '1' } }));
    const changes = { labels: { old: '1', same: 'mine', note: 'mine' }, priority: 7 };
    harness.must({ type: 'ChangeInstance', project: 'default', instance: 'web-1', changes });
    harness.apply(withData({ labels: { same: '1', fresh: '1' } }));
    const { labels, priority } = harness.instance('web-1').spec;
    expect([labels, priority]).toEqual([{ same: 'mine', note: 'mine', fresh: '1' }, 7]);
  });

  test('is made in place on the members of a freed group too', () => {
    harness.apply(withData({ userData: '#!/bin/sh\ntrue\n' }));
    const before = runs();
    harness.tell('FreeGroup');
    expect(harness.pretend(withData({ userData: '#!/bin/sh\nfalse\n' }))).toMatchObject({ replace: 3 });
    harness.apply(withData({ userData: '#!/bin/sh\ntrue\n', labels: { team: 'shop' } }));
    expect([runs(), harness.instance('web-2').spec.labels]).toEqual([before, { team: 'shop' }]);
  });

  test('covers the storage that a member already has', () => {
    harness.apply(withData({}, { logicalIds: ['a'] }));
    harness.apply(withData({ storage: 'local', cores: 2 }, { logicalIds: ['a'] }));
    const before = runs();
    harness.apply(withData({ ha: true, cores: 2 }, { logicalIds: ['a'] }));
    expect([runs(), harness.instance('web-a').spec]).toMatchObject([before, { storage: 'shared', ha: true }]);
  });

  test('in the middle of an update spares the members that it has already made', () => {
    const update = { onFailure: 'pause' } as const;
    harness.apply(withData({}, { health: { http: {} } }));
    harness.apply(withData({ cores: 2, labels: { acts: 'slow' } }, { health: { http: {} }, update }));
    harness.apply(withData({ cores: 2 }, { health: { http: {} }, update }));
    expect([latestPlan(), harness.names]).toMatchObject([{ change: 1, replace: 2 }, ['web-4', 'web-5', 'web-6']]);
  });
});

describe('a plan', () => {
  test('names the fields that change, and the members and disks that go', () => {
    harness.apply(withData());
    expect(harness.pretend(withData({ cores: 2, labels: { a: 'b' } }, { size: 2 }))).toMatchObject({
      fields: [
        { field: 'size', replaces: false },
        { field: 'template.cores', replaces: true },
        { field: 'template.labels', replaces: false },
      ],
      members: [
        ...going('destroy', ['root', 'data'], 'web-3'),
        ...going('replace', ['root', 'data'], 'web-1', 'web-2'),
      ],
      extraDisks: 3,
    });
  });

  test('names the extra disks of a logical id only if that id is dropped', () => {
    harness.apply(withData({}, { logicalIds: ['a', 'b'] }));
    expect(harness.pretend(withData({}, { logicalIds: ['a'] }))).toMatchObject({ code: 'conflict' });
    harness.tell('FreeGroup');
    expect(harness.pretend(withData({ cores: 2 }, { logicalIds: ['a'] }))).toMatchObject({
      fields: [{ field: 'template.cores', replaces: true }],
      members: [...going('destroy', ['root', 'data'], 'web-b'), ...going('replace', ['root'], 'web-a')],
      extraDisks: 1,
    });
  });

  test('of a large group lists some members, and counts the disks of all', () => {
    harness = new GroupHarness(0);
    harness.apply(withData({}, { size: 300 }));
    harness.tell('ScaleGroup', { size: 0 });
    expect(latestPlan()).toMatchObject({ destroy: 300, extraDisks: 300, members: { length: MAX_LISTED_MEMBERS } });
  });
});

describe('a group that shrinks', () => {
  function scale(size: number) {
    harness.tell('ScaleGroup', { size });
    harness.settle();
    return latestPlan()?.members.map(({ name }) => name);
  }

  test('loses its newest members, and names them', () => {
    harness.apply(withData());
    scale(5);
    expect([scale(3), harness.names]).toEqual([
      ['web-5', 'web-4'],
      ['web-1', 'web-2', 'web-3'],
    ]);
  });

  test('loses the unhealthy and the outdated before those', () => {
    harness.apply(withData({}, { size: 4 }));
    harness.launch('stray', { labels: { 'drover.group': 'web' } });
    harness.tell('CommitGroup', { spec: withData({}, { size: 6 }) });
    harness.tell('PauseGroup');
    scale(6);
    harness.act('Pause', 'web-2');
    harness.settle();
    expect([scale(3), harness.names]).toEqual([
      ['web-2', 'stray', 'web-5'],
      ['web-1', 'web-3', 'web-4'],
    ]);
  });
});
