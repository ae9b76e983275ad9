import type { Change, Command } from '#libs/domain';

/** `steadyMs` is from a clock that never jumps. `wallMs` is only for carrying a deadline over a restart. */
export type Moment = Readonly<{ steadyMs: number; wallMs: number }>;

/** A service that follows the cluster and proposes commands. It holds nothing that a restart would lose. */
export interface Proposer {
  notice(change: Change): void;
  /** Call it again only when the cluster shows the outcome of the last plan, or that outcome cannot be known. */
  plan(now: Moment): readonly Command[];
  /** When, on the steady clock, to plan again even if nothing has changed. */
  readonly wakeAt?: number;
}
