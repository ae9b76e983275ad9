// When to ask a guest for its status and addresses, and when its answer is news. Each guest has a schedule of its own.
import type { PollReport } from './guest';

const FIRST_WAIT_MS = 1000;
const LONGEST_WAIT_MS = 15 * 60_000;

const UNSUPPORTED = "This instance's driver cannot ask guests for their status, so polling has stopped.";

/** A guest that is not `running` is starting, paused or on its way here, and could not answer. */
export type PollTarget = Readonly<{ manual: boolean; running: boolean }>;

export type PollOutcome =
  | Readonly<{ kind: 'answered'; status: string; addresses: readonly string[]; agentStarted: boolean; at: number }>
  | Readonly<{ kind: 'failed'; error: string }>
  | Readonly<{ kind: 'unsupported' }>
  | Readonly<{ kind: 'not-asked' }>;

export type PollState = Readonly<{
  /** What has been passed on. */
  reported: PollReport;
  lastGoodAt: number | null;
  /** An unsettled poll doubles this, and then waits that long. */
  backOffMs: number;
  supported: boolean;
}>;

/** A `waitMs` of null means never again. */
export type PollStep = Readonly<{ state: PollState; news: PollReport | null; waitMs: number | null }>;

export const NEVER_POLLED: PollState = {
  reported: { status: '', error: null, lastGoodAt: null },
  lastGoodAt: null,
  backOffMs: FIRST_WAIT_MS,
  supported: true,
};

/** What a notice about a guest does to its schedule. Most leave it alone, or a stream of them would put polls off. */
export function afterNotice(
  state: PollState,
  before: PollTarget | null,
  target: PollTarget,
): Readonly<{ state: PollState; schedule: 'keep' | 'now' | 'never' }> {
  if (target.manual || !state.supported) return { state, schedule: 'never' };
  const isFresh = before === null || before.manual || (target.running && !before.running);
  if (!isFresh) return { state, schedule: 'keep' };
  return { state: { ...state, backOffMs: FIRST_WAIT_MS }, schedule: 'now' };
}

export function afterPoll(state: PollState, outcome: PollOutcome): PollStep {
  const report = reportOf(state, outcome);
  const news = isSameReport(report, state.reported) ? null : report;
  const lastGoodAt = outcome.kind === 'answered' ? outcome.at : state.lastGoodAt;
  const next = { ...state, reported: report, lastGoodAt };
  if (outcome.kind === 'unsupported') return { state: { ...next, supported: false }, news, waitMs: null };
  if (!isSettled(outcome)) return { ...backOff(next), news };
  return { state: { ...next, backOffMs: FIRST_WAIT_MS }, news, waitMs: LONGEST_WAIT_MS };
}

/** Takes the place of a step whose news could not be passed on. The next poll will find the same news again. */
export function afterLostReport(before: PollState, step: PollStep): PollStep {
  return { ...backOff({ ...before, lastGoodAt: step.state.lastGoodAt }), news: null };
}

function backOff(state: PollState): Omit<PollStep, 'news'> {
  const backOffMs = Math.min(state.backOffMs * 2, LONGEST_WAIT_MS);
  return { state: { ...state, backOffMs }, waitMs: backOffMs };
}

const isSettled = (outcome: PollOutcome): boolean =>
  outcome.kind === 'answered' && outcome.agentStarted && outcome.status !== '' && outcome.addresses.length > 0;

function reportOf({ reported, lastGoodAt }: PollState, outcome: PollOutcome): PollReport {
  switch (outcome.kind) {
    case 'answered': {
      const known = reported.addresses;
      const addresses = known && isSameSet(known, outcome.addresses) ? known : outcome.addresses;
      return { status: outcome.status, addresses, error: null, lastGoodAt: null };
    }
    case 'failed':
      return { ...reported, error: outcome.error, lastGoodAt };
    case 'unsupported':
      return { ...reported, error: UNSUPPORTED, lastGoodAt };
    case 'not-asked':
      return reported;
  }
}

const isSameSet = (a: readonly string[], b: readonly string[]): boolean =>
  a.every((item) => b.includes(item)) && b.every((item) => a.includes(item));

/** `reportOf` keeps the very list that it had, if the addresses are the same. */
const isSameReport = (a: PollReport, b: PollReport): boolean =>
  a.status === b.status && a.addresses === b.addresses && a.error === b.error && a.lastGoodAt === b.lastGoodAt;
