// Keeps the usage tables in step with the log. A step commits its rows with the checkpoint, under a lock, and folds only
// what follows the checkpoint as it finds it there. So each event counts once, however many sinks run or die.
import {
  type Account,
  addressOf,
  type ClusterEvent,
  headOf,
  isEventOf,
  lacksOwnerIds,
  Ledger,
  OwnerFinder,
  postingIn,
  priceChangeIn,
  projectIn,
  sharersOf,
  supersededBy,
} from '#libs/domain';
import { forEachYielding, mapYielding } from '#libs/runtime';
import type { Database, Sql } from '../database';
import { EventReader } from '../event-reader';
import {
  type AccountRow,
  fromAccountRow,
  READING_COLUMNS,
  type ReadingRow,
  recreateUsageTables,
  validUsageCheckpoint,
  toAccountRow,
  toReadingRow,
  type UsageCheckpoint,
  writingUsage,
} from './tables';

const PAGE = 5000;

const CHANGING = ['posting', 'used_until', ...READING_COLUMNS.split(', ')];

const WRITE = `
  WITH accounts AS (
    INSERT INTO usage_accounts SELECT * FROM json_populate_recordset(NULL::usage_accounts, $1)
    ON CONFLICT (address) DO UPDATE SET ${CHANGING.map((column) => `${column} = excluded.${column}`).join(', ')}
  ), readings AS (
    INSERT INTO usage_readings SELECT * FROM json_populate_recordset(NULL::usage_readings, $2)
  ), prices AS (
    INSERT INTO usage_prices SELECT * FROM json_populate_recordset(NULL::usage_prices, $3)
    ON CONFLICT (at) DO UPDATE SET prices = excluded.prices
  )
  UPDATE usage_checkpoint SET head = $4, accounts = $5, readings = $6`;

/** Gives about `limit` events, ending where a command ends. */
type ReadCommands = (after: number, limit: number) => Promise<readonly ClusterEvent[]>;

export class UsageProjector {
  /** Where the checkpoint stood after the last step. */
  position: number | undefined;
  private finder = new OwnerFinder();

  constructor(
    private readonly database: Database,
    private readonly read: ReadCommands = (after, limit) => new EventReader(database).readCommands(after, limit),
    private readonly onRebuild: () => void = () => undefined,
  ) {}

  /** Folds the next page of the log, starting afresh if the tables are not sound. It says whether to go on at once. */
  async step(): Promise<boolean> {
    const { position: expected } = this;
    const page = expected === undefined ? [] : await this.pageAfter(expected);
    const reached = await writingUsage(this.database, async (sql) => {
      const checkpoint = (await validUsageCheckpoint(sql)) ?? (await this.restart(sql));
      const events = page.filter(({ position }) => position > checkpoint.head.position);
      return events[0]?.position === checkpoint.head.position + 1
        ? fold(sql, checkpoint, events)
        : checkpoint.head.position;
    });
    this.position = reached;
    // Any other outcome means that the page was not the last, or not the one that was needed.
    return reached !== (page.at(-1)?.position ?? expected) || page.length > PAGE / 2;
  }

  private async pageAfter(after: number): Promise<readonly ClusterEvent[]> {
    const page = await this.read(after, PAGE);
    if (this.finder.position > after) this.finder = new OwnerFinder();
    if (!page.some(lacksOwnerIds)) return page;
    // Another sink, or this one before it restarted, has folded the events that the finder has yet to see.
    while (this.finder.position < after) {
      const earlier = await this.read(this.finder.position, PAGE);
      if (earlier.length === 0) throw new Error(`the log ends before event ${after}`);
      for (const event of earlier) if (event.position <= after) this.finder.take(event);
    }
    return page.map((event) => this.finder.take(event));
  }

  private restart(sql: Sql): Promise<UsageCheckpoint> {
    this.onRebuild();
    return recreateUsageTables(sql);
  }
}

/** Gives the new position. */
async function fold(sql: Sql, checkpoint: UsageCheckpoint, events: readonly ClusterEvent[]): Promise<number> {
  const changed = new Map<number, Account>();
  const readings: ReadingRow[] = [];
  const note = (before: Account | undefined, after: Account): void => {
    changed.set(after.serial, after);
    const superseded = supersededBy(before, after);
    if (superseded) readings.push(Object.assign(toReadingRow(superseded), { account: after.serial }));
  };
  const ledger = new Ledger(note, await accountsFor(sql, events), checkpoint.accounts);
  await forEachYielding(events, (event) => ledger.take(event));
  const prices = new Map(events.flatMap((event) => priceChangeIn(event) ?? []).map((change) => [change.at, change]));
  const head = headOf(events.at(-1) ?? checkpoint.head);
  const rows = [await mapYielding(changed.values(), toAccountRow), readings, [...prices.values()]];
  await sql.query(WRITE, [
    ...rows.map((each) => JSON.stringify(each)),
    head,
    ledger.opened,
    checkpoint.readings + readings.length,
  ]);
  return head.position;
}

/** Those of the events' instances, and those that they are or will be counted in. */
async function accountsFor(sql: Sql, page: readonly ClusterEvent[]): Promise<Map<string, Account>> {
  const events = page.filter((event) => isEventOf('instance', event));
  const created = new Set(events.filter(({ type }) => type === 'instance.created').map(({ stream }) => stream));
  const older = events.map(({ stream }) => stream).filter((stream) => !created.has(stream));
  const instances = await load(sql, older);
  const sharers = [
    ...instances.flatMap(({ project, posting }) => (posting ? sharersOf(project, posting) : [])),
    ...events.flatMap(({ data }) => (data.meter === 'off' ? [] : sharersOf(projectIn(data), postingIn(data)))),
  ];
  const shared = await load(sql, sharers.map(addressOf));
  return new Map([...instances, ...shared].map((account) => [addressOf(account), account]));
}

async function load(sql: Sql, addresses: readonly string[]): Promise<Account[]> {
  if (addresses.length === 0) return [];
  const select = 'SELECT * FROM usage_accounts WHERE address = ANY ($1)';
  return (await sql.query<AccountRow>(select, [[...new Set(addresses)]])).map(fromAccountRow);
}
