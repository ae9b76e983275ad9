import { tell } from './story.testing';

const WEB = '0s commit web size=2 build=1';

const replacing = (time: string, old: string, fresh: string, host: string) => [
  `${time} ${old} instance.destroying`,
  `${time} ${old} instance.destroyed`,
  `${time} ${fresh} instance.placed ${host}`,
  `${time} ${fresh} instance.running`,
];

test('a roll takes the next member only when the last replacement has passed its check', () => {
  const story = tell({ script: [WEB, '10s commit web size=2 build=2'] });
  expect(story.after('10s')).toEqual([
    ...replacing('10s', 'web-1', 'web-3', 'h1'),
    ...replacing('12s', 'web-2', 'web-4', 'h2'),
    '14s web group.updated',
  ]);
  expect(story.guests).toEqual(['web-3@h1', 'web-4@h2']);
});

test('a bad template costs one member, and is rolled back', () => {
  const story = tell({ script: [WEB, '10s commit web size=2 build=bad'] });
  expect(story.after('10s')).toEqual([
    ...replacing('10s', 'web-1', 'web-3', 'h1'),
    '18s web group.update-failed',
    '18s web group.rolling-back',
    ...replacing('18s', 'web-3', 'web-4', 'h1'),
    '20s web group.updated',
  ]);
  expect(story.reasonOf('group.update-failed')).toBe('web-3 is not healthy: the port is closed');
  expect(story.guests).toEqual(['web-2@h2', 'web-4@h1']);
});

test('a member on a dead host is replaced after the grace time, with no wait for that host', () => {
  const story = tell({ script: [WEB, '10s power-off h1'] });
  expect(story.after('10s')).toEqual([
    '16s h1 host.down',
    '16s web-1 instance.orphaned',
    '26s web group.repaired',
    '26s web-1 instance.destroying',
    '26s web-3 instance.placed h2',
    '26s web-3 instance.running',
  ]);
  expect(story.guests).toEqual(['web-2@h2', 'web-3@h2']);
});

test('a logical id on a silent host is given to no other, and is there when the host returns', () => {
  const story = tell({ script: ['0s commit db ids=x,y build=1', '10s cut-nats h1 for 60s'] });
  expect(story.after('10s')).toEqual([
    '16s h1 host.down',
    '16s db-x instance.orphaned',
    '71s h1 host.up',
    '71s db-x instance.returned',
  ]);
  expect(story.guests).toEqual(['db-x@h1', 'db-y@h2']);
});

test("an update's deadline does not begin anew when the orchestrator restarts", () => {
  const commit = '10s commit web size=2 build=bad startSeconds=300 timeoutSeconds=30';
  const story = tell({ script: [WEB, commit, '25s crash orchestrator-1 for 5s'] });
  expect(story.after('11s')).toEqual([
    '40s web group.update-failed',
    '40s web group.rolling-back',
    ...replacing('40s', 'web-3', 'web-4', 'h1'),
    '42s web group.updated',
  ]);
  expect(story.reasonOf('group.update-failed')).toMatch(/^no progress in 30 s; web-3 is not healthy/);
});
