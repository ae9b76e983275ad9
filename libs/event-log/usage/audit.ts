// Checks the usage tables against a replay. It adds up ranges of time, and so shares no arithmetic with the sink's fold.
import {
  ACCOUNT_KINDS,
  addressOf,
  addUsage,
  type ClusterEvent,
  EMPTY_HEAD,
  type EventOf,
  type Head,
  type Holder,
  isEventOf,
  isSame,
  NO_USAGE,
  OwnerFinder,
  type Party,
  postingIn,
  type PriceChange,
  priceChangeIn,
  projectIn,
  sharersOf,
  type Usage,
  usageBetween,
} from '#libs/domain';
import { forEachYielding } from '#libs/runtime';
import type { Database } from '../database';
import { type AccountFilter, readUsage, type UsageQueries } from './queries';

const PAGE = 1000;

type TimeRange = Pick<EventOf<'instance'>, 'at' | 'data'>;

/** Instances are compared by project, so that memory does not grow with history. */
const instancesOf = (project: Party): Holder => ({ kind: 'instance', project, ...project });

/** By address. */
type Sums = Map<string, Readonly<{ holder: Holder; usage: Usage }>>;

export class UsageAudit {
  private readonly open = new Map<string, TimeRange>();
  private readonly sums: Sums = new Map();
  private readonly finder = new OwnerFinder();
  private readonly prices = new Map<number, PriceChange>();
  private head: Head = EMPTY_HEAD;

  /** Takes every event of the log, in order. */
  take(stored: ClusterEvent): void {
    const event = this.finder.take(stored);
    this.head = event;
    const change = priceChangeIn(event);
    if (change) this.prices.set(change.at, change);
    if (!isEventOf('instance', event)) return;
    const range = this.open.get(event.stream);
    if (range) count(this.sums, range, event.at);
    if (event.data.meter === 'off') this.open.delete(event.stream);
    else this.open.set(event.stream, { at: event.at, data: event.data });
  }

  /** A sentence for each difference. The sink may be ahead of the replay, but has to have reached it. */
  async faults(database: Database): Promise<string[]> {
    const { position, at } = this.head;
    const read = <T>(work: (queries: UsageQueries) => Promise<T>): Promise<T | undefined> =>
      readUsage(database, (queries) => (queries.head.position >= position ? work(queries) : undefined));
    const stored: Sums = new Map();
    const prices = await read((queries) => queries.priceChanges(0, at));
    const behind = [`the usage tables have not reached event ${position}`];
    if (!prices) return behind;
    for (const kind of ACCOUNT_KINDS) {
      for (let after: number | undefined = 0; after !== undefined;) {
        const filter: AccountFilter = { kind, after, limit: PAGE };
        const excerpts = await read((queries) => queries.excerpts(filter, [0, at]));
        if (!excerpts) return behind;
        for (const { account, earlier } of excerpts) {
          const [usage = NO_USAGE] = usageBetween([...earlier, account.reading], [0, at]);
          add(stored, kind === 'instance' ? instancesOf(account.project) : account, usage);
        }
        after = excerpts[PAGE - 1]?.account.serial;
      }
    }
    const replayed = new Map(this.sums);
    await forEachYielding([...this.open.values()], (range) => count(replayed, range, at));
    const duePrices = [...this.prices.values()].filter((change) => change.at < at);
    const priceFaults = isSame(prices, duePrices) ? [] : ['the prices in usage_prices are not those of the log'];
    return [...differences(stored, replayed), ...priceFaults];
  }
}

function add(sums: Sums, holder: Holder, usage: Usage): void {
  const address = addressOf(holder);
  sums.set(address, { holder, usage: addUsage(sums.get(address)?.usage ?? NO_USAGE, usage) });
}

function count(sums: Sums, { at, data }: TimeRange, end: number): void {
  const ms = BigInt(end - at);
  const usage =
    data.meter === 'on'
      ? { coreMs: BigInt(data.cores) * ms, memoryMiBMs: BigInt(data.memoryMiB) * ms, orphanedMs: 0n }
      : { ...NO_USAGE, orphanedMs: ms };
  const project = projectIn(data);
  for (const holder of [instancesOf(project), ...sharersOf(project, postingIn(data))]) add(sums, holder, usage);
}

function nameOf({ kind, project, name }: Holder): string {
  if (kind === 'cluster') return 'the cluster';
  return kind === 'instance' ? `instances/${project.name}` : `${kind}/${project.name}/${name}`;
}

const describe = ({ coreMs, memoryMiBMs, orphanedMs }: Usage = NO_USAGE): string =>
  `${coreMs} core-ms, ${memoryMiBMs} MiB-ms and ${orphanedMs} ms orphaned`;

const differences = (stored: Sums, replayed: Sums): string[] =>
  [...new Map([...replayed, ...stored])].flatMap(([address, { holder }]) => {
    const [found, due] = [describe(stored.get(address)?.usage), describe(replayed.get(address)?.usage)];
    return found === due ? [] : `the usage of ${nameOf(holder)} is ${found}, but the log gives ${due}`;
  });
