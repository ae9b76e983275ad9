import type { Client } from 'pg';
import { asDatabaseError, LOCKS, type Sql, TIMEOUTS } from './database';
import type { Primary } from './primary';

/** For a query, and for a reader that has stopped reading. */
const TIMEOUT_MS = 600_000;

/**
 * A connection of its own, for reading the whole log. While it lasts no secret is erased, so what was live at some
 * position after it opened still has its secrets when the reader gets to them.
 */
export class ScanConnection implements Sql {
  private constructor(private readonly client: Client) {}

  static async open(primary: Primary, name: string): Promise<ScanConnection> {
    const limits = { ...TIMEOUTS, statement_timeout: TIMEOUT_MS, query_timeout: TIMEOUT_MS };
    const options = `-c idle_session_timeout=${TIMEOUT_MS}`;
    const log = new ScanConnection(
      await primary.connect({ application_name: name, options, ...limits }).catch(asDatabaseError),
    );
    await log.query('SELECT pg_advisory_lock_shared($1)', [LOCKS.erasure]).catch((error: unknown) => {
      log.close();
      throw error;
    });
    return log;
  }

  async query<Row>(text: string, parameters?: unknown[]): Promise<Row[]> {
    return (await this.client.query(text, parameters).catch(asDatabaseError)).rows as Row[];
  }

  /** Does not wait: the server may be the reason for closing. */
  close(): void {
    this.client.end().catch(() => undefined);
  }
}
