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

  test('cut from NATS and storage, the guest dies before it starts elsewhere, and its host does not start it again', () => {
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

describe('room for one of two', () => {
  test('the higher priority restarts, and the other when a host is added', () => {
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

  test('the other restarts when the dead host is back', () => {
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
