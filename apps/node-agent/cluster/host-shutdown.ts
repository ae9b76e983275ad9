// The agent's part in its host's shutdown: tell the cluster, wait while guests move away, and power off the rest. The
// agent goes on beating meanwhile, so `ha` guests keep their lease, and each end is logged while the host can tell it.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Agent, type MoveOutcome, MoveWait, type Orders } from '#libs/control';
import type { Logger } from '#libs/runtime';
import type { Driver } from '../drivers/driver';

const LOOK_MS = 100;
/** What the cluster has not heard by then, it hears when the host is back. */
const REPORT_MS = 5000;
/** TimeoutStopSec in drover-guests.service allows for this. */
const MAX_GRACE_MS = 600_000;

export const limitGrace = (stopGraceMs: number): number => Math.min(stopGraceMs, MAX_GRACE_MS);

export type ShutdownResult = Readonly<{ moves: MoveOutcome; poweredOff: number }>;

type ShutdownParts = Readonly<{
  agent: Agent;
  driver: Driver;
  logger: Logger;
  /** When orders last came. */
  orderedAt: number;
  settings(): Readonly<{ heartbeatMs: number; stopGraceMs: number }>;
}>;

export class HostShutdown {
  private readonly wait = new MoveWait(performance.now(), this.parts.orderedAt);
  readonly result = this.run();

  constructor(private readonly parts: ShutdownParts) {}

  hear(orders: Orders): void {
    this.wait.hear(orders, performance.now());
  }

  private async run(): Promise<ShutdownResult> {
    const { agent, driver, logger } = this.parts;
    logger.info('this host is shutting down');
    agent.describe({ shuttingDown: true });
    const moves = await this.awaitMoves();
    const graceMs = limitGrace(this.parts.settings().stopGraceMs);
    logger.info({ moves, graceMs }, 'powering off the guests that are left');
    const poweredOff = (await driver.powerOff?.(graceMs)) ?? 0;
    // The agent forgets a run once the log has its end.
    const deadline = performance.now() + (moves === 'unanswered' ? 0 : REPORT_MS);
    while (agent.runStates.length > 0 && performance.now() < deadline) await sleep(LOOK_MS);
    return { moves, poweredOff };
  }

  private async awaitMoves(): Promise<MoveOutcome> {
    const { agent, driver } = this.parts;
    for (;;) {
      await sleep(LOOK_MS, undefined, { ref: false });
      const progress = JSON.stringify([agent.runStates, driver.progress?.()]);
      const outcome = this.wait.outcome(progress, this.parts.settings().heartbeatMs, performance.now());
      if (outcome) return outcome;
    }
  }
}
