import { tell } from './story.testing';

describe('the watchdog', () => {
  test('frozen, it still dies with its lease, and the guest starts again', () => {
    const story = tell({ script: ['0s create web ha', '10s freeze-watchdog h1'] });
    expect(story.after('10s')).toEqual([
      '21s web dies: lapsed',
      '21s web instance.failed',
      '22s web instance.placed h1',
      '23s web instance.running',
    ]);
    expect(story.guests).toEqual(['web@h1']);
  });

  test('killed, it takes leased guests alone with it', () => {
    const story = tell({ hosts: ['h1'], script: ['0s create web ha', '1s create plain', '10s kill-watchdog h1'] });
    expect(story.after('10s')).toEqual([
      '10s web dies: killed',
      '10s web instance.failed',
      '11s web instance.placed h1',
      '11s web instance.running',
    ]);
    expect(story.guests).toEqual(['plain@h1', 'web@h1']);
  });
});

describe('trouble that kills nothing', () => {
  test('Postgres and then NATS are away for longer than a lease', () => {
    const story = tell({ script: ['0s create web ha', '10s outage postgres for 40s', '60s outage nats for 40s'] });
    expect(story.after('10s')).toEqual([]);
    expect(story.guests).toEqual(['web@h1']);
  });

  test('every service is dead', () => {
    const story = tell({
      script: [
        '0s create web ha',
        '10s crash manager-1 for 60s',
        '10s crash manager-2 for 60s',
        '10s crash monitor-1 for 60s',
        '10s crash monitor-2 for 60s',
      ],
    });
    expect(story.after('10s')).toEqual([]);
    expect(story.guests).toEqual(['web@h1']);
  });

  test('a host loses its storage alone, or its slot reader', () => {
    const story = tell({
      script: ['0s create web ha', '10s cut-storage h1 for 40s', '60s crash slot-reader-h1 for 40s'],
    });
    expect(story.after('10s')).toEqual([]);
    expect(story.guests).toEqual(['web@h1']);
  });

  test('an agent is slow to restart', () => {
    const story = tell({ script: ['0s create web ha', '10s crash h1 for 60s'] });
    expect(story.after('10s')).toEqual([
      '16s h1 host.down',
      '16s web instance.orphaned',
      '70s h1 host.up',
      '70s web instance.returned',
    ]);
    expect(story.guests).toEqual(['web@h1']);
  });

  test('an agent is slow to restart, under the shortest timeout that is allowed', () => {
    const story = tell({ settings: { hostTimeoutMs: 2001 }, script: ['0s create web ha', '10s crash h1 for 60s'] });
    expect(story.after('10s')).toEqual([
      '12s h1 host.down',
      '12s web instance.orphaned',
      '70s h1 host.up',
      '70s web instance.returned',
    ]);
    expect(story.guests).toEqual(['web@h1']);
  });
});

describe('a death during a migration', () => {
  test('the source of a migration dies', () => {
    const story = tell({ script: ['0s create web ha', '9s slow-work 3s', '10s migrate web', '14s power-off h1'] });
    expect(story.after('10s')).toEqual([
      '10s web instance.migrating',
      '20s h1 host.down',
      '20s web instance.migration-aborted',
      '20s web instance.orphaned',
      '20s h1 is marked',
      '36s h1 host.fenced lease',
      '36s web instance.placed h2',
      '39s web instance.running',
    ]);
    expect(story.guests).toEqual(['web@h2']);
  });

  test('the target of a migration dies, and its room is free once it is fenced', () => {
    const story = tell({
      script: ['0s create web ha', '9s slow-work 3s', '10s migrate web', '14s power-off h2', '60s fence h2'],
    });
    expect(story.after('10s')).toEqual([
      '10s web instance.migrating',
      '16s web instance.migration-aborted',
      '20s h2 host.down',
      '60s h2 host.fenced operator',
      '60s h2 is marked',
    ]);
    expect(story.guests).toEqual(['web@h1']);
    expect(story.coresOn('h2')).toBe(0);
  });

  test('the manager dies during a migration', () => {
    const story = tell({ script: ['0s create web ha', '9s slow-work 3s', '10s migrate web', '14s crash manager-1'] });
    expect(story.after('10s')).toEqual([
      '10s web instance.migrating',
      '16s web instance.migrated',
      '16s web instance.running',
    ]);
    expect(story.guests).toEqual(['web@h2']);
  });
});

describe('destruction during a silence', () => {
  test('an instance on a silent host is destroyed once the host is back', () => {
    const story = tell({ script: ['0s create web ha', '10s crash h1 for 50s', '20s destroy web'] });
    expect(story.after('10s')).toEqual([
      '16s h1 host.down',
      '16s web instance.orphaned',
      '20s web instance.destroying',
      '60s h1 host.up',
      '60s web instance.returned',
      '60s web instance.destroyed',
    ]);
    expect(story.guests).toEqual([]);
    expect(story.reasonOf('instance.destroying')).toMatch(/h1 is silent/);
    expect(story.coresOn('h1')).toBe(0);
  });

  test('an instance on a silent host is destroyed once that is fenced, and then the same load fits again', () => {
    const story = tell({
      hosts: ['h1'],
      script: [
        '0s create web ha cores=4',
        '10s power-off h1 for 60s',
        '20s destroy web',
        '60s fence h1',
        '80s create web ha cores=4',
      ],
    });
    expect(story.after('10s')).toEqual([
      '16s h1 host.down',
      '16s web instance.orphaned',
      '20s web instance.destroying',
      '60s h1 host.fenced operator',
      '60s web instance.destroyed',
      '60s h1 is marked',
      '70s h1 host.up',
      '80s web instance.placed h1',
      '80s web instance.running',
    ]);
    expect(story.guests).toEqual(['web@h1']);
  });
});

test('jumps of the wall clock end no lease, and delay no fence', () => {
  const story = tell({
    script: ['0s create web ha', '10s shift-clock 3600s', '30s shift-clock -7200s', '50s power-off h1'],
  });
  expect(story.after('10s')).toEqual([
    '56s h1 host.down',
    '56s web instance.orphaned',
    '56s h1 is marked',
    '72s h1 host.fenced lease',
    '72s web instance.placed h2',
    '72s web instance.running',
  ]);
  expect(story.guests).toEqual(['web@h2']);
  const times = story.events.map(({ at }) => at);
  expect(times).toEqual(times.toSorted((a, b) => a - b));
});
