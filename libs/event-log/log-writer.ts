// The one connection that may append. It holds the advisory lock, and so loses the right to write when it is lost.
// Safety does not rest on that lock: positions are unique, and an append names the event that it follows, so a writer
// with a stale view fails whatever it believes.
//
// A commit whose wait for a synchronous standby is cancelled succeeds with a mere warning, though only the primary has it.
// Here that is a failure. The next writer opens with a commit of its own, which waits for all before it, and only then
// answers a retry from its receipt.
import type { Client, QueryConfig, QueryResult } from 'pg';
import type { Head } from '#libs/domain';
import { asDatabaseError, DatabaseError, LOCKS, type Sql, TIMEOUTS } from './database';
import type { EncodedEvent } from './encoded-event';
import type { Primary } from './primary';

/** Postgres ends a writer's session after this long without a query, so a frozen writer cannot keep the lock. */
export const WRITER_IDLE_LIMIT_MS = 10_000;

const AT = `timestamptz 'epoch' + $MS * interval '1 millisecond'`;

/** When the server came to the statement, by its own clock. */
const SERVER_MS = '(extract(epoch FROM statement_timestamp()) * 1000)::float8';

const HEAD_IS_THERE = `($1::bigint = 0 OR EXISTS (
  SELECT FROM events WHERE position = $1 AND stream = $2 AND version = $3 AND at = ${AT.replace('$MS', '$4::bigint')}))`;

const APPEND = `
  INSERT INTO events (position, stream, version, type, schema, at, actor, command, data, private)
  SELECT position, stream, version, type, schema, ${AT.replace('$MS', 'at')}, actor, command, data::json, private
  FROM ROWS FROM (
    jsonb_to_recordset($5) AS (position bigint, stream text, version integer, type text, schema smallint, at bigint,
      actor text, command jsonb, private jsonb),
    string_to_table($6, chr(10))
  ) AS batch (position, stream, version, type, schema, at, actor, command, private, data)
  WHERE ${HEAD_IS_THERE} AND ${SERVER_MS} <= $7::float8`;

/** JSON that `encodeEvent` makes holds no line break. */
const columnsOf = (events: readonly EncodedEvent[]): string[] => [
  `[${events.map(({ envelope }) => envelope).join()}]`,
  events.map(({ data }) => data).join('\n'),
];

const READ_CLOCK = `SELECT ${SERVER_MS} AS ms`;

const CONFIRM = `${READ_CLOCK} WHERE ${HEAD_IS_THERE} AND NOT EXISTS (SELECT FROM events WHERE position = $1 + 1)`;

/** No default of the server or the role may hide that warning, or let a commit return before it is safe. */
const PREPARE_SESSION = `SET idle_session_timeout = ${WRITER_IDLE_LIMIT_MS}; SET client_min_messages = warning;
  SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') <> 'remote_apply'`;

export class LogWriter implements Sql {
  /** Resolves, with the cause, when the connection has gone. */
  readonly lost: Promise<Error>;
  private isUnreplicated = false;
  /** What the server's clock shows beyond `performance.now()`, or a little less. */
  private serverLeadMs = 0;

  private constructor(private readonly client: Client) {
    this.lost = new Promise((resolve) => client.on('error', (error) => resolve(new DatabaseError(error))));
    // The text depends on the server's language, and the code is that of any warning.
    client.on('notice', ({ routine }) => (this.isUnreplicated ||= routine === 'SyncRepWaitForLSN'));
  }

  static async connect(primary: Primary): Promise<LogWriter> {
    const client = await primary.connect({ application_name: 'drover-writer', ...TIMEOUTS }).catch(asDatabaseError);
    const writer = new LogWriter(client);
    try {
      await client.query(PREPARE_SESSION);
      writer.hearClock(await client.query(READ_CLOCK));
    } catch (error) {
      writer.close();
      throw new DatabaseError(error);
    }
    return writer;
  }

  async tryLock(): Promise<boolean> {
    const [row] = await this.query<{ won: boolean }>('SELECT pg_try_advisory_lock($1) AS won', [LOCKS.writer]);
    return row?.won === true;
  }

  /**
   * Commits events in one statement, unless the server is so slow that it only comes to that after `withinMs`. With none,
   * it confirms that `head` is still the end of the log.
   */
  async append(
    { position, stream, version, at }: Head,
    events: readonly EncodedEvent[],
    withinMs = Infinity,
  ): Promise<void> {
    const head = [position, stream, version, at];
    const untilMs = performance.now() + withinMs;
    if (await (events.length === 0 ? this.confirm(head) : this.insert([...head, ...columnsOf(events)], untilMs)))
      return;
    if (performance.now() > untilMs) throw new Error('Postgres came to a commit after its senders had given up');
    throw new Error(`the log does not end at ${position} as this writer knows it`);
  }

  async query<Row>(text: string, parameters?: unknown[]): Promise<Row[]> {
    return (await this.run({ text, values: parameters })).rows as Row[];
  }

  /** Does not wait: the server may be the reason for closing. */
  close(): void {
    this.client.end().catch(() => undefined);
  }

  private async confirm(head: unknown[]): Promise<boolean> {
    const result = await this.run({ name: 'confirm', text: CONFIRM, values: head });
    this.hearClock(result);
    return !!result.rowCount;
  }

  private async insert(values: unknown[], untilMs: number): Promise<boolean> {
    const attempt = async (): Promise<boolean> =>
      !!(await this.run({ name: 'append', text: APPEND, values: [...values, untilMs + this.serverLeadMs] })).rowCount;
    if (await attempt()) return true;
    // The server's clock may have jumped.
    this.hearClock(await this.run({ text: READ_CLOCK }));
    return attempt();
  }

  private hearClock({ rows }: QueryResult): void {
    const [row] = rows as { ms: number }[];
    if (row) this.serverLeadMs = row.ms - performance.now();
  }

  private async run(statement: QueryConfig): Promise<QueryResult> {
    const result = await this.client.query(statement).catch(asDatabaseError);
    if (this.isUnreplicated) throw new DatabaseError('the wait for the synchronous standby was cancelled');
    return result;
  }
}
