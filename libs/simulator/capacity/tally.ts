import { type Account, addUsage, type ClusterEvent, Ledger, NO_USAGE, type Usage, usageAt } from '#libs/domain';

const countOf = (account?: Account): number => (account && account.reading.cores > 0 ? 1 : 0);

/** Usage and peaks, from the fold that the accounting sink runs. A trace has one project, so a host has one account. */
export class Tally {
  readonly peaks = { instance: 0, host: 0, user: 0, cluster: 0 };
  private readonly inUse = { instance: 0, host: 0, user: 0, cluster: 0 };
  private readonly ledger = new Ledger((before, after) => {
    const { kind } = after;
    this.inUse[kind] += countOf(after) - countOf(before);
    this.peaks[kind] = Math.max(this.peaks[kind], this.inUse[kind]);
  });

  take(event: ClusterEvent): void {
    this.ledger.take(event);
  }

  /** `at` is no earlier than any event. */
  usageUntil(at: number): Usage {
    const users = [...this.ledger.accounts.values()].filter(({ kind }) => kind === 'user');
    return users.map(({ reading }) => usageAt(reading, at)).reduce(addUsage, NO_USAGE);
  }
}
