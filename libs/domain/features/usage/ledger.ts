// Folds instances' events into accounts. It reads only what every such event says in public, so a consumer of the stream
// can come to the same figures.
import { idOf } from '../../basics/entity';
import { type ClusterEvent, type EventOf, isEventOf } from '../../cluster/events';
import { isIdle, NO_RATE, NO_USAGE, type Reading, usageAt, type UsageRate } from './reading';

/** Raise this when the same events give other accounts, and the usage tables are rebuilt. */
export const USAGE_VERSION = 2;

export const ACCOUNT_KINDS = ['instance', 'user', 'host', 'cluster'] as const;
export type AccountKind = (typeof ACCOUNT_KINDS)[number];

/** An instance, a project, a user or a host. Its name is for showing, as a later one may have it too. */
export type Party = Readonly<{ id: string; name: string }>;

/** An instance, all of one project's instances that have one user or one host, or all that there are. */
export type Holder = Party & Readonly<{ kind: AccountKind; project: Party }>;

/** Where an instance's rate is also counted. */
export type Posting = Readonly<{ user: Party; host: Party | null }>;

const NOBODY: Party = { id: '', name: '' };
const EVERYONE: Holder = { kind: 'cluster', project: NOBODY, ...NOBODY };

export type Account = Holder &
  Readonly<{
    /** Counts from 1, in the order of opening. */
    serial: number;
    openedAt: number;
    reading: Reading;
    posting: Posting | null;
  }>;

export type AccountListener = (before: Account | undefined, after: Account) => void;

export const addressOf = ({ kind, project, id }: Holder): string =>
  kind === 'instance' ? `instance/${id}` : `${kind}/${project.id}/${id}`;

export function sharersOf(project: Party, { user, host }: Posting): Holder[] {
  const owner: Holder = { kind: 'user', project, id: user.id, name: user.name };
  return host === null ? [owner, EVERYONE] : [owner, { kind: 'host', project, id: host.id, name: host.name }, EVERYONE];
}

type Sign = 1 | -1;
type Summary = EventOf<'instance'>['data'];

export const projectIn = ({ project: name, projectId: id = name }: Summary): Party => ({ id, name });

export const postingIn = ({ user, userId = user, host, hostId }: Summary): Posting => ({
  user: { id: userId, name: user },
  host: host === null ? null : { id: hostId ?? host, name: host },
});

function rateOf({ meter, cores, memoryMiB }: Summary): UsageRate {
  if (meter === 'off') return NO_RATE;
  return meter === 'on' ? { cores, memoryMiB, orphans: 0 } : { ...NO_RATE, orphans: 1 };
}

function isAsBefore(account: Account | undefined, rate: UsageRate, { host }: Summary): boolean {
  const { cores, memoryMiB, orphans } = account?.reading ?? NO_RATE;
  if (cores !== rate.cores || memoryMiB !== rate.memoryMiB || orphans !== rate.orphans) return false;
  return isIdle(rate) || (account?.posting?.host?.name ?? null) === host;
}

export class Ledger {
  /** `accounts`, by address, need hold only those that the coming events touch. `opened` counts all that there are. */
  constructor(
    private readonly onChange: AccountListener,
    readonly accounts = new Map<string, Account>(),
    public opened = 0,
  ) {}

  /** An event of 0.1.0 has to come through an `OwnerFinder`. */
  take(event: ClusterEvent): void {
    if (!isEventOf('instance', event)) return;
    const { type, stream, at, data } = event;
    const account = type === 'instance.created' ? undefined : this.accounts.get(stream);
    const rate = rateOf(data);
    if (!isAsBefore(account, rate, data)) {
      const holder: Holder = { kind: 'instance', project: projectIn(data), id: idOf(stream), name: data.name };
      if (account?.posting && !isIdle(account.reading))
        this.post(stream, holder, account.posting, at, account.reading, -1);
      if (!isIdle(rate)) this.post(stream, holder, postingIn(data), at, rate, 1);
    }
    // It has no later events, so memory need not grow with history.
    if (type === 'instance.destroyed') this.accounts.delete(stream);
  }

  private post(address: string, instance: Holder, posting: Posting, at: number, rate: UsageRate, sign: Sign): void {
    this.shift(address, instance, posting, at, rate, sign);
    for (const holder of sharersOf(instance.project, posting))
      this.shift(addressOf(holder), holder, null, at, rate, sign);
  }

  private shift(
    address: string,
    holder: Holder,
    posting: Posting | null,
    at: number,
    rate: UsageRate,
    sign: Sign,
  ): void {
    const before = this.accounts.get(address);
    const was = before?.reading ?? NO_RATE;
    const { coreMs, memoryMiBMs, orphanedMs } = before ? usageAt(before.reading, at) : NO_USAGE;
    const cores = was.cores + sign * rate.cores;
    const memoryMiB = was.memoryMiB + sign * rate.memoryMiB;
    const orphans = was.orphans + sign * rate.orphans;
    const after: Account = {
      kind: holder.kind,
      project: holder.project,
      id: holder.id,
      name: holder.name,
      serial: before?.serial ?? ++this.opened,
      openedAt: before?.openedAt ?? at,
      reading: { at, cores, memoryMiB, orphans, coreMs, memoryMiBMs, orphanedMs },
      posting,
    };
    this.accounts.set(address, after);
    this.onChange(before, after);
  }
}

/** The reading that a change leaves behind. One that was replaced within its own millisecond never held. */
export const supersededBy = (before: Account | undefined, after: Account): Reading | undefined =>
  before && before.reading.at < after.reading.at ? before.reading : undefined;
