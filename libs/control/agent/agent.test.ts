import { Agent, heartbeatSchema, type Orders, type RunOrder, type RunSpec } from '..';

const HOST = { version: '0.3.0', boot: 'a', cores: 4, memoryMiB: 4096, drivers: ['qemu'] };
const RUNNING = { state: 'running', forwards: [] } as const;
const ids = { run: 'r1', instance: 'i1' };

const spec: RunSpec = {
  name: 'web',
  driver: 'qemu',
  cores: 1,
  memoryMiB: 128,
  ha: false,
  image: null,
  firmware: 'bios',
  disks: [{ id: 'i1-root', name: 'root', storage: 'local', sizeMiB: null, image: null, exists: false }],
  nics: [],
  sshKeys: [],
  manual: false,
  forwards: [],
};

const orders = (more: Partial<Orders> = {}): Orders => ({
  protocol: 1,
  generation: 2,
  position: 10,
  heartbeatMs: 2000,
  runs: [],
  ...more,
});

const wanting = (want: RunOrder['want'], given?: RunSpec) => orders({ runs: [{ ...ids, want, spec: given }] });
const steering = (want: RunOrder['want']) => ({ do: 'steer', run: 'r1', desired: { want } });
const empty = () => new Agent(HOST, null, []);
const withGuest = () => new Agent(HOST, null, [{ ...ids, spec, status: RUNNING }]);
const runsOf = (agent: Agent) => heartbeatSchema.parse(agent.heartbeat()).runs;

test('a run starts only from a spec, and only once, even after it has ended', () => {
  const agent = empty();
  expect([agent.obey(wanting('running')), runsOf(agent)]).toEqual([[], []]);
  expect(agent.obey(wanting('running', spec))).toEqual([{ do: 'start', run: { ...ids, spec } }, steering('running')]);
  expect(agent.obey(wanting('running', spec))).toEqual([]);
  agent.observe('r1', { state: 'exited' });
  expect(agent.obey(wanting('running', spec))).toEqual([]);
});

test('a guest that was found again is not started again', () => {
  expect(withGuest().obey(wanting('running', spec))).toEqual([steering('running')]);
});

test.each(['gone', 'shutdown'] as const)('a run that it never had is reported exited when wanted %s', (want) => {
  const agent = empty();
  expect(agent.obey(wanting(want, spec))).toEqual([]);
  expect(runsOf(agent)).toEqual([{ ...ids, state: 'exited', booted: false }]);
});

test('the power button and the kill are each given once, and never the button after the kill', () => {
  const agent = withGuest();
  const wants = ['shutdown', 'shutdown', 'gone', 'gone', 'shutdown'] as const;
  expect(wants.map((want) => agent.obey(wanting(want))[0])).toEqual([
    steering('shutdown'),
    undefined,
    steering('gone'),
    undefined,
    undefined,
  ]);
});

test('a run that the orders do not name is left alone, and described so that it can be adopted', () => {
  const agent = withGuest();
  expect(agent.obey(orders())).toEqual([]);
  expect(runsOf(agent)).toMatchObject([
    { state: 'running', guest: { name: 'web', memoryMiB: 128, storage: 'local', stored: [{ id: 'i1-root' }] } },
  ]);
  agent.obey(wanting('running'));
  expect(runsOf(agent)).toEqual([{ ...ids, state: 'running', forwards: [] }]);
});

test('an ended run stays ended, and is reported until it leaves the orders', () => {
  const agent = withGuest();
  agent.observe('r1', { state: 'failed', reason: 'signal 9', booted: false });
  agent.observe('r1', RUNNING);
  expect(agent.obey(wanting('gone'))).toEqual([]);
  expect(runsOf(agent)).toEqual([{ ...ids, state: 'failed', reason: 'signal 9', booted: true }]);
  expect([agent.obey(orders()), runsOf(agent)]).toEqual([[{ do: 'forget', run: 'r1' }], []]);
});

test('a simulated host takes the word of its orders for guests that outlived its agent', () => {
  const agent = new Agent({ ...HOST, accelerator: 'simulated' }, null, []);
  expect(agent.obey(wanting('paused'))).toEqual([steering('paused')]);
  expect(runsOf(agent)).toMatchObject([ids]);
});

test.each<[Partial<Orders>, boolean]>([
  [{ position: 9 }, false],
  [{ position: 10 }, true],
  [{ generation: 1, position: 99 }, false],
  [{ generation: 3, position: 1 }, true],
  [{ protocol: 2 }, false],
  [{ boot: 'a' }, true],
  [{ boot: 'another' }, false],
])('having seen position 10 of generation 2, before a restart too, accepting %j is %s', (given, accepted) => {
  const agent = empty();
  agent.obey(orders());
  const restarted = new Agent(HOST, agent.heartbeat().seen ?? null, []);
  expect([agent, restarted].map((each) => each.accepts(orders(given)))).toEqual([accepted, accepted]);
});

test('a disk is deleted on orders, again if that failed, and listed until it leaves them', () => {
  const agent = empty();
  const purge = () => agent.obey(orders({ purge: ['d1'] }));
  const once = [{ do: 'purge', disk: 'd1' }];
  expect([purge(), purge()]).toEqual([once, []]);
  agent.diskJobs.endPurge('d1', false);
  expect([purge(), agent.heartbeat().purged]).toEqual([once, []]);
  agent.diskJobs.endPurge('d1', true);
  expect([purge(), agent.heartbeat().purged]).toEqual([[], ['d1']]);
  agent.obey(orders());
  expect(agent.heartbeat().purged).toEqual([]);
});

test('heartbeats count up, and only a change calls for one at once', () => {
  const agent = withGuest();
  expect([agent.heartbeat().seq, agent.heartbeat().seq]).toEqual([1, 2]);
  agent.obey(wanting('running'));
  expect(agent.hasNews).toBe(false);
  agent.observe('r1', { state: 'exited' });
  expect(agent.hasNews).toBe(true);
});

describe('a job', () => {
  const job = { job: 'j1', instance: 'i1', kind: 'snapshot', tag: 's1', disks: spec.disks, cancel: false } as const;

  test('is begun once, and its end is reported until it leaves the orders', () => {
    const agent = empty();
    expect([agent.obey(orders({ jobs: [job] })), agent.obey(orders({ jobs: [job] }))]).toEqual([
      [{ do: 'begin-job', job }],
      [],
    ]);
    const report = { job: 'j1', error: null, digests: [] };
    agent.diskJobs.endJob(report);
    expect([agent.obey(orders({ jobs: [job] })), agent.heartbeat().jobs]).toEqual([[], [report]]);
    expect([agent.obey(orders()), agent.heartbeat().jobs]).toEqual([[], []]);
  });

  test('that is found already cancelled goes to the driver, to be undone', () => {
    const agent = empty();
    const cancelled = { ...job, cancel: true };
    expect(agent.obey(orders({ jobs: [cancelled] }))).toEqual([{ do: 'begin-job', job: cancelled }]);
    agent.diskJobs.endJob({ job: 'j1', error: 'aborted', digests: [] });
    expect(agent.heartbeat().jobs).toMatchObject([{ error: 'it stopped making progress, and was cancelled' }]);
  });

  test('keeps its targets from a purge until it has ended', () => {
    const agent = empty();
    const targets = spec.disks.map((disk) => ({ ...disk, id: 'copy', storage: 'fast' }));
    const given = orders({ jobs: [{ ...job, kind: 'move', targets }], purge: ['fast/p1/copy'] });
    expect(agent.obey(given).map((action) => action.do)).toEqual(['begin-job']);
    agent.diskJobs.endJob({ job: 'j1', error: 'no space', digests: [] });
    expect(agent.obey(given)).toEqual([{ do: 'purge', disk: 'fast/p1/copy' }]);
  });

  test('that leaves the orders is aborted, and nothing is purged until it has ended', () => {
    const agent = empty();
    agent.obey(orders({ jobs: [job] }));
    expect(agent.obey(orders({ purge: ['i1-root'] }))).toEqual([{ do: 'abort-job', job: 'j1' }]);
    agent.diskJobs.endJob({ job: 'j1', error: 'aborted', digests: [] });
    expect(agent.obey(orders({ purge: ['i1-root'] }))).toEqual([{ do: 'purge', disk: 'i1-root' }]);
  });
});

describe("a group's member", () => {
  const drains = [{ command: ['leave'], timeoutMs: 1000 }];
  const checks = [{ kind: 'tcp', port: 80 } as const];
  const care = { id: 'c1', checks, intervalMs: 1, timeoutMs: 1, startMs: 100, graceMs: 10, drains };
  const actionsFor = (agent: Agent, order: Partial<RunOrder>, given = care) =>
    agent
      .obey(orders({ runs: [{ ...ids, want: 'running', ...order }], care: [given] }), 0)
      .filter((action) => action.do !== 'steer');

  test('is watched once for each health policy, and its health is never that of another', () => {
    const agent = withGuest();
    expect(actionsFor(agent, { care: 'c1' })).toEqual([{ do: 'watch', run: 'r1', policy: care }]);
    expect(actionsFor(agent, { care: 'c1' })).toEqual([]);
    agent.checked('r1', 'c1', 'closed', 0);
    expect(runsOf(agent)[0]!.health).toEqual({ care: 'c1', state: 'starting', reason: 'closed' });
    agent.checked('r1', 'c1', 'closed', 1);
    expect(agent.hasNews).toBe(false);

    const next = { ...care, id: 'c2' };
    expect(actionsFor(agent, { care: 'c2' }, next)).toEqual([{ do: 'watch', run: 'r1', policy: next }]);
    agent.checked('r1', 'c1', null, 2);
    expect(runsOf(agent)[0]!.health).toBeUndefined();
    expect(actionsFor(agent, {})).toEqual([{ do: 'watch', run: 'r1', policy: null }]);
  });

  test('is drained once for each attempt, and only the latest is reported', () => {
    const agent = withGuest();
    const drain = (attempt: string) => actionsFor(agent, { care: 'c1', drain: attempt }, { ...care, checks: [] });
    expect(drain('a1')).toEqual([{ do: 'drain', run: 'r1', attempt: 'a1', commands: drains }]);
    expect([drain('a1').length, drain('a2').length]).toEqual([0, 1]);
    agent.drained('r1', { attempt: 'a2', error: null });
    agent.drained('r1', { attempt: 'a1', error: 'late' });
    expect(runsOf(agent)[0]!.drained).toEqual({ attempt: 'a2', error: null });
  });

  test('is neither watched nor drained once it has ended', () => {
    const agent = withGuest();
    agent.observe('r1', { state: 'exited' });
    expect(actionsFor(agent, { care: 'c1', drain: 'a1' })).toEqual([]);
  });
});

test('the disks that a run has filled are reported with it', () => {
  const agent = withGuest();
  agent.observe('r1', { ...RUNNING, filled: ['i1-root'] });
  expect(runsOf(agent)).toMatchObject([{ ...ids, filled: ['i1-root'] }]);
});
