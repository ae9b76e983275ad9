// Folds instances' events into accounts. It reads only what every such event says in public, so a consumer of the stream
// can come to the same figures.
import { idOf } from '../entity';
import { type ClusterEvent, type EventOf, isEventOf } from '../events';
import { type Draw, isIdle, NO_DRAW, NO_USAGE, type Reading, usageAt } from './reading';

/** Raise this when the same events give other accounts, and the usage tables are rebuilt. */
export const USAGE_VERSION = 1;

export type AccountKind = 'instance' | 'user' | 'host';

/** An instance, or all of one project's instances that have one user or one host. */
export type Holder = Readonly<{
  kind: AccountKind;
  project: string;
  /** An instance's id, else a name. */
  key: string;
}>;

/** Where an instance's draw is also counted, and what it is called. */
export type Posting = Readonly<{ name: string; user: string; host: string | null }>;

export type Account = Holder &
  Readonly<{
    /** Counts from 1, in the order of opening. */
    serial: number;
    openedAt: number;
    reading: Reading;
    posting: Posting | null;
  }>;

export type AccountListener = (before: Account | undefined, after: Account) => void;

export const addressOf = ({ kind, project, key }: Holder): string =>
  kind === 'instance' ? `instance/${key}` : `${kind}/${project}/${key}`;

export function sharersOf(project: string, { user, host }: Posting): Holder[] {
  const owner: Holder = { kind: 'user', project, key: user };
  return host === null ? [owner] : [owner, { kind: 'host', project, key: host }];
}

function drawOf({ meter, cores, memoryMiB }: EventOf<'instance'>['data']): Draw {
  if (meter === 'off') return NO_DRAW;
  return meter === 'on' ? { cores, memoryMiB, orphans: 0 } : { ...NO_DRAW, orphans: 1 };
}

function isAsBefore(account: Account | undefined, draw: Draw, { user, host }: Posting): boolean {
  const { cores, memoryMiB, orphans } = account?.reading ?? NO_DRAW;
  if (cores !== draw.cores || memoryMiB !== draw.memoryMiB || orphans !== draw.orphans) return false;
  return isIdle(draw) || (account?.posting?.host === host && account.posting.user === user);
}

export class Ledger {
  /** `accounts`, by address, need hold only those that the coming events touch. `opened` counts all that there are. */
  constructor(
    private readonly onChange: AccountListener,
    readonly accounts = new Map<string, Account>(),
    public opened = 0,
  ) {}

  take(event: ClusterEvent): void {
    if (!isEventOf('instance', event)) return;
    const { type, stream, at, data } = event;
    const account = type === 'instance.created' ? undefined : this.accounts.get(stream);
    const draw = drawOf(data);
    if (!isAsBefore(account, draw, data)) {
      const { project, name, user, host } = data;
      const holder: Holder = account ?? { kind: 'instance', project, key: idOf(stream) };
      if (account?.posting && !isIdle(account.reading))
        this.post(stream, holder, account.posting, at, account.reading, -1);
      if (!isIdle(draw)) this.post(stream, holder, { name, user, host }, at, draw, 1);
    }
    // It has no later events, so memory need not grow with history.
    if (type === 'instance.destroyed') this.accounts.delete(stream);
  }

  private post(address: string, instance: Holder, posting: Posting, at: number, draw: Draw, sign: 1 | -1): void {
    this.shift(address, instance, posting, at, draw, sign);
    for (const holder of sharersOf(instance.project, posting))
      this.shift(addressOf(holder), holder, null, at, draw, sign);
  }

  private shift(address: string, holder: Holder, posting: Posting | null, at: number, draw: Draw, sign: 1 | -1): void {
    const before = this.accounts.get(address);
    const was = before?.reading ?? NO_DRAW;
    const { coreMs, memoryMiBMs, orphanedMs } = before ? usageAt(before.reading, at) : NO_USAGE;
    const cores = was.cores + sign * draw.cores;
    const memoryMiB = was.memoryMiB + sign * draw.memoryMiB;
    const orphans = was.orphans + sign * draw.orphans;
    const after: Account = {
      kind: holder.kind,
      project: holder.project,
      key: holder.key,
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
