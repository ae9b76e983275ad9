// Keeps a timer for each guest, and asks the driver when it is due. The rules are in libs/control/agent/poller.ts.
// Guests share nothing here, so one that hangs or fails holds up no other.
import {
  afterLostReport,
  afterNotice,
  afterPoll,
  NEVER_POLLED,
  type PollOutcome,
  type PollReport,
  type PollState,
  type PollStep,
  type PollTarget,
} from '#libs/control';
import { type Logger, messageOf } from '#libs/runtime';
import type { Driver } from '../drivers/driver';

/** How long the driver may wait for a guest agent. */
const GUEST_TIMEOUT_MS = 5000;
/** Leaves the driver time to look up leases after that. */
const DRIVER_TIMEOUT_MS = 15_000;
const MAX_ERROR_LENGTH = 500;

export type PollListener = (run: string, report: PollReport) => void;

type Watch = {
  readonly run: string;
  target: PollTarget;
  state: PollState;
  /** Until the next poll or, during a poll, until it is given up. Replacing it disowns a poll that is under way. */
  timer?: NodeJS.Timeout;
};

export class Polling {
  private readonly watches = new Map<string, Watch>();
  private stopped = false;

  constructor(
    private readonly driver: Pick<Driver, 'poll'>,
    private readonly listener: PollListener,
    private readonly logger?: Logger,
  ) {}

  /** Says how a live run stands, as often as the caller likes. The listener is never called from within. */
  update(run: string, target: PollTarget): void {
    if (this.stopped) return;
    const known = this.watches.get(run);
    const watch = known ?? { run, target, state: NEVER_POLLED };
    const { state, schedule } = afterNotice(watch.state, known?.target ?? null, target);
    watch.target = target;
    watch.state = state;
    this.watches.set(run, watch);
    if (schedule !== 'keep') this.schedule(watch, schedule === 'now' ? 0 : null);
  }

  /** The run has ended. Nothing more is reported of it, not even by a poll that is under way. */
  drop(run: string): void {
    const watch = this.watches.get(run);
    if (watch) this.schedule(watch, null);
    this.watches.delete(run);
  }

  stop(): void {
    this.stopped = true;
    for (const run of this.watches.keys()) this.drop(run);
  }

  private schedule(watch: Watch, waitMs: number | null): void {
    clearTimeout(watch.timer);
    watch.timer = waitMs === null ? undefined : setTimeout(() => this.poll(watch), waitMs).unref();
  }

  private poll(watch: Watch): void {
    if (!watch.target.running) return this.conclude(watch, { kind: 'not-asked' });
    const finish = (outcome: PollOutcome): void => {
      // The silence of a guest that was paused meanwhile says nothing about it.
      if (watch.timer === limit) this.conclude(watch, watch.target.running ? outcome : { kind: 'not-asked' });
    };
    const error = `The poll got no answer within ${DRIVER_TIMEOUT_MS / 1000} s.`;
    const limit = setTimeout(() => finish({ kind: 'failed', error }), DRIVER_TIMEOUT_MS).unref();
    watch.timer = limit;
    void this.ask(watch.run).then(finish);
  }

  private async ask(run: string): Promise<PollOutcome> {
    try {
      const answer = await this.driver.poll(run, GUEST_TIMEOUT_MS);
      return answer ? { kind: 'answered', ...answer, at: Date.now() } : { kind: 'unsupported' };
    } catch (error) {
      return { kind: 'failed', error: messageOf(error).slice(0, MAX_ERROR_LENGTH) };
    }
  }

  private conclude(watch: Watch, outcome: PollOutcome): void {
    const before = watch.state;
    const step = afterPoll(before, outcome);
    // The listener may update or drop this very run, and must have the last word.
    this.take(watch, step);
    const { timer } = watch;
    try {
      if (step.news) this.listener(watch.run, step.news);
    } catch (error) {
      this.logger?.warn({ run: watch.run, cause: messageOf(error) }, 'cannot report a poll; trying again');
      const retry = afterLostReport(before, step);
      if (watch.timer === timer) this.take(watch, retry);
      else watch.state = retry.state;
    }
  }

  private take(watch: Watch, { state, waitMs }: PollStep): void {
    watch.state = state;
    this.schedule(watch, waitMs);
  }
}
