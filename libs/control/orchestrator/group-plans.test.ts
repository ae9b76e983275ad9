import { type GroupSpec, MAX_LISTED_MEMBERS, type Template } from '#libs/domain';
import { Ranch } from './groups.testing';

let ranch: Ranch;
beforeEach(() => void (ranch = new Ranch()));

const withData = (template: Template = {}, more: Partial<GroupSpec> = {}): GroupSpec => ({
  ...(more.logicalIds ? {} : { size: 3 }),
  template: { driver: 'sim', diskMiB: 64, disks: [{ name: 'data', sizeMiB: 8 }], storage: 'shared', ...template },
  ...more,
});

const vanilla = (properties: object) => ({ flavor: { plugin: 'vanilla', properties } }) as const;
const runs = () => ranch.members.map(({ id, run }) => [id, run?.id]);
const latestPlan = () => ranch.group.committed?.plan;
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
    ranch.apply(withData());
    const [before, specs] = [runs(), ranch.members.map(({ spec }) => spec)];
    const pretended = ranch.pretend(withData(template));
    ranch.apply(withData(template));
    expect([runs(), ranch.standing]).toEqual([before, 'converged']);
    expect(ranch.members).toMatchObject(Array(3).fill({ spec: template }));
    expect(pretended).toEqual({
      ...{ create: 0, destroy: 0, replace: 0, change: 3, members: [], extraDisks: 0 },
      explanation: 'Changing 3 instances in place',
      fields: [{ field: `template.${field}`, replaces: false }],
    });
    ranch.tell('RollBackGroup');
    ranch.settle();
    expect([runs(), ranch.members.map(({ spec }) => spec), latestPlan()]).toEqual([before, specs, pretended]);
  });

  test("covers a flavor's tags, check and drain, and not its init lines", () => {
    ranch.apply(withData({}, vanilla({ init: ['a'], tags: { tier: 'old' } })));
    const before = runs();
    const properties = { init: ['a'], tags: { tier: 'new' }, health: { tcp: { port: 1 } }, drain: { command: ['x'] } };
    ranch.apply(withData({}, vanilla(properties)));
    expect([runs(), latestPlan()?.fields]).toEqual([before, [{ field: 'flavor', replaces: false }]]);
    expect(ranch.instance('web-1')).toMatchObject({ spec: { labels: { tier: 'new' } }, run: { health: {} } });
    expect(ranch.pretend(withData({}, vanilla({ ...properties, init: ['b'] })))).toMatchObject({
      replace: 3,
      fields: [{ field: 'flavor', replaces: true }],
    });
  });

  test('keeps what an operator has set on one member', () => {
    ranch.apply(withData({ labels: { old: '1', same: '1' } }));
    const changes = { labels: { old: '1', same: 'mine', note: 'mine' }, priority: 7 };
    ranch.must({ type: 'ChangeInstance', project: 'default', instance: 'web-1', changes });
    ranch.apply(withData({ labels: { same: '1', fresh: '1' } }));
    const { labels, priority } = ranch.instance('web-1').spec;
    expect([labels, priority]).toEqual([{ same: 'mine', note: 'mine', fresh: '1' }, 7]);
  });

  test('is made in place on the members of a freed group too', () => {
    ranch.apply(withData({ userData: '#!/bin/sh\ntrue\n' }));
    const before = runs();
    ranch.tell('FreeGroup');
    expect(ranch.pretend(withData({ userData: '#!/bin/sh\nfalse\n' }))).toMatchObject({ replace: 3 });
    ranch.apply(withData({ userData: '#!/bin/sh\ntrue\n', labels: { team: 'shop' } }));
    expect([runs(), ranch.instance('web-2').spec.labels]).toEqual([before, { team: 'shop' }]);
  });

  test('covers the storage that a member already has', () => {
    ranch.apply(withData({}, { logicalIds: ['a'] }));
    ranch.apply(withData({ storage: 'local', cores: 2 }, { logicalIds: ['a'] }));
    const before = runs();
    ranch.apply(withData({ ha: true, cores: 2 }, { logicalIds: ['a'] }));
    expect([runs(), ranch.instance('web-a').spec]).toMatchObject([before, { storage: 'shared', ha: true }]);
  });

  test('in the middle of an update spares the members that it has already made', () => {
    const update = { onFailure: 'pause' } as const;
    ranch.apply(withData({}, { health: { http: {} } }));
    ranch.apply(withData({ cores: 2, labels: { acts: 'slow' } }, { health: { http: {} }, update }));
    ranch.apply(withData({ cores: 2 }, { health: { http: {} }, update }));
    expect([latestPlan(), ranch.names]).toMatchObject([{ change: 1, replace: 2 }, ['web-4', 'web-5', 'web-6']]);
  });
});

describe('a plan', () => {
  test('names the fields that change, and the members and disks that go', () => {
    ranch.apply(withData());
    expect(ranch.pretend(withData({ cores: 2, labels: { a: 'b' } }, { size: 2 }))).toMatchObject({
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
    ranch.apply(withData({}, { logicalIds: ['a', 'b'] }));
    expect(ranch.pretend(withData({}, { logicalIds: ['a'] }))).toMatchObject({ code: 'conflict' });
    ranch.tell('FreeGroup');
    expect(ranch.pretend(withData({ cores: 2 }, { logicalIds: ['a'] }))).toMatchObject({
      fields: [{ field: 'template.cores', replaces: true }],
      members: [...going('destroy', ['root', 'data'], 'web-b'), ...going('replace', ['root'], 'web-a')],
      extraDisks: 1,
    });
  });

  test('of a large group lists some members, and counts the disks of all', () => {
    ranch = new Ranch(0);
    ranch.apply(withData({}, { size: 300 }));
    ranch.tell('ScaleGroup', { size: 0 });
    expect(latestPlan()).toMatchObject({ destroy: 300, extraDisks: 300, members: { length: MAX_LISTED_MEMBERS } });
  });
});

describe('a group that shrinks', () => {
  function scale(size: number) {
    ranch.tell('ScaleGroup', { size });
    ranch.settle();
    return latestPlan()?.members.map(({ name }) => name);
  }

  test('loses its newest members, and names them', () => {
    ranch.apply(withData());
    scale(5);
    expect([scale(3), ranch.names]).toEqual([
      ['web-5', 'web-4'],
      ['web-1', 'web-2', 'web-3'],
    ]);
  });

  test('loses the unhealthy and the outdated before those', () => {
    ranch.apply(withData({}, { size: 4 }));
    ranch.launch('stray', { labels: { 'drover.group': 'web' } });
    ranch.tell('CommitGroup', { spec: withData({}, { size: 6 }) });
    ranch.tell('PauseGroup');
    scale(6);
    ranch.act('Pause', 'web-2');
    ranch.settle();
    expect([scale(3), ranch.names]).toEqual([
      ['web-2', 'stray', 'web-5'],
      ['web-1', 'web-3', 'web-4'],
    ]);
  });
});
