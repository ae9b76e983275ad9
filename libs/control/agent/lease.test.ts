import { Agent, SlotReader, type Orders } from '..';

const HOST = { version: '0.1.0', boot: 'a', cores: 1, memoryMiB: 1024, drivers: ['qemu'] };
const GRANT = { boot: 'a', seq: 1, epoch: 1, ms: 12_000 };

const orders = (lease?: object, position = 1): Orders =>
  ({
    ...{ protocol: 1, generation: 1, position, heartbeatMs: 2000, lease },
    runs: [{ run: 'r', instance: 'i', want: 'running', spec: { ha: true } }],
  }) as Orders;

function agentThatBeatAt(now: number) {
  const agent = new Agent(HOST, null, []);
  agent.heartbeat(now);
  return agent;
}

const starts = (agent: Agent, given: Orders, now: number) => agent.obey(given, now).some((each) => each.do === 'start');

test('a lease counts from before its heartbeat, however late the answer', () => {
  expect(agentThatBeatAt(1000).lease.renew(orders(GRANT), 9000)?.grant).toEqual({ epoch: 1, untilMs: 13_000 });
});

test.each<[string, object | undefined, number, boolean]>([
  ['a good lease', GRANT, 5999, true],
  ['a lease that could lapse before a slot reader renews it', GRANT, 6000, false],
  ['no lease', undefined, 1, false],
  ['a lease that has lapsed', GRANT, 12_000, false],
  ["another agent's lease", { ...GRANT, boot: 'b' }, 1, false],
])('whether a leased run starts from orders with %s', (_what, lease, now, expected) => {
  expect(starts(agentThatBeatAt(0), orders(lease), now)).toBe(expected);
});

test('a later lease does not let orders from before a fence start a run', () => {
  const agent = agentThatBeatAt(0);
  agent.heartbeat(30_000);
  agent.lease.renew({ ...orders({ ...GRANT, seq: 2, epoch: 2 }, 9), runs: [] }, 30_001);
  expect(starts(agent, orders(GRANT), 30_002)).toBe(false);
});

test('after its watchdog has died, only a later heartbeat earns a lease', () => {
  const agent = agentThatBeatAt(0);
  agent.lease.forfeit();
  expect(starts(agent, orders(GRANT), 1)).toBe(false);
  agent.heartbeat(2);
  expect(starts(agent, orders({ ...GRANT, seq: 2 }), 3)).toBe(true);
});

test('a slot reader renews on a read with no mark for its epoch, and surrenders on the second that has one', () => {
  const reader = new SlotReader();
  const judge = (mark: number | null, epoch: number) =>
    reader.judge(mark === null ? null : { startedAt: 5, mark }, { epoch, leaseMs: 100 });
  expect([judge(1, 2), judge(null, 2), judge(2, 2), judge(2, 3), judge(4, 3), judge(4, 3)]).toEqual([
    { do: 'renew', untilMs: 105 },
    { do: 'wait' },
    { do: 'wait' },
    { do: 'renew', untilMs: 105 },
    { do: 'wait' },
    { do: 'surrender', mark: 4 },
  ]);
});
