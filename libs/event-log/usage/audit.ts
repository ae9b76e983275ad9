// Checks the usage tables against a replay. It adds up stretches, and so shares no arithmetic with the sink's fold.
import {
  type AccountKind,
  addressOf,
  addUsage,
  type ClusterEvent,
  EMPTY_HEAD,
  type EventOf,
  type Head,
  isEventOf,
  isSame,
  NO_USAGE,
  type PriceChange,
  priceChangeIn,
  sharersOf,
  type Usage,
  usageBetween,
} from '#libs/domain';
import type { Database } from '../database';
import { type AccountFilter, readUsage, type UsageBook } from './book';

const PAGE = 5000;

type Stretch = Pick<EventOf<'instance'>, 'at' | 'data'>;

/** Instances are compared by project, so that memory does not grow with history. */
const instancesOf = (project: string): string => `instances/${project}`;

export class UsageAudit {
  private readonly open = new Map<string, Stretch>();
  private readonly sums = new Map<string, Usage>();
  private readonly prices = new Map<number, PriceChange>();
  private head: Head = EMPTY_HEAD;

  /** Takes every event of the log, in order. */
  take(event: ClusterEvent): void {
    this.head = event;
    const change = priceChangeIn(event);
    if (change) this.prices.set(change.at, change);
    if (!isEventOf('instance', event)) return;
    const stretch = this.open.get(event.stream);
    if (stretch) count(this.sums, stretch, event.at);
    if (event.data.meter === 'off') this.open.delete(event.stream);
    else this.open.set(event.stream, { at: event.at, data: event.data });
  }

  /** A sentence for each difference. The sink may be ahead of the replay, but has to have reached it. */
  async faults(database: Database): Promise<string[]> {
    const { position, at } = this.head;
    const read = <T>(work: (book: UsageBook) => Promise<T>): Promise<T | undefined> =>
      readUsage(database, (book) => (book.head.position >= position ? work(book) : undefined));
    const stored = new Map<string, Usage>();
    const prices = await read((book) => book.priceChanges(0, at));
    const behind = [`the usage tables have not reached event ${position}`];
    if (!prices) return behind;
    for (const kind of ['instance', 'user', 'host'] satisfies AccountKind[]) {
      for (let after: number | undefined = 0; after !== undefined;) {
        const filter: AccountFilter = { kind, after, limit: PAGE };
        const excerpts = await read((book) => book.excerpts(filter, [0, at]));
        if (!excerpts) return behind;
        for (const { account, earlier } of excerpts) {
          const [usage = NO_USAGE] = usageBetween([...earlier, account.reading], [0, at]);
          add(stored, kind === 'instance' ? instancesOf(account.project) : addressOf(account), usage);
        }
        after = excerpts[PAGE - 1]?.account.serial;
      }
    }
    const replayed = new Map(this.sums);
    for (const stretch of this.open.values()) count(replayed, stretch, at);
    const pricesAgree = isSame(
      prices,
      [...this.prices.values()].filter((change) => change.at < at),
    );
    return [
      ...differences(stored, replayed),
      ...(pricesAgree ? [] : ['the prices in usage_prices are not those of the log']),
    ];
  }
}

const add = (sums: Map<string, Usage>, address: string, usage: Usage): unknown =>
  sums.set(address, addUsage(sums.get(address) ?? NO_USAGE, usage));

function count(sums: Map<string, Usage>, { at, data }: Stretch, end: number): void {
  const ms = BigInt(end - at);
  const usage =
    data.meter === 'on'
      ? { coreMs: BigInt(data.cores) * ms, memoryMiBMs: BigInt(data.memoryMiB) * ms, orphanedMs: 0n }
      : { ...NO_USAGE, orphanedMs: ms };
  for (const address of [instancesOf(data.project), ...sharersOf(data.project, data).map(addressOf)])
    add(sums, address, usage);
}

const describe = ({ coreMs, memoryMiBMs, orphanedMs }: Usage = NO_USAGE): string =>
  `${coreMs} core-ms, ${memoryMiBMs} MiB-ms and ${orphanedMs} ms orphaned`;

const differences = (stored: ReadonlyMap<string, Usage>, replayed: ReadonlyMap<string, Usage>): string[] =>
  [...new Set([...replayed.keys(), ...stored.keys()])].flatMap((address) => {
    const [found, due] = [describe(stored.get(address)), describe(replayed.get(address))];
    return found === due ? [] : `the usage of ${address} is ${found}, but the log gives ${due}`;
  });
