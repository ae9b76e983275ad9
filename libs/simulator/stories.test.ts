import { tell } from './story.testing';

describe('a host that is lost', () => {
  test('an ha instance leaves a dead host only after that host is fenced', () => {
    const story = tell({ script: ['0s create web ha', '10s power-off h1'] });
    expect(story.after('10s')).toEqual([
      '16s h1 host.down',
      '16s web instance.orphaned',
      '16s h1 is marked',
      '32s h1 host.fenced lease',
      '32s web instance.placed h2',
      '32s web instance.running',
    ]);
    expect(story.guests).toEqual(['web@h2']);
  });

  test('a host that is cut from NATS finds the mark and surrenders, which ends the wait', () => {
    const story = tell({ script: ['0s create web ha', '10s cut-nats h1'] });
    expect(story.after('10s')).toEqual([
      '16s h1 host.down',
      '16s web instance.orphaned',
      '16s h1 is marked',
      '18s web dies: surrendered',
      '18s h1 host.fenced surrender',
      '18s web instance.placed h2',
      '18s web instance.running',
    ]);
    expect(story.guests).toEqual(['web@h2']);
  });

  test('B1: cut from NATS and storage, the guest dies before it starts elsewhere, and its host does not start it again', () => {
    const story = tell({ script: ['0s create web ha', '10s cut-nats h1 for 50s', '10s cut-storage h1 for 50s'] });
    expect(story.after('10s')).toEqual([
      '16s h1 host.down',
      '16s web instance.orphaned',
      '16s h1 is marked',
      '21s web dies: lapsed',
      '32s h1 host.fenced lease',
      '32s web instance.placed h2',
      '32s web instance.running',
      '61s h1 host.up',
    ]);
    expect(story.guests).toEqual(['web@h2']);
  });

  test('a monitor that is cut off with the host cannot keep its lease alive', () => {
    const story = tell({
      script: ['0s create web ha', '10s split h1,monitor-1', '10s cut-postgres monitor-1', '10s cut-storage h1'],
    });
    expect(story.after('10s')).toEqual([
      '16s h1 host.down',
      '16s web instance.orphaned',
      '16s h1 is marked',
      '21s web dies: lapsed',
      '32s h1 host.fenced lease',
      '32s web instance.placed h2',
      '32s web instance.running',
    ]);
    expect(story.guests).toEqual(['web@h2']);
  });

  test('a guest without ha stays orphaned, until an operator fences its host', () => {
    const story = tell({ hosts: ['h1'], script: ['0s create web', '10s power-off h1', '60s fence h1'] });
    expect(story.after('10s')).toEqual([
      '16s h1 host.down',
      '16s web instance.orphaned',
      '60s h1 host.fenced operator',
      '60s web instance.stopped',
      '60s h1 is marked',
    ]);
    expect(story.guests).toEqual([]);
  });

  test('a power-off command ends the wait', () => {
    const story = tell({ hasPowerSwitch: true, script: ['0s create web ha', '10s cut-nats h1', '10s cut-storage h1'] });
    expect(story.after('10s')).toEqual([
      '16s h1 host.down',
      '16s web instance.orphaned',
      '16s h1 is marked',
      '17s h1 is switched off',
      '17s h1 is switched off',
      '17s h1 host.fenced power-off',
      '17s web instance.placed h2',
      '17s web instance.running',
    ]);
    expect(story.guests).toEqual(['web@h2']);
  });

  test('a host that returns during the wait is not fenced', () => {
    const story = tell({ script: ['0s create web ha', '10s power-off h1 for 15s'] });
    expect(story.after('10s')).toEqual([
      '16s h1 host.down',
      '16s web instance.orphaned',
      '16s h1 is marked',
      '25s h1 host.up',
      '25s web instance.failed',
      '26s web instance.placed h1',
      '26s web instance.running',
    ]);
    expect(story.guests).toEqual(['web@h1']);
  });

  test('a fence from an earlier epoch that arrives late does nothing, though the host is down again', () => {
    const story = tell({
      script: [
        '0s create web ha',
        '10s cut-nats h1 for 10s',
        '17s delay-word monitor-2 for 33s',
        '19s crash monitor-2',
        '30s create db ha',
        '40s cut-nats h1',
        '40s cut-storage h1',
      ],
    });
    expect(story.after('10s')).toEqual([
      '16s h1 host.down',
      '16s web instance.orphaned',
      '16s h1 is marked',
      '18s web dies: surrendered',
      '18s h1 host.fenced surrender',
      '18s web instance.placed h2',
      '18s web instance.running',
      '21s h1 host.up',
      '30s db instance.placed h1',
      '30s db instance.running',
      '46s h1 host.down',
      '46s db instance.orphaned',
      '46s h1 is marked',
      '51s db dies: lapsed',
      '62s h1 host.fenced lease',
      '62s db instance.placed h2',
      '62s db instance.running',
    ]);
    expect(story.guests).toEqual(['db@h2', 'web@h2']);
  });

  test('a lease that was just shortened is waited out at its former length', () => {
    const story = tell({
      script: ['0s create web ha', '10s cut-nats h1', '10s cut-storage h1', '11s set cluster leaseMs=4000'],
    });
    expect(story.after('10s')).toEqual([
      '16s h1 host.down',
      '16s web instance.orphaned',
      '16s h1 is marked',
      '21s web dies: lapsed',
      '32s h1 host.fenced lease',
      '32s web instance.placed h2',
      '32s web instance.running',
    ]);
    expect(story.guests).toEqual(['web@h2']);
  });

  test('with failover off nothing is fenced, until it is on again', () => {
    const story = tell({
      settings: { failover: false },
      script: ['0s create web ha', '10s cut-nats h1', '60s set cluster failover'],
    });
    expect(story.after('10s')).toEqual([
      '16s h1 host.down',
      '16s web instance.orphaned',
      '60s h1 is marked',
      '62s web dies: surrendered',
      '62s h1 host.fenced surrender',
      '62s web instance.placed h2',
      '62s web instance.running',
    ]);
    expect(story.guests).toEqual(['web@h2']);
  });

  test('no mark written, no fence', () => {
    const story = tell({
      script: [
        '0s create web ha',
        '10s power-off h1',
        '10s cut-storage monitor-1 for 60s',
        '10s cut-storage monitor-2 for 60s',
      ],
    });
    expect(story.after('10s')).toEqual([
      '16s h1 host.down',
      '16s web instance.orphaned',
      '70s h1 is marked',
      '85s h1 host.fenced lease',
      '85s web instance.placed h2',
      '85s web instance.running',
    ]);
    expect(story.guests).toEqual(['web@h2']);
  });

  test('the brake: three hosts of five that go silent together wait for an operator', () => {
    const story = tell({
      hosts: ['h1', 'h2', 'h3', 'h4', 'h5'],
      script: ['0s create web ha', '10s power-off h1', '10s cut-nats h2', '10s cut-nats h3', '90s fence h1'],
    });
    expect(story.after('10s')).toEqual([
      '16s h1 host.down',
      '16s web instance.orphaned',
      '16s h2 host.down',
      '16s h3 host.down',
      '90s h1 host.fenced operator',
      '90s web instance.placed h4',
      '90s web instance.running',
      '90s h1 is marked',
    ]);
    expect(story.guests).toEqual(['web@h4']);
  });

  test('a guest with nowhere to go is left running', () => {
    const story = tell({ hosts: ['h1'], script: ['0s create web ha', '10s cut-nats h1 for 60s'] });
    expect(story.after('10s')).toEqual([
      '16s h1 host.down',
      '16s web instance.orphaned',
      '71s h1 host.up',
      '71s web instance.returned',
    ]);
    expect(story.guests).toEqual(['web@h1']);
  });
});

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

  test('killed, it takes guarded guests alone with it', () => {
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

  test('a host loses its storage alone, or its keeper', () => {
    const story = tell({ script: ['0s create web ha', '10s cut-storage h1 for 40s', '60s crash keeper-h1 for 40s'] });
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

describe('scenarios', () => {
  test('B2: the source of a migration dies', () => {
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

  test('B2: the target of a migration dies, and its room is free once it is fenced', () => {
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

  test('B2: the manager dies during a migration', () => {
    const story = tell({ script: ['0s create web ha', '9s slow-work 3s', '10s migrate web', '14s crash manager-1'] });
    expect(story.after('10s')).toEqual([
      '10s web instance.migrating',
      '16s web instance.migrated',
      '16s web instance.running',
    ]);
    expect(story.guests).toEqual(['web@h2']);
  });

  test('B3: an instance on a silent host is destroyed once the host is back', () => {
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

  test('B3: or once it is fenced, and then the same load fits again', () => {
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

  test('B8: jumps of the wall clock end no lease, and delay no fence', () => {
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

  test('B15: the higher priority restarts, and the other when a host is added', () => {
    const story = tell({
      hosts: ['h1'],
      script: [
        '0s create low ha cores=2',
        '1s create high ha cores=2 priority=9',
        '2s add h2',
        '7s create filler cores=2',
        '10s power-off h1',
        '60s add h3',
      ],
    });
    expect(story.after('10s')).toEqual([
      '16s h1 host.down',
      '16s low instance.orphaned',
      '16s high instance.orphaned',
      '16s h1 is marked',
      '32s h1 host.fenced lease',
      '32s high instance.placed h2',
      '32s low instance.broken',
      '32s high instance.running',
      '62s h3 host.up',
      '64s low instance.placed h3',
      '64s low instance.running',
    ]);
    expect(story.guests).toEqual(['filler@h2', 'high@h2', 'low@h3']);
    expect(story.reasonOf('instance.broken')).toMatch(/h1 was fenced.*cores/);
  });

  test('B15: or when the dead host is back', () => {
    const story = tell({
      hosts: ['h1'],
      script: [
        '0s create low ha cores=2',
        '1s create high ha cores=2 priority=9',
        '2s add h2',
        '7s create filler cores=2',
        '10s power-off h1 for 50s',
      ],
    });
    expect(story.after('10s')).toEqual([
      '16s h1 host.down',
      '16s low instance.orphaned',
      '16s high instance.orphaned',
      '16s h1 is marked',
      '32s h1 host.fenced lease',
      '32s high instance.placed h2',
      '32s low instance.broken',
      '32s high instance.running',
      '60s h1 host.up',
      '60s low instance.placed h1',
      '62s low instance.running',
    ]);
    expect(story.guests).toEqual(['filler@h2', 'high@h2', 'low@h1']);
  });
});
