import { tell } from './story.testing';

const withoutTimes = (lines: string[]) => lines.map((line) => line.replace(/^\S+ /, ''));

test('a host that reboots hands over its shared guest, and gets its local one back', () => {
  const guests = ['0s create web ha', '0s create files storage=local', '5s add h2'];
  const story = tell({ hosts: ['h1'], script: [...guests, '10s shut-down h1 for 60s'] });
  expect(withoutTimes(story.after('10s'))).toEqual([
    'web instance.migrating',
    'web instance.migrated',
    'web instance.running',
    'h1 host.down',
    'h1 host.up',
    'files instance.placed h1',
    'files instance.running',
  ]);
  expect(story.guests).toEqual(['files@h1', 'web@h2']);
});

test('when every host shuts down, an ha guest starts on the one that is back soonest', () => {
  const story = tell({ script: ['0s create web ha', '10s shut-down h1 for 90s', '10s shut-down h2 for 30s'] });
  expect(story.events.filter(({ type }) => type === 'host.fenced' || type === 'instance.failed')).toEqual([]);
  expect(story.guests).toEqual(['web@h2']);
});

test('a member with a logical id is not replaced while its host reboots', () => {
  const story = tell({ hosts: ['h1'], script: ['0s commit db build=1 ids=a', '20s shut-down h1 for 60s'] });
  expect(story.events.filter(({ type }) => type === 'instance.created')).toHaveLength(1);
  expect(story.guests).toHaveLength(1);
});
