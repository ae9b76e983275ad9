// Takes each case through the node agent's `Polling`, with a stand-in clock, driver and store.
import { isDeepStrictEqual } from 'node:util';
import type { PollReport } from '#libs/control';
import type { PollAnswer } from '../../apps/node-agent/drivers/driver';
import { Polling } from '../../apps/node-agent/health/polling';
import { type Case, testCases } from './cases.testing';

type Values = { status: string; addresses: readonly string[] };
type Poll = {
  provider?: Values | { error: string };
  agentStarted?: boolean;
  provisioned?: boolean;
  storeFails?: boolean;
};
type PollerCase = Case & { manual?: boolean; dead?: boolean; stored: Values; polls: Poll[]; expected: object };

const RUN = 'run';

async function answerTo({ provider, agentStarted = false }: Poll): Promise<PollAnswer | null> {
  if (!provider) throw new Error('there is nothing to ask');
  if (!('error' in provider)) return { ...provider, agentStarted };
  if (provider.error === 'not-supported') return null;
  throw new Error(provider.error);
}

class Machine {
  readonly polling = new Polling(this, (_run, report) => this.store(report));
  private script: Poll = {};
  private asked = false;
  private lastReport: PollReport | undefined;
  repeatedReports = 0;

  constructor(public stored: Values) {}

  poll(): Promise<PollAnswer | null> {
    this.asked = true;
    return answerTo(this.script);
  }

  /** Lets the next timer fire, and says what came of it. */
  async play(script: Poll) {
    const before = this.stored;
    this.script = script;
    this.asked = false;
    await jest.advanceTimersToNextTimerAsync();
    return {
      at: Date.now(),
      asked: this.asked,
      statusWritten: this.stored.status !== before.status,
      addressesWritten: !isDeepStrictEqual(this.stored.addresses, before.addresses),
    };
  }

  /** A poller knows only what it has reported, so one poll ahead of the case tells it the stored values. */
  async learnStoredValues(): Promise<void> {
    this.polling.update(RUN, { manual: false, running: true });
    await this.play({ provider: this.stored, agentStarted: true });
    this.polling.update(RUN, { manual: false, running: false });
  }

  private store(report: PollReport): void {
    if (this.script.storeFails) throw new Error('the store failed');
    if (isDeepStrictEqual(report, this.lastReport)) this.repeatedReports++;
    this.lastReport = report;
    this.stored = { status: report.status, addresses: report.addresses ?? this.stored.addresses };
  }
}

const isDue = (): boolean => jest.getTimerCount() > 0;

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

testCases<PollerCase>('instance-poller.json', async ({ manual = false, dead = false, stored, polls, expected }) => {
  const machine = new Machine(stored);
  if (!manual && !dead && (stored.status !== '' || stored.addresses.length > 0)) await machine.learnStoredValues();

  const made = [];
  for (const poll of polls) {
    machine.polling.update(RUN, { manual, running: poll.provisioned ?? true });
    if (dead) machine.polling.drop(RUN);
    if (isDue()) made.push(await machine.play(poll));
  }
  const storedAtEnd = machine.stored;
  const times = [...made.map(({ at }) => at), ...(isDue() ? [(await machine.play({})).at] : [])];

  expect({
    providerAsked: made.map(({ asked }) => asked),
    statusWritten: made.map(({ statusWritten }) => statusWritten),
    addressesWritten: made.map(({ addressesWritten }) => addressesWritten),
    waitSeconds: made.map(({ at }, index) => (index + 1 < times.length ? (times[index + 1]! - at) / 1000 : null)),
    stored: storedAtEnd,
  }).toEqual(expected);
  expect(machine.repeatedReports).toBe(0);
});
