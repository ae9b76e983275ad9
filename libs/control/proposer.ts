import type { Change, Command } from '#libs/domain';

/** A service that follows the cluster and proposes commands. It holds nothing that a restart would lose. */
export interface Proposer {
  notice(change: Change): void;
  /** Call it again only when the cluster shows the outcome of the last plan, or that outcome cannot be known. */
  plan(): readonly Command[];
}
